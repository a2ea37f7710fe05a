// The register tile: TILE_ROWS pixels by TILE_VECTORS vectors of output features, and its one hot loop.
#include "panel.h"

typedef struct {
    vaccum sums[TILE_ROWS][TILE_VECTORS];
} Tile;

#define FOR_EACH_SUM(row, v, rows) \
    UNROLL for (int row = 0; row < (rows); row++) UNROLL for (int v = 0; v < TILE_VECTORS; v++)

INLINE Tile zero_tile(void) {
    Tile tile;
    FOR_EACH_SUM(row, v, TILE_ROWS) tile.sums[row][v] = 0;
    return tile;
}

#if INTEGER_SUMS
typedef short shorts __attribute__((ext_vector_type(2 * WIDTH)));
typedef int products __attribute__((ext_vector_type(2 * WIDTH)));
#define EVEN_LANE(lane) 2 * lane
#define ODD_LANE(lane) 2 * lane + 1

// In just this form the compiler finds the one instruction for it.
INLINE vint multiply_add(vword a, vword b, vint sum) {
    const products p = __builtin_convertvector(__builtin_astype(a, shorts), products) *
                       __builtin_convertvector(__builtin_astype(b, shorts), products);
    return sum + (__builtin_shufflevector(p, p, EACH_LANE(EVEN_LANE)) + __builtin_shufflevector(p, p, EACH_LANE(ODD_LANE)));
}
#else
#define multiply_add fma
#endif

// Adds the products of `depth` words from each of the first `rows` pixels with as many rows of a panel.
// Meanwhile it fetches from `ahead`, `ahead_step` bytes further at each step, what a later call will need.
INLINE void multiply_tile(Tile* tile, const int rows, global const word* const pixels[TILE_ROWS], long first,
                          global const vword* panel, long depth, global const char* ahead, long ahead_step) {
    _Pragma("unroll 2") for (long k = 0; k < depth; k++) {
        if (ahead) __builtin_prefetch(ahead + k * ahead_step, 0, 2);
        FOR_EACH_SUM(row, v, rows)
            tile->sums[row][v] = multiply_add((vword)pixels[row][first + k], panel[k * TILE_VECTORS + v], tile->sums[row][v]);
    }
}

// A tap of the filter: how far its pixel lies from the start of a window, in words, and its rank in the panel.
typedef struct {
    int offset, rank;
} Tap;

// The plain sum over `count` taps, for the windows that start at `pixels`.
INLINE Tile convolve_tile(const Args* args, global const word* const pixels[TILE_ROWS], global const Tap* taps,
                          long count, global const vword* panel) {
    const long depth = panel_depth(args);
    Tile tile = zero_tile();
    for (long i = 0; i < count; i++)
        multiply_tile(&tile, TILE_ROWS, pixels, taps[i].offset, panel + taps[i].rank * depth * TILE_VECTORS, depth, 0, 0);
    return tile;
}
