// The statistics of a convolution that lies in `sums` as [pixel][feature], a vector `v` of features at a time.
//
// Each block of pixels has its moments in `moments`, as [block][origin, mean, squares][feature]: the mean, and the
// summed squared deviations, of the values less the block's first. Merged, they are
// [rough mean, rest of the mean, inverse deviation][feature].
#include "normalize.h"

#define VECTORS(args) ((args)->sums.pitch.x / WIDTH)
#define MOMENT(index) args->moments[(3 * block + index) * VECTORS(args) + v]
#define PIXELS_AT_A_TIME 8  // few enough to read memory in order, and yet add in registers

// Features past the last repeat it, so that no lane holds whatever was in scratch.
INLINE vreal read_sums(const Args* args, long pixel, long feature) {
    return read_reals(args->sums, features_from((Axes){.f = feature, .x = pixel}, args->sums.size.f - feature));
}

INLINE long block_size(const Args* args, long block) {
    return min(args->block_pixels, args->sums.size.x - block * args->block_pixels);
}

INLINE void start_moments(const Args* args, long block, long v) {
    MOMENT(0) = read_sums(args, block * args->block_pixels, v * WIDTH), MOMENT(1) = 0, MOMENT(2) = 0;
}

// Adds the next pixels, after the `done` first ones of the block.
INLINE void add_to_moments(const Args* args, long block, long v, long done) {
    const long count = min(block_size(args, block) - done, (long)PIXELS_AT_A_TIME);
    vreal sum = 0, squares = 0;
    for (long i = 0; i < count; i++) {
        const vreal distance = read_sums(args, block * args->block_pixels + done + i, v * WIDTH) - MOMENT(0);
        sum += distance;
        squares += distance * distance;
    }
    MOMENT(1) += sum, MOMENT(2) += squares;
}

INLINE void end_moments(const Args* args, long block, long v) {
    const vreal sum = MOMENT(1), mean = sum / (real)block_size(args, block);
    MOMENT(1) = mean, MOMENT(2) -= sum * mean;
}

INLINE vreal rough_mean(const Args* args, long v) { return args->moments[v] + args->moments[VECTORS(args) + v]; }

#define FOR_EACH_BLOCK(first, step) \
    for (long block = first; block * args->block_pixels < args->sums.size.x; block += step)
#define BLOCK_MEAN (MOMENT(0) - rough_mean(args, v) + MOMENT(1))

// What every `step`th block from `first` adds to the rest of the mean.
INLINE vreal share_of_mean(const Args* args, long v, long first, long step) {
    vreal sum = 0;
    FOR_EACH_BLOCK(first, step) sum += BLOCK_MEAN * (real)block_size(args, block);
    return sum / (real)args->sums.size.x;
}

INLINE vreal share_of_variance(const Args* args, long v, vreal mean_rest, long first, long step) {
    vreal squares = 0;
    FOR_EACH_BLOCK(first, step)
        squares += MOMENT(2) + (BLOCK_MEAN - mean_rest) * (BLOCK_MEAN - mean_rest) * (real)block_size(args, block);
    return squares / (real)args->sums.size.x;
}

INLINE void store_statistics(const Args* args, global vreal* merged, long v, vreal mean_rest, vreal variance) {
    merged[v] = rough_mean(args, v);
    merged[VECTORS(args) + v] = mean_rest;
    merged[2 * VECTORS(args) + v] = inverse_deviation(variance);
}

INLINE Statistics statistics_of(const Args* args, global const vreal* merged, long feature) {
    const long v = feature / WIDTH, vectors = VECTORS(args);
    return (Statistics){merged[v], merged[vectors + v], merged[2 * vectors + v]};
}
