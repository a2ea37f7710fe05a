// Filters over planes with few channels to a group, with pixels across the lanes of a vector.
//
// A job is a box of one output plane for a few groups. It stages each group's input as
// [channel][z][y][phase of the x stride][x], and slides each column of the filter along y over
// SLIDE_OUTPUTS rows of SLIDE_VECTORS vectors at a time.
#include "jobs.h"
#include "slide.h"

#define SLIDE_INPUT(position, v) LOAD(line + (position) * args->row_pitch + columns[v])
#define SLIDE_WEIGHT(tap) (voperand)weights[tap]

// Each store also writes over the lanes after it, so this goes from left to right.
INLINE void stage_border(const Args* args, Axes first, int begin, int end, global operand* to) {
    NO_UNROLL for (int i = begin; i < end; i += PADDING_MODE == PAD_ZEROS ? WIDTH : 1) {
        const Axes at = {first.b, first.f, first.z, first.y, first.x + i * STRIDE_X};
        stage_padding(args, at, 1, to + i);
    }
}

INLINE void stage_line(const Args* args, Axes first, int count, global operand* to) {
    const Range inside = inside_input(args, &first, STRIDE_X, count);
    stage_border(args, first, 0, inside.begin, to);
    Axes at = first;
    if (inside.end - inside.begin >= WIDTH) {
        for (int next = inside.begin; next < inside.end; next += WIDTH) {
            const int i = min(next, inside.end - WIDTH);
            at.x = first.x + i * STRIDE_X;
            STORE(CONVERT(OPERAND, read_input(args, pixels_from(at, STRIDE_X, WIDTH))), to + i);
        }
    } else if (inside.begin < inside.end) {
        at.x += inside.begin * STRIDE_X;
        STORE(CONVERT(OPERAND, read_input(args, pixels_from(at, STRIDE_X, inside.end - inside.begin))), to + inside.begin);
    }
    stage_border(args, first, inside.end, count, to);
}

INLINE void stage_planes(const Args* args, Axes corner, long group, int rows, int pixels, global operand* patch) {
    const Axes filter = filter_size(args);
    const long staged_rows = (rows - 1) * args->stride.y + (filter.y - 1) * args->dilation.y + 1;
    const int count = pixels + (filter.x - 1) * args->dilation.x / STRIDE_X;
    for (long channel = 0; channel < args->group_inputs; channel++)
        for (long z = 0; z < filter.z; z++)
            for (long y = 0; y < staged_rows; y++)
                UNROLL for (int phase = 0; phase < STRIDE_X; phase++) {
                    const Axes first = {corner.b, group * args->group_inputs + channel,
                                        corner.z * args->stride.z - args->padding.z + z * args->dilation.z,
                                        corner.y * args->stride.y - args->padding.y + y,
                                        corner.x * STRIDE_X - args->padding.x + phase};
                    const long row = (channel * filter.z + z) * args->plane_pitch + y * args->row_pitch;
                    stage_line(args, first, count, patch + row + phase * (args->row_pitch / STRIDE_X));
                }
}

// The rows from `first`, and the vectors from column `x` of the `pixels` that the box has.
INLINE void convolve_tile(const Args* args, global const operand* window, Axes first, int x, int rows, int pixels) {
    long columns[SLIDE_VECTORS];  // the last vector of a row overlaps the one before
    UNROLL for (int v = 0; v < SLIDE_VECTORS; v++) columns[v] = max(min(x + v * WIDTH, pixels - WIDTH), 0);
    global const operand* weights = args->lines + first.f * args->line_count * SLIDE_TAPS;
    voperand sums[SLIDE_OUTPUTS][SLIDE_VECTORS] = {{0}};
    for (long i = 0; i < args->line_count; i++, weights += SLIDE_TAPS) {
        global const operand* line = window + args->line_offsets[i];
        SLIDE(sums)
    }
#define TILE_RUN(row, v, count) pixels_from((Axes){first.b, first.f, first.z, first.y + (row), first.x + columns[v]}, 1, count)
    if (rows >= SLIDE_OUTPUTS && pixels >= WIDTH) {
        UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++) UNROLL for (int v = 0; v < SLIDE_VECTORS; v++)
            write_output(args, TILE_RUN(row, v, WIDTH), CONVERT(SUM, sums[row][v]));
        return;
    }
    voperand spilled[SLIDE_OUTPUTS][SLIDE_VECTORS];
    UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++) UNROLL for (int v = 0; v < SLIDE_VECTORS; v++) spilled[row][v] = sums[row][v];
    NO_UNROLL for (int row = 0; row < min(rows, SLIDE_OUTPUTS); row++) UNROLL for (int v = 0; v < SLIDE_VECTORS; v++)
        write_output(args, TILE_RUN(row, v, pixels), CONVERT(SUM, spilled[row][v]));
}

WORKER stencil(PARAMETERS) {
    const Args args = ARGS;
    global operand* patch = OWN(&args, patch);
    FOR_EACH_JOB(job, &args) {
        const Axes at = unravel(job, args.boxes), corner = {at.b, 0, at.z, at.y * args.box.y, at.x * args.box.x};
        const int rows = min(args.box.y, args.output.size.y - corner.y), pixels = min(args.box.x, args.output.size.x - corner.x);
        for (long group = at.f * args.box.f; group < min((at.f + 1) * args.box.f, args.groups); group++) {
            stage_planes(&args, corner, group, rows, pixels, patch);
            for (long feature = group * args.group_outputs; feature < (group + 1) * args.group_outputs; feature++)
                for (int y = 0; y < rows; y += SLIDE_OUTPUTS)
                    for (int x = 0; x < pixels; x += SLIDE_VECTORS * WIDTH) {
                        const Axes first = {corner.b, feature, corner.z, corner.y + y, corner.x};
                        convolve_tile(&args, patch + y * args.stride.y * args.row_pitch, first, x, rows - y, pixels);
                    }
        }
    }
}
