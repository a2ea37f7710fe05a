// Direct convolution in register tiles, plain or transposed.
//
// A job is a box of output pixels and a range of one group's features. It stages the box's input as a patch, unless
// the input can serve as one (IN_PLACE), and multiplies tiles of its pixels with panels of weights. Where the output
// keeps features together a tile is written at once; else it waits in `results`, [b][z][y][x][block of features],
// to be transposed. In a transposed convolution each pixel of the box stands for one output of each phase.
// Where a dilated filter reaches far beyond the input, a tile SKIPS_PADDING: the taps that meet nothing else.
// Of a group's last panel, only LAST_VECTORS are multiplied. With QUIET_BYTES, see quiet_bytes.h.
#include "jobs.h"
#include "patch.h"
#include "tile.h"
#if QUIET_BYTES
#include "quiet_bytes.h"
#define ADD_BYTES(sum, word) add_pairs(sum, pair_products(word, 0x01010101))
#else
#define ADD_BYTES(sum, word) multiply_add((vword)word, (vword)0x01010101, sum)
#endif

typedef struct {
    int window;      // where it starts in the patch, in words
    int b, z, y, x;  // its first output, within the box
    uint taps;       // with SKIPS_PADDING, a bit for each that meets the input
    long target;     // where that is stored, from the box's first: in the output, or in the results
} Pixel;  // the plugin makes room for it by _PIXEL_LONGS

#define IS_TRANSPOSING(args) ((args)->output.unit_axis == AXIS_X)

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

INLINE Axes output_of(Axes first, global const Pixel* pixel) {
    return (Axes){first.b + pixel->b, first.f, first.z + pixel->z, first.y + pixel->y, first.x + pixel->x};
}

INLINE bool is_output(const Args* args, Axes at) {
    return !TRANSPOSED || (at.z < args->output.size.z && at.y < args->output.size.y && at.x < args->output.size.x);
}

// The tensor with just one pixel, whose place is already known, at every position.
INLINE Tensor at_pixel(Tensor t, long place) {
    t.data += place * ELEMENT_BYTES(t), t.end -= place, t.pitch = (Axes){.f = t.pitch.f};
    return t;
}

