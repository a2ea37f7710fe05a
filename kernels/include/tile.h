// The register tile: TILE_ROWS pixels by TILE_VECTORS vectors of output features, and its one hot loop.
#include "panel.h"
#include "short_products.h"

#define STEPS_UNROLLED (INTEGER_SUMS ? 2 : 4)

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

#if BYTE_WORDS && !QUIET_BYTES
INLINE vint multiply_add(vword a, vword b, vint sum) { return ADD_WORD_PRODUCTS(sum, a, b); }
#elif INTEGER_SUMS
#define multiply_add add_short_products
#else
#define multiply_add fma
#endif

// Adds the products of `depth` words from each of the first `rows` pixels with the first `vectors` of a panel's rows.
// Meanwhile it fetches from `ahead`, `ahead_step` bytes further at each step, what a later call will need.
INLINE void multiply_tile(Tile* tile, const int rows, const int vectors, global const word* const pixels[TILE_ROWS],
                          long first, global const vword* panel, long depth, global const char* ahead,
                          long ahead_step) {
#define MULTIPLY_STEP                                                                               \
    {                                                                                               \
        if (ahead_step) __builtin_prefetch(ahead), ahead += ahead_step;                             \
        FOR_EACH_SUM(row, v, rows) if (v < vectors)                                                 \
            tile->sums[row][v] = multiply_add((vword)pixels[row][k], panel[v], tile->sums[row][v]); \
        k++, panel += TILE_VECTORS;                                                                 \
    }
    long k = first;
    // Unrolled by hand, as OpenCL compilers will not do it for a count that is known only at run time.
    while (k + STEPS_UNROLLED <= first + depth) UNROLL for (int n = 0; n < STEPS_UNROLLED; n++) MULTIPLY_STEP
    while (k < first + depth) MULTIPLY_STEP
}

// The `ahead_step` with which so many passes over some weights fetch as many others.
INLINE long fetching_step(long passes) { return max(divide_up(TILE_VECTORS * sizeof(vword), passes), 1L); }

// Consecutive words of a window and of a panel: where they start in each.
typedef struct {
    int window, panel;
} Stretch;

// Adds to a tile the plain sum over `count` stretches of `depth` words, for the windows that start at `pixels`.
// Only its first `vectors` are multiplied.
INLINE Tile convolve_tile(Tile tile, const int vectors, global const word* const pixels[TILE_ROWS],
                          global const Stretch* stretches, long count, long depth, global const vword* panel,
                          global const char* ahead, long ahead_step) {
    for (long i = 0; i < count; i++, ahead += depth * ahead_step)
        multiply_tile(&tile, TILE_ROWS, vectors, pixels, stretches[i].window,
                      panel + (long)stretches[i].panel * TILE_VECTORS, depth, ahead, ahead_step);
    return tile;
}

// The outputs that one set of taps computes. A plain convolution has one phase, and a transposed one as many
// as its stride has.
typedef struct {
    int z, y, x;  // its first output
    int first_stretch, stretches;
} Phase;
