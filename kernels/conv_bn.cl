// Batch norm of a convolution that another kernel has left in `sums`, as [pixel][feature]. That may be the output.
//
// `measure` takes a block of pixels for each job, and stores its moments as [block][origin, mean, squares][feature]:
// the mean, and the summed squared deviations, of the values less the block's first. `normalize_outputs` merges
// those, and then takes the same blocks.
#include "jobs.h"
#include "normalize.h"
#include "transpose.h"

#define VECTORS(args) ((args)->sums.pitch.x / WIDTH)

// Features past the last repeat it, so that no lane holds whatever was in scratch.
INLINE vreal read_sums(const Args* args, long pixel, long feature) {
    return read_reals(args->sums, features_from((Axes){.f = feature, .x = pixel}, args->sums.size.f - feature));
}

INLINE long block_size(const Args* args, long block) {
    return min(args->block_pixels, args->sums.size.x - block * args->block_pixels);
}

WORKER measure(PARAMETERS) {
    const Args args = ARGS;
    const long vectors = VECTORS(&args);
    FOR_EACH_JOB(block, &args) {
        const long first = block * args.block_pixels, count = block_size(&args, block);
        global vreal *origin = args.moments + 3 * block * vectors, *sum = origin + vectors, *squares = sum + vectors;
        for (long v = 0; v < vectors; v++) origin[v] = read_sums(&args, first, v * WIDTH), sum[v] = 0, squares[v] = 0;
        // A few pixels at a time, to read memory in order and yet add in registers.
        for (long begin = first; begin < first + count; begin += 8)
            for (long v = 0; v < vectors; v++) {
                vreal part_sum = 0, part_squares = 0;
                for (long pixel = begin; pixel < min(begin + 8, first + count); pixel++) {
                    const vreal distance = read_sums(&args, pixel, v * WIDTH) - origin[v];
                    part_sum += distance;
                    part_squares += distance * distance;
                }
                sum[v] += part_sum;
                squares[v] += part_squares;
            }
        for (long v = 0; v < vectors; v++) {
            const vreal mean = sum[v] / count;
            squares[v] -= sum[v] * mean;
            sum[v] = mean;
        }
    }
}

// Stores the statistics as [rough mean, rest of the mean, inverse deviation][feature].
INLINE void merge_moments(const Args* args, global vreal* merged) {
    const long vectors = VECTORS(args), pixels = args->sums.size.x, blocks = divide_up(pixels, args->block_pixels);
    for (long v = 0; v < vectors; v++) {
#define MOMENT(index) args->moments[(3 * block + index) * vectors + v]
#define BLOCK_MEAN (MOMENT(0) - rough_mean + MOMENT(1))
        const vreal rough_mean = args->moments[v] + args->moments[vectors + v];
        vreal mean_rest = 0, squares = 0;
        for (long block = 0; block < blocks; block++) mean_rest += BLOCK_MEAN * (real)block_size(args, block);
        mean_rest /= pixels;
        for (long block = 0; block < blocks; block++)
            squares += MOMENT(2) + (BLOCK_MEAN - mean_rest) * (BLOCK_MEAN - mean_rest) * (real)block_size(args, block);
        merged[v] = rough_mean;
        merged[vectors + v] = mean_rest;
        merged[2 * vectors + v] = inverse_deviation(squares / pixels);
    }
}

INLINE Statistics statistics_of(const Args* args, global const vreal* merged, long feature) {
    const long v = feature / WIDTH, vectors = VECTORS(args);
    return (Statistics){merged[v], merged[vectors + v], merged[2 * vectors + v]};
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
