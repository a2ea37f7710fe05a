// 1x1 convolution of channels-first data, as a matrix product with pixels across the lanes of a vector.
//
// The tensors are seen with all their pixels along x. A job is a stretch of pixels and a range of one group's
// features. It stages the input as panels, [panel][channel][PANEL_WIDTH pixels]. The rows of a tile are features,
// whose weights are read from `filters`: where they lie, unless they had to be converted.
#include "jobs.h"
#include "rows.h"
#include "tile.h"

INLINE long panel_start(long next, long pixels) { return overlapping_start(next, pixels, PANEL_WIDTH); }

NO_INLINE void stage_panels(const Args* given, Axes first, long pixels, global real* panels) {
    RECEIVE_ARGS(given);
    for (long c = 0; c < args->group_inputs; c++)
        for (long next = 0; next < pixels; next += PANEL_WIDTH) {
            const Axes at = {.b = first.b, .f = first.f + c, .x = first.x + panel_start(next, pixels)};
            global real* to = panels + next * args->group_inputs + c * PANEL_WIDTH;
            if (pixels >= PANEL_WIDTH) stage_run(args, at, AXIS_X, 1, PANEL_WIDTH, to);
            else stage_run(args, at, AXIS_X, 1, pixels, to);
        }
}

// A tile that overhangs the features repeats the last one.
NO_INLINE void multiply_features(const Args* given, global const real* panels, Axes first, long pixels, long end) {
    RECEIVE_ARGS(given);
    global const real* weights = (global const real*)args->filters.data;
    for (; first.f < end; first.f += TILE_ROWS)
        for (long next = 0; next < pixels; next += PANEL_WIDTH) {
            global const real* filters[TILE_ROWS];
            UNROLL for (int row = 0; row < TILE_ROWS; row++)
                filters[row] = weights + min(first.f + row, end - 1) * args->filters.pitch.b;
            Tile tile = zero_tile();
            multiply_tile(&tile, TILE_ROWS, TILE_VECTORS, filters, 0,
                          (global const vreal*)(panels + next * args->group_inputs), args->group_inputs, 0, 0);
            const long x = first.x + panel_start(next, pixels);
#define TILE_RUN(row, v, count) pixels_from((Axes){.b = first.b, .f = first.f + (row), .x = x + (v) * WIDTH}, 1, count)
            if (pixels >= PANEL_WIDTH && first.f + TILE_ROWS <= end) {
                UNROLL for (int row = 0; row < TILE_ROWS; row++) {
                    const Terms terms = load_terms(args, TILE_RUN(row, 0, WIDTH));
                    UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                        finish(args, terms, TILE_RUN(row, v, WIDTH), tile.sums[row][v]);
                }
                continue;
            }
            Tile spilled;
            FOR_EACH_SUM(row, v, TILE_ROWS) spilled.sums[row][v] = tile.sums[row][v];
            NO_UNROLL for (int row = 0; row < min(end - first.f, (long)TILE_ROWS); row++)
                NO_UNROLL for (int v = 0; v < TILE_VECTORS && v * WIDTH < pixels; v++)
                    write_output(args, TILE_RUN(row, v, pixels - v * WIDTH), spilled.sums[row][v]);
        }
}

WORKER pointwise(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(job, &args) {
        const Axes at = unravel(job, (Axes){args.output.size.b, args.groups, 1, args.feature_jobs, args.pixel_jobs});
        // Jobs share out whole panels, and the last one also takes what is left over.
        const long whole = args.output.size.x / PANEL_WIDTH, x = at.x * whole / args.pixel_jobs * PANEL_WIDTH;
        const long next_x = (at.x + 1) * whole / args.pixel_jobs * PANEL_WIDTH;
        const long pixels = (at.x + 1 < args.pixel_jobs ? next_x : args.output.size.x) - x;
        const long begin = at.y * args.job_features, end = min(begin + args.job_features, args.group_outputs);
        stage_panels(&args, (Axes){.b = at.b, .f = at.f * args.group_inputs, .x = x}, pixels, OWN(&args, panels));
        multiply_features(&args, OWN(&args, panels), (Axes){.b = at.b, .f = at.f * args.group_outputs + begin, .x = x},
                          pixels, at.f * args.group_outputs + end);
    }
}
