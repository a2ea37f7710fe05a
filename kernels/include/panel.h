// The form of packed weights. A panel serves PANEL_WIDTH output features, and is [tap][depth][PANEL_WIDTH] words.
// A word is one weight, or for integers two shorts for consecutive channels, which x86 multiplies at once.
// With BYTE_WORDS it is four signed bytes, which keep their zero point, and two rows follow the taps: each filter's sum
// without its zero point, and that zero point.
// A vector that would pass the end of its group holds the group's last WIDTH features, so that it is stored whole.
#include "byte_products.h"
#include "transpose.h"
#include "weights.h"

#define PANEL_WIDTH (TILE_VECTORS * WIDTH)
#define CHANNELS_PER_WORD (BYTE_WORDS ? 4 : INTEGER_SUMS ? 2 : 1)

typedef accum word;
typedef vaccum vword;

INLINE long panel_depth(const Args* args) { return divide_up(args->group_inputs, CHANNELS_PER_WORD); }
INLINE long panels_per_group(const Args* args) { return divide_up(args->group_outputs, PANEL_WIDTH); }

// Channels must come in order, as a word's first one clears the rest.
INLINE void put_weights(global vword* words, long channel, vaccum weights) {
#if INTEGER_SUMS
    const int bits = 32 / CHANNELS_PER_WORD, place = channel % CHANNELS_PER_WORD;
    *words = (place ? *words : 0) | (weights & (1 << bits) - 1) << place * bits;
#else
    *words = weights;
#endif
}

// Reads WIDTH consecutive weights of each of WIDTH filters, counting a filter's weights as [channel][tap] from
// `index`, into one vector for each. Features count within the group, and those past its end have zeros.
INLINE void read_filters(const Args* args, long group, long feature, long index, vaccum weights[WIDTH]) {
    const Axes filter = filter_size(args);
    const long taps = filter.z * filter.y * filter.x, length = args->group_inputs * taps;
    feature = vector_start(feature, args->group_outputs);
    const long count = args->group_outputs - feature, first = group * args->group_outputs + feature;
#if FILTERS_ARE_CONTIGUOUS
    if (count >= WIDTH && index + WIDTH <= length) {
        Tensor rows = from_position(args->weights, (Axes){.b = first});
        rows.unit_axis = AXIS_X, rows.pitch.x = 1;
        UNROLL for (int row = 0; row < WIDTH; row++)
            weights[row] = READ_OPERANDS(rows, pixels_from((Axes){.b = row, .x = index}, 1, WIDTH));
        // So many rows at once are more than the hardware fetches ahead by itself.
        UNROLL for (int row = 0; row < WIDTH; row++)
            __builtin_prefetch(rows.data + position(rows, (Axes){.b = row, .x = index + 128}) * ELEMENT_BYTES(rows));
        TRANSPOSE(weights)
        UNROLL for (int i = 0; i < WIDTH; i++) weights[i] -= weight_zero_points(args, first, WIDTH);
        return;
    }
#endif
    Axes at = unravel(index, (Axes){1, args->group_inputs, filter.z, filter.y, filter.x});
    NO_UNROLL for (int i = 0; i < WIDTH; i++) {
        const vaccum values = index + i < length ? read_weights(args, first, count, at.f, at) : 0;
        weights[i] = where(LANE_NUMBERS(SUM) < (vaccum)count, values, (vaccum)0);
        if (++at.x == filter.x && (at.x = 0, ++at.y == filter.y) && (at.y = 0, ++at.z == filter.z)) at.z = 0, at.f++;
    }
}

NO_INLINE void pack_panel(const Args* given, long group, long panel, global vword* to) {
    RECEIVE_ARGS(given);
    const Axes filter = filter_size(args);
    const long taps = filter.z * filter.y * filter.x, length = args->group_inputs * taps, depth = panel_depth(args);
    for (int v = 0; v < TILE_VECTORS; v++) {
        const long feature = panel * PANEL_WIDTH + v * WIDTH;
        vaccum sums = 0;
        for (long index = 0, channel = 0, tap = 0; index < length; index += WIDTH) {
            vaccum weights[WIDTH];
            read_filters(args, group, feature, index, weights);
            NO_UNROLL for (int i = 0; i < min(length - index, (long)WIDTH); i++) {
                put_weights(to + (tap * depth + (ulong)channel / CHANNELS_PER_WORD) * TILE_VECTORS + v, channel,
                            weights[i]);
                sums += weights[i];
                if (++tap == taps) tap = 0, channel++;
            }
        }
#if BYTE_WORDS
        const long first = vector_start(feature, args->group_outputs);
        const vint points = weight_zero_points(args, group * args->group_outputs + first, args->group_outputs - first) -
                            (HAS_TYPE(args->weights, U8) ? 128 : 0);
        const unsigned_bytes in_each_byte =
            __builtin_astype(CONVERT(uint, points & 0xFF) * 0x01010101u, unsigned_bytes);
        for (long k = 0; k < taps * depth; k++) ((global unsigned_bytes*)to)[k * TILE_VECTORS + v] += in_each_byte;
        to[taps * depth * TILE_VECTORS + v] = sums, to[(taps * depth + 1) * TILE_VECTORS + v] = points;
#endif
    }
}
