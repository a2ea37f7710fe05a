// Exact sums of bytes on AVX2, for 1x1 filters. selector_plugins.support.quiet_bytes plans them.
//
// AVX2 multiplies bytes only into sums of 16 bits, in five instructions where shorts take eight. Four products fit
// those if their unsigned pixels add up to at most 256, as nearly all do after a ReLU. A tile with any other four is
// loud: its pixels and the weights are widened to shorts in scratch, with all the even bytes ahead of the odd ones.
//
// Like byte_products.h, this calls LLVM by name. Include it only for a device with the feature BYTE_PAIRS.
#include "jobs.h"
#include "tile.h"

#define LOUDEST 256
#define QUIET (-1)
#define AS(type, value) __builtin_astype(value, type)
// Of a step's vectors of weights, those that the sums leave registers for. The compiler would rather spill sums.
#define HELD_WEIGHTS (11 - TILE_ROWS * TILE_VECTORS)

shorts byte_pair_products(unsigned_bytes a, signed_bytes b) __asm("llvm.x86.avx2.pmadd.ub.sw");

// For each word, the sum of its first two products and that of its last two.
INLINE shorts pair_products(vword pixels, vword weights) {
    return byte_pair_products(AS(unsigned_bytes, pixels), AS(signed_bytes, weights));
}

INLINE vint add_pairs(vint sum, shorts pairs) { return add_short_products(AS(vint, pairs), 0x00010001, sum); }

// The last vector of a pixel overlaps the one before.
#define FOR_EACH_PIXEL_VECTOR(row, k, depth)                                              \
    for (long next = 0, k = 0; next < depth; next += WIDTH, k = min(next, depth - WIDTH)) \
        UNROLL for (int row = 0; row < TILE_ROWS; row++)

INLINE bool is_loud(global const word* const pixels[TILE_ROWS], long depth) {
    shorts loudest = 0;
    FOR_EACH_PIXEL_VECTOR(row, k, depth) {
        const shorts pairs = pair_products(LOAD(pixels[row] + k), 0x01010101);
        loudest = __builtin_elementwise_max(loudest, pairs + AS(shorts, AS(vword, pairs).s10325476));
        if (row == TILE_ROWS - 1 && __builtin_reduce_or(loudest > (short)LOUDEST)) return true;
    }
    return false;
}

// For the tile that starts at a box's pixel `first`, notes where its pixels have been widened to, or QUIET.
INLINE bool widen_if_loud(const Args* args, int first, global const word* const pixels[TILE_ROWS]) {
    const long depth = args->stretch_depth;
    global int* places = OWN(args, wide_places) + first;
    places[0] = QUIET;
    if (!is_loud(pixels, depth)) return false;
    UNROLL for (int row = 0; row < TILE_ROWS; row++) places[row] = (first + row) * 2 * depth;
    FOR_EACH_PIXEL_VECTOR(row, k, depth) {
        const VECTOR(uint) words = AS(VECTOR(uint), LOAD(pixels[row] + k));
        global word* to = OWN(args, wide_pixels) + (first + row) * 2 * depth + k;
        STORE(AS(vword, words & 0x00FF00FF), to);
        STORE(AS(vword, words >> 8 & 0x00FF00FF), to + depth);
    }
    return true;
}

// That of a block's panel which starts at `feature`.
INLINE global vword* wide_panel(const Args* args, long feature) {
    return (global vword*)(OWN(args, wide_panels) + feature * 2 * args->stretch_depth);
}

INLINE void widen_panels(const Args* args, global const vword* panel, int features) {
    const long depth = args->stretch_depth;
    for (int f = 0; f < features; f += PANEL_WIDTH, panel += args->panel_vectors) {
        global vword* to = wide_panel(args, f);
        for (long i = 0; i < depth * TILE_VECTORS; i += TILE_VECTORS)
            UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
                const shorts pairs = AS(shorts, panel[i + v]);
                to[i + v] = AS(vword, pairs << (short)8 >> (short)8);
                to[depth * TILE_VECTORS + i + v] = AS(vword, pairs >> (short)8);
            }
    }
}

// As `convolve_tile`, for the tile that starts at a box's pixel `first`, and at a block's `feature`.
INLINE Tile convolve_bytes(const Args* args, Tile tile, const int vectors, int first, int feature,
                           global const word* const pixels[TILE_ROWS], global const vword* panel,
                           global const char* ahead, long ahead_step) {
    const long depth = args->stretch_depth;
    global const int* places = OWN(args, wide_places) + first;
    if (places[0] != QUIET) {
        global const word* wide[TILE_ROWS];
        UNROLL for (int row = 0; row < TILE_ROWS; row++) wide[row] = OWN(args, wide_pixels) + places[row];
        multiply_tile(&tile, TILE_ROWS, vectors, wide, 0, wide_panel(args, feature), 2 * depth, ahead,
                      divide_up(ahead_step, 2));
        return tile;
    }
#define WEIGHTS(i) ((i) < HELD_WEIGHTS ? panel[i] : ((global const volatile vword*)panel)[i])
#define PAIRS(n) pair_products(pixels[row][k + n], WEIGHTS(n * TILE_VECTORS + v))
    for (long k = 0; k < depth; k += 2, panel += 2 * TILE_VECTORS) {
        if (ahead_step) UNROLL for (int n = 0; n < 2; n++) __builtin_prefetch(ahead), ahead += ahead_step;
        FOR_EACH_SUM(row, v, TILE_ROWS) if (v < vectors)
            tile.sums[row][v] = add_pairs(tile.sums[row][v], PAIRS(0) + PAIRS(1));
    }
    return tile;
}
