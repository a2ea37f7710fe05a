// The three steps of Winograd's algorithm, on scratch. Depth counts words, as in panel.h.
//
//   patch [z][y][x][depth] -> spectra [chunk][point][tile][CHUNK words]
//   spectra x transformed weights -> products [tile][point][PANEL_WIDTH]
//   products -> results [z][y][x][PANEL_WIDTH]
#include "tile.h"
#include "weight_transform.h"

#define TILE_PITCH (POINTS * TILE_VECTORS)  // of the products
#define RESULTS_ROW (WIDTH * OUTPUTS_X * TILE_VECTORS)  // a strip has up to WIDTH tiles
#define RESULTS_PITCH ((Axes){0, 0, OUTPUTS_Y * RESULTS_ROW, RESULTS_ROW, TILE_VECTORS})

#if INTEGER_SUMS
typedef shorts vspectrum;
#else
typedef vreal vspectrum;
#endif

// A range of words.
typedef struct {
    int begin, end;
} Span;

// Pitches are in vectors.
NO_INLINE void transform_input(global const vspectrum* patch, long row_pitch, long pixel_pitch, int tiles, long vectors,
                               global vspectrum* spectra, long point_pitch) {
    const Axes from_pitch = {0, 0, PIXELS_Y * row_pitch, row_pitch, pixel_pitch};
    for (int tile = 0; tile < tiles; tile++, patch += OUTPUTS_X * pixel_pitch, spectra += CHUNK / WIDTH)
        for (ulong v = 0; v < vectors; v++) {
            global vspectrum* to = spectra + v / (CHUNK / WIDTH) * POINTS * point_pitch + v % (CHUNK / WIDTH);
            HOT_TRANSFORM(INPUT, PIXELS, patch + v, from_pitch, POINTS, to, BLOCK_PITCH(POINTS, point_pitch))
        }
}

// Makes a transformed chunk of the taps of so many words.
NO_INLINE void transform_taps(global const vspectrum* taps, long words, global vspectrum* to) {
    for (long i = 0; i < words * TILE_VECTORS; i++)
        HOT_TRANSFORM(WEIGHTS, TAPS, taps + i * TAPS, BLOCK_PITCH(TAPS, 1), POINTS, to + i,
                      BLOCK_PITCH(POINTS, (words + 1) * TILE_VECTORS))
}

INLINE void multiply_rows(const int rows, global const word* spectra, global const vword* weights, long depth,
                          bool is_first, global vaccum* products, global const char* ahead, long ahead_step) {
    global const word* tiles[TILE_ROWS];
    UNROLL for (int row = 0; row < rows; row++) tiles[row] = spectra + row * CHUNK;
    Tile tile = zero_tile();
    multiply_tile(&tile, rows, TILE_VECTORS, tiles, 0, weights, depth, ahead, ahead_step);
    if (!is_first) FOR_EACH_SUM(row, v, rows) tile.sums[row][v] += products[row * TILE_PITCH + v];
    FOR_EACH_SUM(row, v, rows) products[row * TILE_PITCH + v] = tile.sums[row][v];
}

// Summing a chunk at a time keeps small the rounding that the output transform magnifies.
// Each point's weights are zeros outside its span. Only KEEPS_TAPS uses `next_taps`, which it fetches meanwhile.
NO_INLINE void multiply_chunk(global const word* spectra, long point_pitch, int tiles, global const vword* weights,
                              Span chunk, global const Span* spans, global vaccum* products,
                              global const vword* next_taps) {
    // The tiles are dealt evenly over the passes, and each pass fetches its share of the weights to come.
    const int passes = divide_up(tiles, TILE_ROWS), fewest = tiles / passes, longer = tiles % passes;
    const long step = KEEPS_NOTHING ? 0 : fetching_step(KEEPS_TAPS ? (passes * POINTS) / TAPS : passes);
    global const char* ahead = (global const char*)next_taps;
    const bool is_first = chunk.begin == 0;
    for (int point = 0; point < POINTS; point++, weights += (chunk.end - chunk.begin + 1) * TILE_VECTORS) {
        const long skipped = max(spans[point].begin - chunk.begin, 0);
        const long depth = max(min(spans[point].end, chunk.end) - chunk.begin - skipped, 0L);
        global const vword* panel = weights + skipped * TILE_VECTORS;
        if (!KEEPS_TAPS) ahead = (global const char*)(panel + CHUNK * TILE_VECTORS);
        for (int pass = 0, done = 0; done < tiles && (depth || is_first); pass++, ahead += depth * step) {
            const int rows = max(fewest + (pass < longer), TILE_ROWS - 2);
            global const word* from = spectra + point * point_pitch + done * CHUNK + skipped;
            global vaccum* to = products + done * TILE_PITCH + point * TILE_VECTORS;
            if (rows == TILE_ROWS) multiply_rows(TILE_ROWS, from, panel, depth, is_first, to, ahead, step);
            else if (rows == TILE_ROWS - 1) multiply_rows(TILE_ROWS - 1, from, panel, depth, is_first, to, ahead, step);
            else multiply_rows(TILE_ROWS - 2, from, panel, depth, is_first, to, ahead, step);
            done += rows;
        }
    }
}

NO_INLINE void transform_output(global const vaccum* products, int tiles, global vaccum* results) {
    for (int tile = 0; tile < tiles; tile++, products += TILE_PITCH, results += OUTPUTS_X * TILE_VECTORS)
        NO_UNROLL for (int v = 0; v < TILE_VECTORS; v++)
            TRANSFORM(OUTPUT, POINTS, products + v, BLOCK_PITCH(POINTS, TILE_VECTORS), OUTPUTS, results + v,
                      RESULTS_PITCH)
}
