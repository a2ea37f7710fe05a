// Direct convolution in register tiles, plain or transposed.
//
// A job is a box of output pixels and a range of one group's features. It stages the box's input as a patch, unless
// the input can serve as one (IN_PLACE), and multiplies tiles of its pixels with panels of weights, for pixels.h to
// write. In a transposed convolution each pixel of the box stands for one output of each phase.
// Where a dilated filter reaches far beyond the input, a tile SKIPS_PADDING: the taps that meet nothing else.
// Of a group's last panel, only LAST_VECTORS are multiplied.
// Two short cuts depend on the data, and each has a header: QUIET_BYTES, and with SPARSE_FEATURES skipped zeros.
#include "jobs.h"
#include "pixels.h"
#if SPARSE_FEATURES
#include "skipped_zeros.h"
#endif
#if QUIET_BYTES
#include "quiet_bytes.h"
#define ADD_BYTES(sum, word) add_pairs(sum, pair_products(word, 0x01010101))
#else
#define ADD_BYTES(sum, word) multiply_add((vword)word, (vword)0x01010101, sum)
#endif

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

#if QUIET_BYTES
#define CONVOLVED(vectors) convolve_bytes(args, tile, vectors, done, f, windows, panel, ahead, step)
#else
#define CONVOLVED(vectors) \
    convolve_tile(tile, vectors, windows, stretches, phase.stretches, args->stretch_depth, panel, ahead, step)
#endif

// Computes `features` features of a box whose first output is `first`, starting with the weights at `panels`.
// If it `is_summed` already, they are only written.
NO_INLINE void convolve_block(const Args* given, global const word* patch, global const Pixel* all_pixels, int count,
                              Axes first, int features, global const vword* panels, global const vword* next_panels,
                              bool is_summed) {
    RECEIVE_ARGS(given);
    // Where the weights come from memory, each pass over them fetches its share of the next block's.
    // If the cache has no room for those, `next_panels` are these, which spares a program.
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
#if SPARSE_FEATURES
                if (is_summed) tile = summed_tile(args, done, count, f);
                else
#endif
                    tile = is_narrow ? with_repeats(CONVOLVED(LAST_VECTORS)) : CONVOLVED(TILE_VECTORS);
#endif
                ahead += phase.stretches * args->stretch_depth * step;
                if (!IS_TRANSPOSING(args)) {
                    const Axes at = {first.b, first.f + f, first.z + phase.z, first.y + phase.y, first.x + phase.x};
                    write_tile(args, &tile, pixels, at, features - f);
                    continue;
                }
                global accum* to = OWN(args, results) + result_offset(args, (Axes){0, f, phase.z, phase.y, phase.x});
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
        const bool is_any_loud = widen_loud_tiles(&args, patch, pixels, count);
#elif SPARSE_FEATURES
        const bool is_sparse = find_zeros(&args, patch, pixels, count);
#endif
        for (long block = begin, features; block < end; block += features) {
            features = min(args.block_features, end - block);
            const Axes first = {box.first.b, group * args.group_outputs + block, box.first.z * args.spread.z,
                                box.first.y * args.spread.y, box.first.x * args.spread.x};
            const long panel = group * panels_per_group(&args) + block / PANEL_WIDTH;
            global const vword* panels = args.panels + panel * args.panel_vectors;
            bool is_summed = false;
#if QUIET_BYTES
            if (is_any_loud) widen_panels(&args, panels, features);
#elif SPARSE_FEATURES
            if (is_sparse && end - block >= SPARSE_FEATURES)
                is_summed = sum_sparsely(&args, patch, pixels, count, panels);
            if (is_summed) features = SPARSE_FEATURES;
#endif
            convolve_block(&args, patch, pixels, count, first, features, panels,
                           panels + args.panels_ahead * args.panel_vectors, is_summed);
            if (IS_TRANSPOSING(&args)) write_results(&args, box, first, features);
        }
    }
}
