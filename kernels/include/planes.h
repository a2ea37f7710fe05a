// Filtering planes with pixels across the lanes of a vector. selector_plugins.support.planes plans it.
//
// A job is a box of one output plane for one group. Its input is staged as [channel][z][y][phase of the x stride][x].
// Each column of the filter slides along y over SLIDE_OUTPUTS rows of SLIDE_VECTORS vectors at a time.
#include "jobs.h"
#include "rows.h"
#include "slide.h"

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

typedef voperand Sums[SLIDE_OUTPUTS][SLIDE_VECTORS];

// `rows` and `pixels` are what is left of the box.
INLINE void write_tile(const Args* args, Terms terms, Sums sums, Axes first, int rows, int pixels) {
#define TILE_RUN(row, v, count) \
    pixels_from((Axes){first.b, first.f, first.z, first.y + (row), first.x + (v) * WIDTH}, 1, count)
    if (rows >= SLIDE_OUTPUTS && pixels >= TILE_PIXELS && can_finish_operands(terms)) {
        UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++) UNROLL for (int v = 0; v < SLIDE_VECTORS; v++)
            finish_operands(args, terms, TILE_RUN(row, v, WIDTH), sums[row][v]);
        return;
    }
    Sums spilled;
    UNROLL for (int row = 0; row < SLIDE_OUTPUTS; row++)
        UNROLL for (int v = 0; v < SLIDE_VECTORS; v++) spilled[row][v] = sums[row][v];
    NO_UNROLL for (int row = 0; row < min(rows, SLIDE_OUTPUTS); row++)
        NO_UNROLL for (int v = 0; v < SLIDE_VECTORS && v * WIDTH < pixels; v++)
            finish(args, terms, TILE_RUN(row, v, pixels - v * WIDTH), CONVERT(SUM, spilled[row][v]));
}

#define FOR_EACH_TILE(start, size, whole) \
    for (int next = 0, start = 0; next < (whole); next += (size), start = overlapping_start(next, whole, size))

#if IN_PLACE
#include "plane_in_place.h"
#else
typedef global const operand* TileRows;

INLINE void find_rows(const Args* args, global operand* patch, Axes corner, int y, int pixels, TileRows* rows) {
    *rows = patch + y * SLIDE_STRIDE * ROW_PITCH;
}

INLINE bool is_inner_tile(const Args* args, const TileRows* rows, long x) { return true; }

// What a line of the filter meets in one of the tile's rows, for a vector of outputs.
INLINE voperand load_line(const Args* args, const TileRows* rows, int row, long line, long output_x,
                          const bool is_inner) {
    return LOAD(*rows + output_x + args->line_offsets[line] + row * ROW_PITCH);
}
#endif

INLINE void add_lines(const Args* args, const TileRows* rows, long feature, long x, const bool is_inner, Sums* sums) {
#define SLIDE_INPUT(position, v) load_line(args, rows, position, i, x + (v) * WIDTH, is_inner)
    UNROLL_LINES for (long i = 0; i < LINE_COUNT; i++) UNROLL for (int f = 0; f < PLANE_FEATURES; f++) {
        global const operand* weights = args->lines + ((feature + f) * LINE_COUNT + i) * SLIDE_TAPS;
        SLIDE(sums[f])
    }
}

// PLANE_FEATURES features of a box, which share what they load.
NO_INLINE void convolve_plane(const Args* given, global operand* patch, Axes corner, int rows, int pixels) {
    RECEIVE_ARGS(given);
    Terms terms[PLANE_FEATURES];
    UNROLL for (int f = 0; f < PLANE_FEATURES; f++)
        terms[f] = load_terms(args, pixels_from((Axes){.f = corner.f + f}, 1, WIDTH));
    FOR_EACH_TILE(y, SLIDE_OUTPUTS, rows) {
        TileRows tile_rows;
        find_rows(args, patch, corner, y, pixels, &tile_rows);
        FOR_EACH_TILE(x, TILE_PIXELS, pixels) {
            Sums sums[PLANE_FEATURES] = {{{0}}};
            if (is_inner_tile(args, &tile_rows, x)) add_lines(args, &tile_rows, corner.f, x, true, sums);
            else add_lines(args, &tile_rows, corner.f, x, false, sums);
            UNROLL for (int f = 0; f < PLANE_FEATURES; f++) {
                const Axes first = {corner.b, corner.f + f, corner.z, corner.y + y, corner.x + x};
                write_tile(args, terms[f], sums[f], first, rows - y, pixels - x);
            }
        }
    }
}
