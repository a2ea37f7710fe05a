// Local convolution, in which each output position has its own filter. No weight is used twice for an image,
// so the weights are read where they lie, once and in order.
//
// A job is a stretch of one output row for one group. `filters` sees the weights as [feature][channel][z][y][i],
// with i running over the row's positions and their taps. The job stages its input as [b][channel][i] to match,
// sums the products over channels into [b][feature][i], and then adds up each position's taps.
#include "jobs.h"
#include "convolution.h"

#define SOURCE(axis, output) source_index(WINDOW_INDEX(axis, output, axis), size.axis)

INLINE void stage_windows(const Args* args, Axes first, long images, long positions, global real* windows) {
    const Axes filter = filter_size(args), size = args->input.size;
    const long taps = args->taps;
    for (long b = 0; b < images; b++)
        for (long channel = 0; channel < args->group_inputs; channel++, windows += args->row_pitch)
            for (long z = 0, tap = 0; z < filter.z; z++)
                for (long y = 0; y < filter.y; y++)
                    for (long x = 0; x < filter.x; x++, tap++) {
                        Axes at = {first.b + b, first.f * args->group_inputs + channel, SOURCE(z, first.z),
                                   SOURCE(y, first.y)};
                        global real* to = windows + (FLIP ? taps - 1 - tap : tap);
                        for (long i = 0; i < positions; i++) {
                            at.x = SOURCE(x, first.x + i);
                            to[i * taps] = (at.z | at.y | at.x) < 0 ? 0 : read_input(args, element_at(at)).s0;
                        }
                    }
}

// Tiles that overhang the features or the images repeat the last one.
INLINE void multiply_rows(const Args* args, Axes first, long features, long images, long length,
                          global const real* windows, global real* products) {
    const long count = min(length, (long)WIDTH);
    for (long next = 0; next < length; next += WIDTH) {
        const long i = min(next, length - count);
        vreal sums[TILE_IMAGES][TILE_FEATURES] = {{0}};
        for (long channel = 0; channel < args->group_inputs; channel++)
            UNROLL for (int f = 0; f < TILE_FEATURES; f++) {
                const Axes at = {first.f + min((long)f, features - 1), channel, first.z, first.y,
                                 first.x * args->taps + i};
                const vreal weights = read_reals(args->filters, pixels_from(at, 1, count));
                const long next_tile = position(args->filters, at) + TILE_FEATURES * args->filters.pitch.b;
                __builtin_prefetch(args->filters.data + next_tile * ELEMENT_BYTES(args->filters), 0, 2);
                UNROLL for (int b = 0; b < TILE_IMAGES; b++) {
                    const long row = min((long)b, images - 1) * args->group_inputs + channel;
                    sums[b][f] = fma(weights, LOAD(windows + row * args->row_pitch + i), sums[b][f]);
                }
            }
        UNROLL for (int b = 0; b < TILE_IMAGES; b++) UNROLL for (int f = 0; f < TILE_FEATURES; f++)
            STORE(sums[b][f], products + (b * TILE_FEATURES + f) * args->row_pitch + i);
    }
}

INLINE void write_positions(const Args* args, Axes first, long positions, global const real* products) {
#define PRODUCT_OF(lane) products[min(i + lane, positions - 1) * args->taps + tap]
    for (long i = 0; i < positions; i += WIDTH, first.x += WIDTH) {
        vreal sum = 0;
        for (long tap = 0; tap < args->taps; tap++) sum += (vreal)(EACH_LANE(PRODUCT_OF));
        write_output(args, pixels_from(first, 1, positions - i), sum);
    }
}

WORKER local_filters(PARAMETERS) {
    const Args args = ARGS;
    global real *windows = OWN(&args, windows), *products = OWN(&args, products);
    FOR_EACH_JOB(job, &args) {
        Axes first = unravel(job, args.boxes);  // its f is the group
        first.b *= args.box.b, first.x *= args.box.x;
        const long images = min(args.box.b, args.output.size.b - first.b);
        const long positions = min(args.box.x, args.output.size.x - first.x);
        stage_windows(&args, first, images, positions, windows);
        for (long f = 0; f < args.group_outputs; f += TILE_FEATURES)
            for (long b = 0; b < images; b += TILE_IMAGES) {
                const Axes tile = {first.b + b, first.f * args.group_outputs + f, first.z, first.y, first.x};
                multiply_rows(&args, tile, args.group_outputs - f, images - b, positions * args.taps,
                              windows + b * args.group_inputs * args.row_pitch, products);
                NO_UNROLL for (int i = 0; i < TILE_IMAGES * TILE_FEATURES; i++) {
                    const Axes at = {tile.b + i / TILE_FEATURES, tile.f + i % TILE_FEATURES, tile.z, tile.y, tile.x};
                    if (b + i / TILE_FEATURES < images && f + i % TILE_FEATURES < args.group_outputs)
                        write_positions(&args, at, positions, products + i * args.row_pitch);
                }
            }
    }
}
