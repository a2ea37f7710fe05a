// Direct convolution in register tiles, plain or transposed.
//
// A job is a box of output pixels and a range of one group's features. It stages the box's input as a patch,
// multiplies tiles of its pixels with panels of weights into `results`, [b][z][y][x][block of features], and
// writes those out. Transposed, each pixel of the box stands for one output of each phase of the stride.
#include "jobs.h"
#include "patch.h"
#include "tile.h"

// Where a pixel has its window in the patch, in words, and its sums in the results.
typedef struct {
    int window, result;
} Pixel;

// Some of the filter's taps, and how far their sums lie from a pixel's first. A plain convolution has one.
typedef struct {
    int first_tap, taps, result;
} Phase;

INLINE int list_pixels(const Args* args, Box box, global Pixel* pixels) {
    const Axes pitch = args->results_pitch, spread = args->spread;
    int count = 0;
    for (long b = 0; b < box.size.b; b++)
        for (long z = 0; z < box.size.z; z++)
            for (long y = 0; y < box.size.y; y++)
                for (long x = 0; x < box.size.x; x++)
                    pixels[count++] = (Pixel){
                        window_offset(args, b, z, y, x) / CHANNELS_PER_WORD,
                        b * pitch.b + z * spread.z * pitch.z + y * spread.y * pitch.y + x * spread.x * pitch.x};
    // The last tile is filled with repeats.
    for (int i = count; i < count + TILE_ROWS; i++) pixels[i] = pixels[count - 1];
    return count;
}

INLINE void multiply_panel(const Args* args, global const word* patch, global const Pixel* pixels, int count,
                           Phase phase, global const vword* panel, global accum* results) {
    global const Tap* taps = (global const Tap*)args->taps + phase.first_tap;
    for (int first = 0; first < count; first += TILE_ROWS) {
        global const word* windows[TILE_ROWS];
        UNROLL for (int row = 0; row < TILE_ROWS; row++) windows[row] = patch + pixels[first + row].window;
        const Tile tile = convolve_tile(args, windows, taps, phase.taps, panel);
        FOR_EACH_SUM(row, v, TILE_ROWS)
            ((global vaccum*)(results + phase.result + pixels[first + row].result))[v] = tile.sums[row][v];
    }
}

INLINE void write_box(const Args* args, Box box, long first_feature, int features, global const accum* results) {
#define FIRST(axis) (box.first.axis * args->spread.axis)
#define COUNT(axis) min(box.size.axis * args->spread.axis, args->output.size.axis - FIRST(axis))
    const Axes pitch = args->results_pitch;
    for (long b = 0; b < box.size.b; b++)
        for (long z = 0; z < COUNT(z); z++)
            for (long y = 0; y < COUNT(y); y++) {
                const Axes first = {box.first.b + b, first_feature, FIRST(z) + z, FIRST(y) + y, FIRST(x)};
                write_row(args, first, 1, COUNT(x), features, results + b * pitch.b + z * pitch.z + y * pitch.y, pitch.x);
            }
}

WORKER direct(PARAMETERS) {
    const Args args = ARGS;
    global operand* patch = OWN(&args, patch);
    global accum* results = OWN(&args, results);
    global Pixel* pixels = (global Pixel*)OWN(&args, pixels);
    const Axes filter = filter_size(&args);
    const long panel_vectors = filter.z * filter.y * filter.x * panel_depth(&args) * TILE_VECTORS;

    FOR_EACH_JOB(job, &args) {
        const Box box = box_at(&args, job);
        const long group = box.first.f / args.jobs_per_group;
        const long begin = box.first.f % args.jobs_per_group * args.job_features;
        const long end = min(begin + args.job_features, args.group_outputs);
        stage_patch(&args, box, group * args.group_inputs, args.group_inputs, patch);
        const int count = list_pixels(&args, box, pixels);

        for (long block = begin; block < end; block += args.block_features) {
            const int features = min(args.block_features, end - block);
            for (int f = 0; f < features; f += PANEL_WIDTH) {
                const long panel = group * panels_per_group(&args) + (block + f) / PANEL_WIDTH;
                for (long phase = 0; phase < args.phase_count; phase++)
                    multiply_panel(&args, (global const word*)patch, pixels, count, ((global const Phase*)args.phases)[phase],
                                   args.panels + panel * panel_vectors, results + f);
            }
            write_box(&args, box, group * args.group_outputs + block, features, results);
        }
    }
}
