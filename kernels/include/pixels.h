// The pixels of a box, for direct.cl: where each one's window starts, and writing their sums.
//
// Where the output keeps features together a tile is written at once; else it waits in `results`,
// [b][z][y][x][block of features], to be transposed.
#include "patch.h"
#include "tile.h"

typedef struct {
    int window;      // where it starts in the patch, in words
    int b, z, y, x;  // its first output, within the box
    uint taps;       // with SKIPS_PADDING, a bit for each that meets the input
    long target;     // where that is stored, from the box's first: in the output, or in the results
} Pixel;  // the plugin makes room for it by _PIXEL_LONGS

INLINE long result_offset(const Args* args, Axes at) {
    const Axes pitch = args->results_pitch;
    return at.b * pitch.b + at.z * pitch.z + at.y * pitch.y + at.x * pitch.x + at.f;
}

INLINE uint taps_inside(const Args* args, Axes output) {
    const Axes filter = filter_size(args);
    uint taps = 0, bit = 1;
#define IS_INSIDE(axis) (ulong)WINDOW_INDEX(axis, output.axis, axis) < args->input.size.axis
    for (long z = 0; z < filter.z; z++)
        for (long y = 0; y < filter.y; y++)
            for (long x = 0; x < filter.x; x++, bit <<= 1)
                taps |= IS_INSIDE(z) && IS_INSIDE(y) && IS_INSIDE(x) ? bit : 0;
    return taps;
}

INLINE int list_pixels(const Args* args, Box box, global Pixel* pixels) {
    const Axes spread = args->spread;
    int count = 0;
    for (long b = 0; b < box.size.b; b++)
        for (long z = 0; z < box.size.z; z++)
            for (long y = 0; y < box.size.y; y++)
                for (long x = 0; x < box.size.x; x++) {
                    const Axes at = {b, 0, z * spread.z, y * spread.y, x * spread.x};
                    const long target = IS_TRANSPOSING(args) ? result_offset(args, at) : position(args->output, at);
                    const Axes output = {0, 0, box.first.z + z, box.first.y + y, box.first.x + x};
                    pixels[count++] = (Pixel){(ulong)window_offset(args, b, z, y, x) / CHANNELS_PER_WORD, b, at.z, at.y,
                                              at.x, SKIPS_PADDING ? taps_inside(args, output) : 0, target};
                }
    // The last tile is filled with repeats.
    for (int i = count; i < count + TILE_ROWS; i++) pixels[i] = pixels[count - 1];
    return count;
}

// Declares where the windows of a tile's pixels start in `patch`.
#define LIST_WINDOWS(pixels)               \
    global const word* windows[TILE_ROWS]; \
    UNROLL for (int row = 0; row < TILE_ROWS; row++) windows[row] = patch + (pixels)[row].window

INLINE Axes output_of(Axes first, global const Pixel* pixel) {
    return (Axes){first.b + pixel->b, first.f, first.z + pixel->z, first.y + pixel->y, first.x + pixel->x};
}

INLINE bool is_output(const Args* args, Axes at) {
    return !TRANSPOSED || (at.z < args->output.size.z && at.y < args->output.size.y && at.x < args->output.size.x);
}

// The tensor with just one pixel, whose place is already known, at every position.
INLINE Tensor at_pixel(Tensor t, long place) {
    t.pitch = (Axes){.f = t.pitch.f};
    return from_element(t, place);
}

// `first` is the box's first output for this phase and panel.
INLINE void write_tile(const Args* args, Tile* tile, global const Pixel* pixels, Axes first, long features) {
    if (WRITES_WHOLE_VECTORS || args->group_outputs >= WIDTH) {
        const long corner = position(args->output, (Axes){first.b, 0, first.z, first.y, first.x});
#define FIRST_FEATURE(v) (first.f + min((long)v * WIDTH, features - WIDTH))
        Terms terms[TILE_VECTORS];
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
            terms[v] = load_terms(args, features_from((Axes){.f = FIRST_FEATURE(v)}, WIDTH));
            add_bias_ahead(args, terms + v, &tile->sums[0][v], TILE_ROWS, TILE_VECTORS);
        }
        UNROLL for (int row = 0; row < TILE_ROWS; row++) {
            Axes at = output_of(first, pixels + row);
            if (!is_output(args, at)) continue;
            Args placed = *args;
            placed.output = at_pixel(args->output, corner + pixels[row].target);
#if HAS_RESIDUAL && RESIDUAL_IS_ALIKE  // it has the output's pitches
            placed.residual = at_pixel(args->residual, corner + pixels[row].target);
#endif
            UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
                at.f = FIRST_FEATURE(v);
                finish(&placed, terms[v], features_from(at, WIDTH), tile->sums[row][v]);
            }
        }
        return;
    }
    vaccum spilled[TILE_ROWS];
    UNROLL for (int row = 0; row < TILE_ROWS; row++) spilled[row] = tile->sums[row][0];
    const Terms terms = load_terms(args, features_from((Axes){.f = first.f}, features));
    NO_UNROLL for (int row = 0; row < TILE_ROWS; row++) {
        const Axes at = output_of(first, pixels + row);
        if (is_output(args, at)) finish(args, terms, features_from(at, features), spilled[row]);
    }
}

INLINE void write_results(const Args* args, Box box, Axes first, int features) {
#define COUNT(axis) min(box.size.axis * args->spread.axis, args->output.size.axis - first.axis)
    for (long b = 0; b < box.size.b; b++)
        for (long z = 0; z < COUNT(z); z++)
            for (long y = 0; y < COUNT(y); y++)
                write_row(args, (Axes){first.b + b, first.f, first.z + z, first.y + y, first.x}, 1, COUNT(x), features,
                          OWN(args, results) + result_offset(args, (Axes){b, 0, z, y, 0}), args->results_pitch.x);
}
