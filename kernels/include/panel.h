// The form of packed weights. A panel serves PANEL_WIDTH output features, and is [tap][depth][PANEL_WIDTH] words.
// A word is one weight, or for integers two shorts for consecutive channels, which x86 multiplies at once.
#include "weights.h"

#define PANEL_WIDTH (TILE_VECTORS * WIDTH)
#define CHANNELS_PER_WORD (INTEGER_SUMS ? 2 : 1)

typedef accum word;
typedef vaccum vword;

INLINE long panel_depth(const Args* args) { return divide_up(args->group_inputs, CHANNELS_PER_WORD); }
INLINE long panels_per_group(const Args* args) { return divide_up(args->group_outputs, PANEL_WIDTH); }

// As read_weights, for a feature counted within its group; zeros for features and channels past the end.
INLINE vaccum panel_weights(const Args* args, long group, long feature, long channel, Axes tap) {
#define LANE_NUMBER(lane) lane
    const long count = args->group_outputs - feature;
    if (count <= 0 || channel >= args->group_inputs) return 0;
    const vaccum weights = read_weights(args, group * args->group_outputs + feature, count, channel, tap);
    return where((vaccum)(EACH_LANE(LANE_NUMBER)) < (vaccum)count, weights, (vaccum)0);
}
