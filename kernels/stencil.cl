// Filters over planes with few channels to a group, with pixels across the lanes of a vector.
//
// A job is a box of one output plane for one group. It stages the group's input as
// [channel][z][y][phase of the x stride][x], and slides each column of the filter along y over
// SLIDE_OUTPUTS rows of SLIDE_VECTORS vectors at a time. Meanwhile it fetches the next job's input.
#include "jobs.h"
#include "slide.h"

#define SLIDE_INPUT(position, v) LOAD(line + (position) * ROW_PITCH + (v) * WIDTH)
#define SLIDE_WEIGHT(tap) (voperand)weights[tap]
#define TILE_PIXELS (SLIDE_VECTORS * WIDTH)

// A job's first output. Its f is the group.
INLINE Axes corner_of(const Args* args, long job) {
    const Axes at = unravel(job, args->boxes);
    return (Axes){at.b, at.f, at.z, at.y * args->box.y, at.x * args->box.x};
}

INLINE Axes input_corner(const Args* args, Axes corner) {
    return (Axes){corner.b, corner.f * args->group_inputs, corner.z * args->stride.z - args->padding.z,
                  corner.y * SLIDE_STRIDE - args->padding.y, corner.x * STRIDE_X - args->padding.x};
}

INLINE void stage_plane(const Args* args, Axes first, int rows, int count, global operand* to) {
    Axes inner = {first.b, first.f, first.z, 0, first.x};
    const Range inside = inside_input(args, &inner, STRIDE_X, count);
    for (int row = 0; row < rows; row++, to += ROW_PITCH) {
        const Axes start = {first.b, first.f, inner.z, source_index(first.y + row, args->input.size.y), first.x};
        const Range kept = start.y < 0 ? (Range){0, 0} : inside;
        stage_padding(args, start, STRIDE_X, 0, kept.begin, 1, to, 1);
        if (kept.begin < kept.end)
            stage_run(args, (Axes){start.b, start.f, start.z, start.y, start.x + inside.begin * STRIDE_X}, AXIS_X, STRIDE_X,
                      inside.end - inside.begin, to + inside.begin);
        stage_padding(args, start, STRIDE_X, kept.end, count, 1, to, 1);
    }
}

INLINE void stage_planes(const Args* args, Axes first, int rows, int pixels, global operand* patch) {
    const Axes filter = filter_size(args);
    const long staged_rows = (rows - 1) * SLIDE_STRIDE + (filter.y - 1) * args->dilation.y + 1;
    const int count = pixels + (filter.x - 1) * args->dilation.x / STRIDE_X;
    for (long channel = 0; channel < args->group_inputs; channel++)
        for (long z = 0; z < filter.z; z++, patch += args->plane_pitch)
            NO_UNROLL for (int phase = 0; phase < STRIDE_X; phase++) {
                const Axes at = {first.b, first.f + channel, first.z + z * args->dilation.z, first.y, first.x + phase};
                stage_plane(args, at, staged_rows, count, patch + phase * (ROW_PITCH / STRIDE_X));
            }
}

INLINE void convolve_tile(const Args* args, Terms terms, global const operand* window, global const operand* weights,
                          Axes first, int rows, int pixels) {
    voperand sums[SLIDE_OUTPUTS][SLIDE_VECTORS] = {{0}};
    UNROLL_LINES for (long i = 0; i < LINE_COUNT; i++, weights += SLIDE_TAPS) {
        global const operand* line = window + args->line_offsets[i];
        SLIDE(sums)
    }
#define TILE_RUN(row, v, count) pixels_from((Axes){first.b, first.f, first.z, first.y + (row), first.x + (v) * WIDTH}, 1, count)
    if (rows >= SLIDE_OUTPUTS && pixels >= TILE_PIXELS) {
        UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++) UNROLL for (int v = 0; v < SLIDE_VECTORS; v++)
            finish(args, terms, TILE_RUN(row, v, WIDTH), CONVERT(SUM, sums[row][v]));
        return;
    }
    voperand spilled[SLIDE_OUTPUTS][SLIDE_VECTORS];
    UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++) UNROLL for (int v = 0; v < SLIDE_VECTORS; v++) spilled[row][v] = sums[row][v];
    NO_UNROLL for (int row = 0; row < min(rows, SLIDE_OUTPUTS); row++)
        NO_UNROLL for (int v = 0; v < SLIDE_VECTORS && v * WIDTH < pixels; v++)
            finish(args, terms, TILE_RUN(row, v, pixels - v * WIDTH), CONVERT(SUM, spilled[row][v]));
}

// What a tile at this place reads in the next job.
INLINE void fetch_tile(Tensor next, int y, int x) {
    if (next.unit_axis != AXIS_X) return;
    UNROLL for (int row = 0; row < SLIDE_OUTPUTS * SLIDE_STRIDE; row++)
        UNROLL for (int i = 0; i < TILE_PIXELS * STRIDE_X; i += 16)
            fetch(next, (Axes){.y = y * SLIDE_STRIDE + row, .x = x * STRIDE_X + i});
}

WORKER stencil(PARAMETERS) {
    const Args args = ARGS;
    global operand* patch = OWN(&args, patch);
    FOR_EACH_JOB(job, &args) {
        const Axes corner = corner_of(&args, job);
        const int rows = min(args.box.y, args.output.size.y - corner.y), pixels = min(args.box.x, args.output.size.x - corner.x);
        stage_planes(&args, input_corner(&args, corner), rows, pixels, patch);
        Axes ahead = input_corner(&args, corner_of(&args, job + 1));
        ahead.y += args.padding.y;
        const Tensor next = from_position(args.input, ahead);

        for (long feature = corner.f * args.group_outputs; feature < (corner.f + 1) * args.group_outputs; feature++) {
            const Terms terms = load_terms(&args, pixels_from((Axes){.f = feature}, 1, WIDTH));
            global const operand* weights = args.lines + feature * LINE_COUNT * SLIDE_TAPS;
            // The last tile of a row, or of a column, overlaps the one before.
            for (int next_y = 0; next_y < rows; next_y += SLIDE_OUTPUTS)
                for (int next_x = 0; next_x < pixels; next_x += TILE_PIXELS) {
                    const int y = max(min(next_y, rows - SLIDE_OUTPUTS), 0), x = max(min(next_x, pixels - TILE_PIXELS), 0);
                    if (FETCHES && feature == corner.f * args.group_outputs) fetch_tile(next, y, x);
                    convolve_tile(&args, terms, patch + y * SLIDE_STRIDE * ROW_PITCH + x, weights,
                                  (Axes){corner.b, feature, corner.z, corner.y + y, corner.x + x}, rows - y, pixels - x);
                }
        }
    }
}
