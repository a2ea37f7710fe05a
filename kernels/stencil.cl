// Filters over planes with few channels to a group. A job stages a box's input, as planes.h lays it out, and
// filters it for each of the group's features. A single plane with zeros around it may be read IN_PLACE instead.
#include "planes.h"

#if IN_PLACE
// Where the box's part of a row starts. Loads run on into the neighbouring rows, whose pixels are then dropped, so a
// row at either end of the whole input is copied to `spare`.
INLINE global const pixel* row_start(const Args* args, Axes first, long length, global pixel* spare) {
    const Tensor input = args->input;
    if ((ulong)first.y >= input.size.y) return (global const pixel*)args->zeros;
    const long start = position(input, first);
    global const pixel* row = (global const pixel*)input.data + start;
    if (start >= 0 && start + length <= input.end) return row;
    NO_UNROLL for (long i = max(-first.x, 0L); i < min(length, input.size.x - first.x); i++) spare[i] = row[i];
    return spare;
}

INLINE voperand load_inside(const Args* args, global const pixel* row, long first_x, long x) {
    const voperand pixels =
        STRIDE_X == 1 ? LOAD_PIXEL(row + x) : EVERY_OTHER(LOAD_PIXEL(row + x), LOAD_PIXEL(row + x + WIDTH - 1));
    const VECTOR(LANE_INDEX) places = LANE_NUMBERS(LANE_INDEX) * STRIDE_X + (LANE_INDEX)(first_x + x);
    return where(places < (LANE_INDEX)args->input.size.x, pixels, (voperand)0);
}

NO_INLINE void convolve_in_place(const Args* given, long channel, Axes corner, int rows, int pixels) {
    RECEIVE_ARGS(given);
    const Terms terms = load_terms(args, pixels_from((Axes){.f = corner.f}, 1, WIDTH));
    const long first_x = corner.x * STRIDE_X - args->padding.x;
    const long length = max(pixels, TILE_PIXELS) * STRIDE_X + (LINE_COUNT - 1) * args->dilation.x;
    FOR_EACH_TILE(y, SLIDE_OUTPUTS, rows) {
        global const pixel* starts[SLIDE_SPAN];
        for (int i = 0; i < SLIDE_SPAN; i++) {
            const Axes first = {corner.b, channel, 0, (corner.y + y) * SLIDE_STRIDE - args->padding.y + i, first_x};
            starts[i] = row_start(args, first, length, (global pixel*)(OWN(args, patch) + i * ROW_PITCH));
        }
        FOR_EACH_TILE(x, TILE_PIXELS, pixels) {
            global const operand* weights = args->lines + corner.f * LINE_COUNT * SLIDE_TAPS;
            Sums sums = {{0}};
            UNROLL_LINES for (long i = 0; i < LINE_COUNT; i++, weights += SLIDE_TAPS) {
#define SLIDE_INPUT(position, v) \
    load_inside(args, starts[position], first_x, (x + (v) * WIDTH) * STRIDE_X + i * args->dilation.x)
                SLIDE(sums)
            }
            write_tile(args, terms, sums, (Axes){corner.b, corner.f, 0, corner.y + y, corner.x + x}, rows - y,
                       pixels - x);
        }
    }
}
#endif

WORKER stencil(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(job, &args) {
        Box box = box_at(&args, job);
        const long group = box.corner.f;
        if (!IN_PLACE) stage_planes(&args, box.corner, box.rows, box.pixels, OWN(&args, patch));
        box.corner.f *= args.group_outputs;
        for (long f = 0; f < args.group_outputs; f += PLANE_FEATURES, box.corner.f += PLANE_FEATURES)
#if IN_PLACE
            convolve_in_place(&args, group, box.corner, box.rows, box.pixels);
#else
            convolve_plane(&args, OWN(&args, patch), box.corner, box.rows, box.pixels);
#endif
    }
}
