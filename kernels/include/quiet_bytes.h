// Exact sums of bytes on AVX2, for a plain convolution. selector_plugins.support.quiet_bytes plans them.
//
// AVX2 multiplies bytes only into sums of 16 bits, in five instructions where shorts take eight. Four products fit
// those if their unsigned pixels add up to at most 256, as nearly all do after a ReLU. A tile with any other four is
// loud: its windows and the weights are widened to shorts in scratch, with all the even bytes ahead of the odd ones.
//
// Like byte_products.h, this calls LLVM by name. Include it only for a device with the feature BYTE_PAIRS.
#include "jobs.h"
#include "pixels.h"

#define LOUDEST 256
#define QUIET (-1)
#define AS(type, value) __builtin_astype(value, type)
// Of a step's vectors of weights, those with one of the 16 registers: beside the sums, a vector of ones and four for
// pixels and products. The others are loaded at each use, or else the compiler would spill sums.
#define HELD_WEIGHTS (16 - TILE_ROWS * TILE_VECTORS - 1 - 4)

shorts byte_pair_products(unsigned_bytes a, signed_bytes b) __asm("llvm.x86.avx2.pmadd.ub.sw");

// For each word, the sum of its first two products and that of its last two.
INLINE shorts pair_products(vword pixels, vword weights) {
    return byte_pair_products(AS(unsigned_bytes, pixels), AS(signed_bytes, weights));
}

INLINE vint add_pairs(vint sum, shorts pairs) { return add_short_products(AS(vint, pairs), 0x00010001, sum); }

// A plain convolution has one phase, whose stretches follow each other in a panel.
#define FOR_EACH_STRETCH(i, args) for (long i = 0; i < ((global const Phase*)(args)->phases)->stretches; i++)
INLINE long stretch_start(const Args* args, long i) { return ((global const Stretch*)args->stretches)[i].window; }
// A panel has a row for each, and two for its zero points.
INLINE long window_words(const Args* args) { return args->panel_vectors / TILE_VECTORS - 2; }

// The last vector of a stretch overlaps the one before.
#define FOR_EACH_VECTOR(i, k, args) \
    FOR_EACH_STRETCH(i, args)       \
    for (long next = 0, k = 0; next < args->stretch_depth; next += WIDTH, k = min(next, args->stretch_depth - WIDTH))

INLINE bool is_loud(const Args* args, global const word* const windows[TILE_ROWS]) {
    FOR_EACH_VECTOR(i, k, args) {
        shorts loudest = 0;
        UNROLL for (int row = 0; row < TILE_ROWS; row++) {
            const shorts pairs = pair_products(LOAD(windows[row] + stretch_start(args, i) + k), 0x01010101);
            loudest = __builtin_elementwise_max(loudest, pairs + AS(shorts, AS(vword, pairs).s10325476));
        }
        if (__builtin_reduce_or(loudest > (short)LOUDEST)) return true;
    }
    return false;
}

// For the tile that starts at a box's pixel `first`, notes where its windows have been widened to, or QUIET.
// The places could be computed where they are used, but loud tiles then take 7% longer.
INLINE bool widen_if_loud(const Args* args, int first, global const word* const windows[TILE_ROWS]) {
    const long words = window_words(args);
    global int* places = OWN(args, wide_places) + first;
    places[0] = QUIET;
    if (!is_loud(args, windows)) return false;
    UNROLL for (int row = 0; row < TILE_ROWS; row++) places[row] = (first + row) * 2 * words;
    global word* wide = OWN(args, wide_windows) + first * 2 * words;
    FOR_EACH_VECTOR(i, k, args) UNROLL for (int row = 0; row < TILE_ROWS; row++) {
        const VECTOR(uint) bytes = AS(VECTOR(uint), LOAD(windows[row] + stretch_start(args, i) + k));
        global word* to = wide + row * 2 * words + i * args->stretch_depth + k;
        STORE(AS(vword, bytes & 0x00FF00FF), to);
        STORE(AS(vword, bytes >> 8 & 0x00FF00FF), to + words);
    }
    return true;
}

// Returns whether any is loud.
INLINE bool widen_loud_tiles(const Args* args, global const word* patch, global const Pixel* pixels, int count) {
    bool is_any_loud = false;
    for (int first = 0; first < count; first += TILE_ROWS) {
        LIST_WINDOWS(pixels + first);
        is_any_loud |= widen_if_loud(args, first, windows);
    }
    return is_any_loud;
}

// The widened copy of the panel that starts at a block's `feature`.
INLINE global vword* wide_panel(const Args* args, long feature) {
    return (global vword*)(OWN(args, wide_panels) + feature * 2 * window_words(args));
}

INLINE void widen_panels(const Args* args, global const vword* panel, int features) {
    const long vectors = window_words(args) * TILE_VECTORS;
    for (int f = 0; f < features; f += PANEL_WIDTH, panel += args->panel_vectors) {
        global vword* to = wide_panel(args, f);
        for (long i = 0; i < vectors; i += TILE_VECTORS)
            UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
                const shorts pairs = AS(shorts, panel[i + v]);
                to[i + v] = AS(vword, pairs << (short)8 >> (short)8);
                to[vectors + i + v] = AS(vword, pairs >> (short)8);
            }
    }
}

// As `convolve_tile`, for the tile that starts at a box's pixel `first`, and at a block's `feature`.
INLINE Tile convolve_bytes(const Args* args, Tile tile, const int vectors, int first, int feature,
                           global const word* const windows[TILE_ROWS], global const vword* panel,
                           global const char* ahead, long ahead_step) {
    global const int* places = OWN(args, wide_places) + first;
    if (places[0] != QUIET) {
        global const word* wide[TILE_ROWS];
        UNROLL for (int row = 0; row < TILE_ROWS; row++) wide[row] = OWN(args, wide_windows) + places[row];
        multiply_tile(&tile, TILE_ROWS, vectors, wide, 0, wide_panel(args, feature), 2 * window_words(args), ahead,
                      divide_up(ahead_step, 2));
        return tile;
    }
#define WEIGHTS(i) ((i) < HELD_WEIGHTS ? panel[i] : ((global const volatile vword*)panel)[i])
#define PAIRS(n) pair_products(windows[row][k + n], WEIGHTS(n * TILE_VECTORS + v))
    FOR_EACH_STRETCH(i, args)
        for (long k = stretch_start(args, i), end = k + args->stretch_depth; k < end; k += 2) {
            if (ahead_step) UNROLL for (int n = 0; n < 2; n++) __builtin_prefetch(ahead), ahead += ahead_step;
            FOR_EACH_SUM(row, v, TILE_ROWS) if (v < vectors)
                tile.sums[row][v] = add_pairs(tile.sums[row][v], PAIRS(0) + PAIRS(1));
            panel += 2 * TILE_VECTORS;
        }
    return tile;
}
