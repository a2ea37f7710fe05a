// Packs weights into panels, as panel.h describes. A job is one panel.
#include "jobs.h"
#include "panel.h"

WORKER pack_panels(PARAMETERS) {
    const Args args = ARGS;
    const Axes filter = filter_size(&args);
    const long depth = panel_depth(&args), taps = filter.z * filter.y * filter.x;
    FOR_EACH_JOB(panel, &args) {
        const long group = panel / panels_per_group(&args), first = panel % panels_per_group(&args) * PANEL_WIDTH;
        global vword* to = args.panels + panel * taps * depth * TILE_VECTORS;
        for (long tap = 0; tap < taps; tap++) {
            const Axes at = unravel(tap, filter);
            for (long k = 0; k < depth; k++)
                for (long feature = first; feature < first + PANEL_WIDTH; feature += WIDTH) {
                    vword words = panel_weights(&args, group, feature, k * CHANNELS_PER_WORD, at);
#if INTEGER_SUMS
                    words = (words & 0xFFFF) | panel_weights(&args, group, feature, 2 * k + 1, at) << 16;
#endif
                    *to++ = words;
                }
        }
    }
}