// `first` is the box's first output for this phase and panel.
INLINE void write_tile(const Args* args, Tile* tile, global const Pixel* pixels, Axes first, long features) {
    if (args->group_outputs >= WIDTH) {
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
#if RESIDUAL_IS_ALIKE  // it has the output's pitches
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

// Bytes are multiplied with their zero points, a and b, which these sums take out again:
// sum((x - a)(w - b)) = sum(x w) - a sum(w - b) - b sum(x).
INLINE Tile first_sums(const Args* args, global const word* const windows[TILE_ROWS], global const Stretch* stretches,
                       long count, global const vword* panel) {
    Tile tile = zero_tile();
#if BYTE_WORDS
    global const vint* filter_sums = panel + args->panel_vectors - 2 * TILE_VECTORS;
    global const vint* points = filter_sums + TILE_VECTORS;
    FOR_EACH_SUM(row, v, TILE_ROWS) tile.sums[row][v] = filter_sums[v] * -unsigned_zero(args);
    vint any_point = 0;
    UNROLL for (int v = 0; v < TILE_VECTORS; v++) any_point |= points[v];
    if (!(HAS_ZERO_POINTS || HAS_TYPE(args->weights, U8)) || !__builtin_reduce_or(any_point)) return tile;
    vint pixel_sums[TILE_ROWS] = {0};
    for (long i = 0; i < count; i++)
        NO_UNROLL for (long k = stretches[i].window; k < stretches[i].window + args->stretch_depth; k++)
            UNROLL for (int row = 0; row < TILE_ROWS; row++)
                pixel_sums[row] = ADD_BYTES(pixel_sums[row], windows[row][k]);
    FOR_EACH_SUM(row, v, TILE_ROWS) tile.sums[row][v] -= pixel_sums[row] * points[v];
#endif
    return tile;
}

// The vectors of a last panel that were not multiplied repeat the last one that was, as its weights do.
INLINE Tile with_repeats(Tile tile) {
    FOR_EACH_SUM(row, v, TILE_ROWS) if (v >= LAST_VECTORS) tile.sums[row][v] = tile.sums[row][LAST_VECTORS - 1];
    return tile;
}

#define LIST_WINDOWS(pixels)               \
    global const word* windows[TILE_ROWS]; \
    UNROLL for (int row = 0; row < TILE_ROWS; row++) windows[row] = patch + (pixels)[row].window
#if QUIET_BYTES
#define CONVOLVED(vectors) convolve_bytes(args, tile, vectors, done, f, windows, panel, ahead, step)
#else
#define CONVOLVED(vectors) \
    convolve_tile(tile, vectors, windows, stretches, phase.stretches, args->stretch_depth, panel, ahead, step)
#endif

// Computes `features` features of a box whose first output is `first`, starting with the weights at `panels`.
NO_INLINE void convolve_block(const Args* given, global const word* patch, global const Pixel* all_pixels, int count,
                              Axes first, int features, global const vword* panels, global const vword* next_panels,
                              global accum* results) {
    RECEIVE_ARGS(given);
    // Where the weights come from memory, each pass over them fetches its share of the next block's.
    const long step = FETCHES_AHEAD ? fetching_step(divide_up(count, TILE_ROWS)) : 0;
    global const char* ahead = (global const char*)next_panels;
    for (long index = 0; index < args->phase_count; index++) {
        const Phase phase = ((global const Phase*)args->phases)[index];
        global const Stretch* stretches = (global const Stretch*)args->stretches + phase.first_stretch;
        global const Pixel* pixels = all_pixels;
        for (int done = 0; done < count; done += TILE_ROWS, pixels += TILE_ROWS) {
            global const vword* panel = panels;
            for (int f = 0; f < features; f += PANEL_WIDTH, panel += args->panel_vectors) {
                LIST_WINDOWS(pixels);
                Tile tile = first_sums(args, windows, stretches, phase.stretches, panel);
#if SKIPS_PADDING
                uint taps = 0;
                UNROLL for (int row = 0; row < TILE_ROWS; row++) taps |= pixels[row].taps;
                for (int tap = 0; taps; tap++, taps >>= 1)
                    tile = convolve_tile(tile, TILE_VECTORS, windows, stretches + tap, taps & 1, args->stretch_depth,
                                         panel, 0, 0);
#else
                const bool is_narrow = LAST_VECTORS < TILE_VECTORS && features - f <= LAST_VECTORS * WIDTH;
                tile = is_narrow ? with_repeats(CONVOLVED(LAST_VECTORS)) : CONVOLVED(TILE_VECTORS);
#endif
                ahead += phase.stretches * args->stretch_depth * step;
                if (!IS_TRANSPOSING(args)) {
                    const Axes at = {first.b, first.f + f, first.z + phase.z, first.y + phase.y, first.x + phase.x};
                    write_tile(args, &tile, pixels, at, features - f);
                    continue;
                }
                global accum* to = results + result_offset(args, (Axes){0, f, phase.z, phase.y, phase.x});
                FOR_EACH_SUM(row, v, TILE_ROWS) ((global vaccum*)(to + pixels[row].target))[v] = tile.sums[row][v];
            }
        }
    }
}

WORKER direct(PARAMETERS) {
    const Args args = ARGS;
    global Pixel* pixels = (global Pixel*)OWN(&args, pixels);
    Axes listed = {0};  // boxes of one size have the same list of pixels
    int count = 0;
    FOR_EACH_JOB(job, &args) {
        const Box box = box_at(&args, job);
        const long group = box.first.f / args.jobs_per_group;
        const long begin = box.first.f % args.jobs_per_group * args.job_features;
        const long end = min(begin + args.job_features, args.group_outputs);
#if IN_PLACE
        const Axes corner = {box.first.b, group * args.group_inputs, box.first.z * args.origin_step.z,
                             box.first.y * args.origin_step.y, box.first.x * args.origin_step.x};
        global const word* patch = (global const word*)from_position(args.input, corner).data;
#else
        global const word* patch = (global const word*)OWN(&args, patch);
        stage_patch(&args, box, group * args.group_inputs, args.group_inputs, OWN(&args, patch));
#endif
        const Axes size = box.size;
        if (SKIPS_PADDING || size.b != listed.b || size.z != listed.z || size.y != listed.y || size.x != listed.x)
            count = list_pixels(&args, box, pixels), listed = size;
#if QUIET_BYTES
        bool is_any_loud = false;
        for (int done = 0; done < count; done += TILE_ROWS) {
            LIST_WINDOWS(pixels + done);
            is_any_loud |= widen_if_loud(&args, done, windows);
        }
#endif
        for (long block = begin; block < end; block += args.block_features) {
            const int features = min(args.block_features, end - block);
            const Axes first = {box.first.b, group * args.group_outputs + block, box.first.z * args.spread.z,
                                box.first.y * args.spread.y, box.first.x * args.spread.x};
            const long panel = group * panels_per_group(&args) + block / PANEL_WIDTH;
#if QUIET_BYTES
            if (is_any_loud) widen_panels(&args, args.panels + panel * args.panel_vectors, features);
#endif
            convolve_block(&args, patch, pixels, count, first, features, args.panels + panel * args.panel_vectors,
                           args.panels + (panel + args.block_features / PANEL_WIDTH) * args.panel_vectors,
                           OWN(&args, results));
            if (IS_TRANSPOSING(&args)) write_results(&args, box, first, features);
        }
    }
}
