// Batch norm on a CPU, of a convolution that another kernel has left in `sums`. That may be the output.
//
// `measure` takes a block of pixels for each job, and stores its moments, as moments.h describes.
// `normalize_outputs` merges those, and then takes the same blocks.
#include "jobs.h"
#include "moments.h"
#include "transpose.h"

WORKER measure(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(block, &args) {
        for (long v = 0; v < VECTORS(&args); v++) start_moments(&args, block, v);
        for (long done = 0; done < block_size(&args, block); done += PIXELS_AT_A_TIME)
            for (long v = 0; v < VECTORS(&args); v++) add_to_moments(&args, block, v, done);
        for (long v = 0; v < VECTORS(&args); v++) end_moments(&args, block, v);
    }
}

INLINE void merge_moments(const Args* args, global vreal* merged) {
    for (long v = 0; v < VECTORS(args); v++) {
        const vreal mean_rest = share_of_mean(args, v, 0, 1);
        store_statistics(args, merged, v, mean_rest, share_of_variance(args, v, mean_rest, 0, 1));
    }
}

// `count` pixels along x from `first`, which is pixel number `pixel`.
INLINE void normalize_row(const Args* args, global const vreal* merged, Axes first, long pixel, long count) {
    const long features = args->sums.size.f, pitch = args->sums.pitch.x;
    if (args->output.unit_axis != AXIS_X) {
        for (long i = 0; i < count; i++, first.x++)
            for (first.f = 0; first.f < features; first.f += WIDTH)
                write_normalized(args, features_from(first, features - first.f), read_sums(args, pixel + i, first.f),
                                 statistics_of(args, merged, first.f));
        return;
    }
    for (long f = 0; f < features; f += WIDTH)
        for (long i = 0; i < count; i += WIDTH) {
            vreal square[WIDTH];
            UNROLL for (int row = 0; row < WIDTH; row++)
                square[row] = read_sums(args, pixel + min(i + row, count - 1), f);
            TRANSPOSE(square)
            NO_UNROLL for (int row = 0; row < min(features - f, (long)WIDTH); row++) {
                global const real* own = (global const real*)merged + f + row;
                const Axes at = {first.b, f + row, first.z, first.y, first.x + i};
                const Statistics statistics = {(vreal)own[0], (vreal)own[pitch], (vreal)own[2 * pitch]};
                write_normalized(args, pixels_from(at, 1, count - i), square[row], statistics);
            }
        }
}

WORKER normalize_outputs(PARAMETERS) {
    const Args args = ARGS;
    const Axes size = args.output.size;
    global vreal* merged = (global vreal*)OWN(&args, merged);
    merge_moments(&args, merged);
    FOR_EACH_JOB(block, &args) {
        if (block == 0)
            for (long f = 0; f < size.f; f += WIDTH)
                write_statistics(&args, features_from((Axes){.f = f}, size.f - f), statistics_of(&args, merged, f));
        const long begin = block * args.block_pixels, end = begin + block_size(&args, block);
        for (long pixel = begin, count; pixel < end; pixel += count) {
            const Axes first = unravel(pixel, (Axes){size.b, 1, size.z, size.y, size.x});
            count = min(end - pixel, size.x - first.x);
            normalize_row(&args, merged, first, pixel, count);
        }
    }
}
