// Filtering planes with pixels across the lanes of a vector. selector_plugins.support.planes plans it.
//
// A job is a box of one output plane for one group. Its input is staged as [channel][z][y][phase of the x stride][x].
// Each column of the filter slides along y over SLIDE_OUTPUTS rows of SLIDE_VECTORS vectors at a time.
#include "jobs.h"
#include "rows.h"
#include "slide.h"

#define SLIDE_INPUT(position, v) LOAD(line + (position) * ROW_PITCH + (v) * WIDTH)
#define SLIDE_WEIGHT(tap) (voperand)weights[tap]
#define TILE_PIXELS (SLIDE_VECTORS * WIDTH)

typedef struct {
    Axes corner;  // `f` is the group
    int rows, pixels;
} Box;

INLINE Box box_at(const Args* args, long index) {
    Axes corner = unravel(index, args->boxes);
    corner.y *= args->box.y, corner.x *= args->box.x;
    const Axes size = args->output.size;
    return (Box){corner, min(args->box.y, size.y - corner.y), min(args->box.x, size.x - corner.x)};
}

INLINE void stage_plane(const Args* args, Axes first, int rows, int count, global operand* to) {
    Axes inner = {first.b, first.f, first.z, 0, first.x};
    const Range inside = inside_input(args, &inner, STRIDE_X, count);
    for (int row = 0; row < rows; row++, to += ROW_PITCH) {
        const Axes start = {first.b, first.f, inner.z, source_index(first.y + row, args->input.size.y), first.x};
        const Range kept = start.y < 0 ? (Range){0, 0} : inside;
        stage_padding(args, start, STRIDE_X, 0, kept.begin, 1, to, 1);
        if (kept.begin < kept.end)
            stage_run(args, (Axes){start.b, start.f, start.z, start.y, start.x + inside.begin * STRIDE_X}, AXIS_X,
                      STRIDE_X, inside.end - inside.begin, to + inside.begin);
        stage_padding(args, start, STRIDE_X, kept.end, count, 1, to, 1);
    }
}

NO_INLINE void stage_planes(const Args* given, Axes corner, int rows, int pixels, global operand* patch) {
    RECEIVE_ARGS(given);
    const Axes first = {corner.b, corner.f * args->group_inputs, corner.z * args->stride.z - args->padding.z,
                        corner.y * SLIDE_STRIDE - args->padding.y, corner.x * STRIDE_X - args->padding.x};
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
#define TILE_RUN(row, v, count) \
    pixels_from((Axes){first.b, first.f, first.z, first.y + (row), first.x + (v) * WIDTH}, 1, count)
    if (rows >= SLIDE_OUTPUTS && pixels >= TILE_PIXELS && can_finish_operands(terms)) {
        UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++) UNROLL for (int v = 0; v < SLIDE_VECTORS; v++)
            finish_operands(args, terms, TILE_RUN(row, v, WIDTH), sums[row][v]);
        return;
    }
    voperand spilled[SLIDE_OUTPUTS][SLIDE_VECTORS];
    UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++)
        UNROLL for (int v = 0; v < SLIDE_VECTORS; v++) spilled[row][v] = sums[row][v];
    NO_UNROLL for (int row = 0; row < min(rows, SLIDE_OUTPUTS); row++)
        NO_UNROLL for (int v = 0; v < SLIDE_VECTORS && v * WIDTH < pixels; v++)
            finish(args, terms, TILE_RUN(row, v, pixels - v * WIDTH), CONVERT(SUM, spilled[row][v]));
}

// One feature of a box. The last tile of a row, or of a column, overlaps the one before.
NO_INLINE void convolve_plane(const Args* given, global const operand* patch, Axes corner, int rows, int pixels) {
    RECEIVE_ARGS(given);
    const Terms terms = load_terms(args, pixels_from((Axes){.f = corner.f}, 1, WIDTH));
    global const operand* weights = args->lines + corner.f * LINE_COUNT * SLIDE_TAPS;
    for (int next_y = 0; next_y < rows; next_y += SLIDE_OUTPUTS)
        for (int next_x = 0; next_x < pixels; next_x += TILE_PIXELS) {
            const int y = max(min(next_y, rows - SLIDE_OUTPUTS), 0), x = max(min(next_x, pixels - TILE_PIXELS), 0);
            convolve_tile(args, terms, patch + y * SLIDE_STRIDE * ROW_PITCH + x, weights,
                          (Axes){corner.b, corner.f, corner.z, corner.y + y, corner.x + x}, rows - y, pixels - x);
        }
}
