// Transforms weights for winograd.cl, and measures them for its guard. A job is one panel.
//
// `transformed` is [group][block of panels][point][panel][channel][PANEL_WIDTH]: the order in which it is read.
// `gains` is [panel][POINTS + 1]: how large the panel's transformed weights are at each point, relative to
// their filters, and then the largest sum of a filter's magnitudes.
#include "jobs.h"
#include "panel.h"
#include "transform.h"

WORKER winograd_weights(PARAMETERS) {
    const Args args = ARGS;
    const long panels = panels_per_group(&args), panel_vectors = args.group_inputs * TILE_VECTORS;
    FOR_EACH_JOB(job, &args) {
        const long group = job / panels, panel = job % panels, block = panel - panel % args.block_panels;
        const long point_pitch = min(args.block_panels, panels - block) * panel_vectors;
        global vreal* to = args.transformed + ((group * panels + block) * POINTS + panel - block) * panel_vectors;
        vreal gains[POINTS + 1] = {0};

        for (int v = 0; v < TILE_VECTORS; v++) {
            vreal tap_sums[TAPS] = {0}, point_sums[POINTS] = {0}, taps[TAPS], points[POINTS], filter_sum = 0;
            for (long channel = 0; channel < args.group_inputs; channel++) {
                NO_UNROLL for (int tap = 0; tap < TAPS; tap++) {
                    const Axes at = unravel(tap, (Axes){1, 1, TAPS_Z, TAPS_Y, TAPS_X});
                    taps[tap] = panel_weights(&args, group, panel * PANEL_WIDTH + v * WIDTH, channel, at);
                    tap_sums[tap] += fabs(taps[tap]);
                }
                TRANSFORM(WEIGHTS, TAPS, taps, BLOCK_PITCH(TAPS, 1), POINTS, points, BLOCK_PITCH(POINTS, 1))
                NO_UNROLL for (int point = 0; point < POINTS; point++) {
                    to[point * point_pitch + channel * TILE_VECTORS + v] = points[point];
                    point_sums[point] += fabs(points[point]);
                }
            }

            // A point at which the taps cancel still carries the rounding of the transform itself, and of underflow.
            TRANSFORM(WEIGHTS_BOUND, TAPS, tap_sums, BLOCK_PITCH(TAPS, 1), POINTS, points, BLOCK_PITCH(POINTS, 1))
            for (int tap = 0; tap < TAPS; tap++) filter_sum += tap_sums[tap];
            NO_UNROLL for (int point = 0; point < POINTS; point++) {
                const vreal rounding = args.transform_rounding * (points[point] + args.group_inputs * SMALLEST_NORMAL);
                const vreal gain = (args.sum_rounding * point_sums[point] + rounding) / filter_sum;
                gains[point] = larger(gains[point], where(filter_sum == 0, (vreal)0, fabs(gain)));
            }
            gains[POINTS] = larger(gains[POINTS], fabs(filter_sum));
        }
        for (int i = 0; i <= POINTS; i++) args.gains[job * (POINTS + 1) + i] = largest_lane(gains[i]);
    }
}
