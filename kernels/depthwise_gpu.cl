// Depthwise and narrowly grouped convolution on a GPU, read in place through the cache.
//
// A work-item computes WIDTH features of ROWS x SLIDE_OUTPUTS pixels. Each row of the input is loaded once, and the
// filter's rows slide along it. The features either share a group, and so its input, or (LANES_ARE_GROUPS) have a
// group each. The weights are in `lines`, as pack_lines.cl leaves them.
#include "ranks.h"
#include "slide.h"
#include "stored.h"

#define ROW_SPAN ((ROWS - 1) * STRIDE_Y + (FILTER_HEIGHT - 1) * DILATION_Y + 1)
#define SLIDE_INPUT(position, v) pixels[position]
#define SLIDE_WEIGHT(tap) weights[filter_row * FILTER_WIDTH + piece + (tap)]

INLINE void convolve_plane(const Args* args, Tensor plane, bool is_inside, Axes first, global const voperand* weights,
                           voperand sums[ROWS][SLIDE_OUTPUTS][1]) {
    const int top = (int)first.y * STRIDE_Y - (int)args->padding.y;
    const int left = (int)first.x * SLIDE_STRIDE - (int)args->padding.x;
    // A filter too large to unroll has one row of outputs.
    UNROLL_ROWS for (int step = 0; step < (ROWS > 1 ? ROW_SPAN : FILTER_HEIGHT); step++)
        NO_UNROLL for (int piece = 0; piece < FILTER_WIDTH; piece += SLIDE_TAPS) {
            const int r = ROWS > 1 ? step : step * DILATION_Y;
            PACKED stored[SLIDE_SPAN];
            load_pixels(args, plane, is_inside, top + r, left + piece * DILATION_X, SLIDE_SPAN,
                        LANES_ARE_GROUPS ? WIDTH : 1, stored);
            voperand pixels[SLIDE_SPAN];
            UNROLL for (int i = 0; i < SLIDE_SPAN; i++) pixels[i] = as_operands(args, stored[i]);
            UNROLL for (int output_row = 0; output_row < ROWS; output_row++) {
                const int rise = r - output_row * STRIDE_Y, filter_row = ROWS > 1 ? rise / DILATION_Y : step;
                if (ROWS > 1 && (rise < 0 || rise % DILATION_Y || filter_row >= FILTER_HEIGHT)) continue;
                SLIDE(sums[output_row])
            }
        }
}

WORK_GROUP depthwise_gpu(PARAMETERS) {
    const Args args = ARGS;
    Axes first = place_at(&args, get_global_id(0), args.output.unit_axis == AXIS_F);
    if (first.b >= args.places.b) return;
    global const voperand* weights = (global const voperand*)args.lines + (uint)first.f * (LINE_COUNT * SLIDE_TAPS);
    first.f = (uint)first.f * WIDTH, first.y = (uint)first.y * ROWS, first.x = (uint)first.x * SLIDE_OUTPUTS;
    const Terms terms = load_terms(&args, features_from(first, WIDTH));

    voperand sums[ROWS][SLIDE_OUTPUTS][1] = {{{0}}};
    NO_UNROLL for (int channel = 0; channel < GROUP_INPUTS; channel++)
        NO_UNROLL for (int tap = 0; tap < FILTER_DEPTH; tap++, weights += FILTER_HEIGHT * FILTER_WIDTH) {
            const int z =
                source_of(first.z * args.stride.z - args.padding.z + tap * args.dilation.z, args.input.size.z);
            const Axes corner = {first.b, (uint)first.f / GROUP_OUTPUTS * GROUP_INPUTS + channel, z};
            Tensor plane = moved_by(args.input, short_position(args.input, corner));
            plane.pitch.x = PIXEL_PITCH;
            convolve_plane(&args, plane, (uint)z < (uint)plane.size.z, first, weights, sums);
        }

    const int height = args.output.size.y - first.y, width = args.output.size.x - first.x;
    const bool can_stay_operands = can_finish_operands(terms);
    UNROLL for (int y = 0; y < ROWS; y++) UNROLL for (int x = 0; x < SLIDE_OUTPUTS; x++) {
        const Axes at = {first.b, first.f, first.z, (int)first.y + y, (int)first.x + x};
        const Args placed = placed_at(&args, at);
        const Run run = features_from((Axes){.f = at.f}, WIDTH);
        if (y >= height || x >= width) continue;
        if (can_stay_operands) finish_operands(&placed, terms, run, sums[y][x][0]);
        else finish(&placed, terms, run, CONVERT(SUM, sums[y][x][0]));
    }
}
