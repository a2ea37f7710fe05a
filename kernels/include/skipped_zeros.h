// Float sums of a 1x1 filter that skip the input's zeros, which after a ReLU are often half of it or more.
// selector_plugins.support.skipped_zeros plans them.
//
// One pixel at a time meets SPARSE_FEATURES features, so each product loads its weights. Those stay in the first cache,
// as all of a box's pixels take a CHUNK of channels before the next. The sums have the same order as a tile's.
// `masks` is [chunk][pixel], with a bit for each channel that is not zero; `sparse_sums` is [pixel][SPARSE_FEATURES].
#include "jobs.h"
#include "pixels.h"

#define CHUNK 64
#define SPARSE_VECTORS (SPARSE_FEATURES / WIDTH)
#define DENSEST_PERCENT 66  // above which tiles are as quick
#define FOR_EACH_VECTOR(v) UNROLL for (int v = 0; v < SPARSE_VECTORS; v++)
#define WEIGHTS_AT(weights, k, v) \
    (weights)[(v) / TILE_VECTORS * args->panel_vectors + (k) * TILE_VECTORS + (v) % TILE_VECTORS]

// For up to CHUNK of `count` channels, which are whole vectors.
INLINE ulong mask_of(global const real* channels, long count) {
    ulong mask = 0;
    UNROLL for (int first = 0; first < CHUNK; first += 32) {
        vint bits = 0;
        UNROLL for (int c = 0; c < 32; c += WIDTH)
            if (first + c < count) bits |= (LOAD(channels + first + c) != 0) & (vint)1 << c + LANE_NUMBERS(int);
        mask |= (ulong)(uint)__builtin_reduce_or(bits) << first;
    }
    return mask;
}

// Fills `masks`, unless the box is too dense. That is mostly clear after a few pixels.
INLINE bool find_zeros(const Args* args, global const real* patch, global const Pixel* pixels, int count) {
    const long channels = args->group_inputs, allowed = channels * DENSEST_PERCENT / 100;
    long excess = 0;
    for (long i = 0; i < count && excess < channels; i++, excess -= allowed)
        for (long first = 0; first < channels; first += CHUNK) {
            const ulong mask = mask_of(patch + pixels[i].window + first, channels - first);
            OWN(args, masks)[first / CHUNK * count + i] = mask, excess += popcount(mask);
        }
    return excess <= 0;
}

// Zero times a weight that is not finite is NaN, and so must not be skipped.
INLINE bool are_finite(const Args* args, global const vreal* weights, long channels) {
    vreal products[SPARSE_VECTORS] = {0}, total = 0;
    for (long k = 0; k < channels; k++) FOR_EACH_VECTOR(v) products[v] = fma(WEIGHTS_AT(weights, k, v), 0, products[v]);
    FOR_EACH_VECTOR(v) total += products[v];
    return ALL_LANES(total == 0);
}

// Fills `sparse_sums` from the weights at `panels`, and returns whether it could.
NO_INLINE bool sum_sparsely(const Args* given, global const real* patch, global const Pixel* pixels, int count,
                            global const vreal* panels) {
    RECEIVE_ARGS(given);
    global const long* masks = OWN(args, masks);
    const long share = divide_up(CHUNK, count);  // of the next weights, for each pixel to fetch
    for (long first = 0; first < args->group_inputs; first += CHUNK) {
        const long left = args->group_inputs - first;
        global const vreal* weights = &WEIGHTS_AT(panels, first, 0);
        global const vreal* ahead =
            left > CHUNK ? &WEIGHTS_AT(weights, CHUNK, 0) : &WEIGHTS_AT(panels, 0, SPARSE_VECTORS);
        if (!are_finite(args, weights, min(left, (long)CHUNK))) return false;
        for (long i = 0; i < count; i++) {
            for (long k = i * share; k < min((i + 1) * share, (long)CHUNK); k++)
                FOR_EACH_VECTOR(v) if (v % TILE_VECTORS == 0) __builtin_prefetch(&WEIGHTS_AT(ahead, k, v), 0, 2);
            global const real* channels = patch + pixels[i].window + first;
            global vreal* sums = (global vreal*)OWN(args, sparse_sums) + i * SPARSE_VECTORS;
            vreal held[SPARSE_VECTORS] = {0};
            if (first) FOR_EACH_VECTOR(v) held[v] = sums[v];
            for (ulong mask = *masks++; mask; mask &= mask - 1) {
                const long k = __builtin_ctzl(mask);
                FOR_EACH_VECTOR(v) held[v] = fma((vreal)channels[k], WEIGHTS_AT(weights, k, v), held[v]);
            }
            FOR_EACH_VECTOR(v) sums[v] = held[v];
        }
    }
    return true;
}

// The tile that starts at a box's pixel `first`, and at a block's `feature`. Its last rows may repeat the last pixel.
INLINE Tile summed_tile(const Args* args, int first, int count, int feature) {
    Tile tile;
    FOR_EACH_SUM(row, v, TILE_ROWS) {
        global const real* sums = OWN(args, sparse_sums) + min(first + row, count - 1) * SPARSE_FEATURES + feature;
        tile.sums[row][v] = ((global const vreal*)sums)[v];
    }
    return tile;
}
