// Image filters and channels-first depthwise convolution on a GPU, from tiles in local memory.
//
// A work-item computes SLIDE_OUTPUTS rows of one vector of pixels, for FEATURES features of a group. THREADS_X x
// THREADS_Y of them share a tile of one plane, and a work-group has PLANES tiles, each [PATCH_ROWS][PATCH_VECTORS]. A
// tile's rows start LEAD pixels early, at a multiple of WIDTH, so that whole vectors can be copied. The weights are in
// `lines`, as pack_lines.cl leaves them.
#include "placing.h"
#include "slide.h"
#include "ranks.h"

#define FEATURES SLIDE_VECTORS
#define TILE_THREADS (THREADS_X * THREADS_Y)
#define PLANE_TAPS (FILTER_HEIGHT * FILTER_WIDTH)
#define FILTER_END (LEAD + FILTER_WIDTH)
#define SLIDE_INPUT(position, v) shifted
#define SLIDE_WEIGHT(tap) (voperand)column[v * LINE_COUNT * SLIDE_TAPS + (tap) * FILTER_WIDTH]
#define SHIFTED_LANE(lane) pixels[lane * STRIDE_X + shift]

// `corner` may lie in the padding.
INLINE void stage_tile(const Args* args, Axes corner, uint own, local voperand* patch) {
    const Axes size = args->input.size;
    const int z = source_of(corner.z, size.z);
    Args moved = *args;
    moved.input = moved_by(args->input, short_position(args->input, (Axes){corner.b, corner.f, z}));
    UNROLL for (uint done = 0; done < PATCH_ROWS * PATCH_VECTORS; done += TILE_THREADS) {
        const uint i = min(done + own, PATCH_ROWS * PATCH_VECTORS - 1u);
        const int y = source_of((int)corner.y + (int)(i / PATCH_VECTORS), size.y);
        const int x = (int)corner.x + i % PATCH_VECTORS * WIDTH;
        const bool has_row = corner.b < size.b & (uint)z < (uint)size.z & (uint)y < (uint)size.y;
        Args row = moved;
        row.input = moved_by(moved.input, y * (int)args->input.pitch.y);
        accum lanes[WIDTH] = {0};
        if (HAS_WHOLE_VECTORS) {
            if (has_row & (uint)x < (uint)size.x) STORE(read_input(&row, pixels_from((Axes){.x = x}, 1, WIDTH)), lanes);
        } else {
            UNROLL for (int lane = 0; lane < WIDTH; lane++) {
                const int source = source_of(x + lane, size.x);
                if (has_row & (uint)source < (uint)size.x)
                    lanes[lane] = read_input(&row, element_at((Axes){.x = source})).s0;
            }
        }
        if (done + own == i) patch[i] = CONVERT(OPERAND, LOAD(lanes));
    }
}

// The columns of the filter that start in one vector of a window, from its pixel `begin` to `end`.
INLINE void convolve_columns(local const voperand* window, global const OPERAND* weights, const int begin,
                             const int end, voperand sums[SLIDE_OUTPUTS][SLIDE_VECTORS]) {
    UNROLL for (int position = 0; position < SLIDE_SPAN; position++) {
        OPERAND pixels[(STRIDE_X + 1) * WIDTH];
        UNROLL for (int i = 0; i <= STRIDE_X; i++) STORE(window[position * PATCH_VECTORS + i], pixels + i * WIDTH);
        UNROLL for (int shift = begin; shift < end; shift++) {
            const voperand shifted = (voperand)(EACH_LANE(SHIFTED_LANE));
            global const OPERAND* column = weights + shift;
            SLIDE_AT(sums, position)
        }
    }
}

WORK_GROUP stencil_gpu(PARAMETERS) {
    const Args args = ARGS;
    local voperand patches[PLANES * PATCH_ROWS * PATCH_VECTORS + 2];
    const uint own = (uint)get_local_id(0) % TILE_THREADS;
    const uint plane = PLANES > 1 ? (uint)get_local_id(0) / TILE_THREADS : 0;
    Axes first = place_at(&args, (uint)get_group_id(0) * PLANES + plane, GROUP_OUTPUTS > FEATURES);
    first.f = (uint)first.f * FEATURES;
    first.y = (uint)first.y * (THREADS_Y * SLIDE_OUTPUTS), first.x = (uint)first.x * (THREADS_X * WIDTH);
    Axes corner = {first.b, (uint)first.f / GROUP_OUTPUTS * GROUP_INPUTS, 0,
                   (int)first.y * SLIDE_STRIDE - (int)args.padding.y,
                   (int)first.x * STRIDE_X - (int)args.padding.x - LEAD};
    const uint row = own / THREADS_X * SLIDE_OUTPUTS, vector = own % THREADS_X;
    local voperand* patch = patches + plane * PATCH_ROWS * PATCH_VECTORS;
    local const voperand* window = patch + row * SLIDE_STRIDE * PATCH_VECTORS + vector * STRIDE_X;
    global const OPERAND* weights = args.lines + (uint)first.f * (LINE_COUNT * SLIDE_TAPS) - LEAD;

    voperand sums[SLIDE_OUTPUTS][SLIDE_VECTORS] = {{0}};
    NO_UNROLL for (int channel = 0; channel < GROUP_INPUTS; channel++, corner.f++)
        NO_UNROLL for (int tap = 0; tap < FILTER_DEPTH; tap++, weights += PLANE_TAPS) {
            corner.z = (int)first.z * (int)args.stride.z - (int)args.padding.z + tap * (int)args.dilation.z;
            if (channel + tap > 0) barrier(CLK_LOCAL_MEM_FENCE);
            stage_tile(&args, corner, own, patch);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (LEAD > 0) convolve_columns(window, weights, LEAD, FILTER_END < WIDTH ? FILTER_END : WIDTH, sums);
            NO_UNROLL for (int i = LEAD > 0; i < FILTER_END / WIDTH; i++)
                convolve_columns(window + i, weights + i * WIDTH, 0, WIDTH, sums);
            if (LEAD == 0 || FILTER_END > WIDTH)
                convolve_columns(window + FILTER_END / WIDTH, weights + FILTER_END / WIDTH * WIDTH, 0,
                                 FILTER_END % WIDTH, sums);
        }

    first.y = (uint)first.y + row, first.x = (uint)first.x + vector * WIDTH;
    const int height = args.output.size.y - first.y, width = args.output.size.x - first.x;
    if (first.b >= args.places.b || width <= 0) return;
    UNROLL for (int f = 0; f < FEATURES; f++) {
        const Run run = pixels_from((Axes){.f = (int)first.f + f}, 1, HAS_WHOLE_OUTPUTS ? WIDTH : width);
        const Terms terms = load_terms(&args, run);
        UNROLL for (int y = 0; y < SLIDE_OUTPUTS; y++) {
            const Axes at = {first.b, 0, first.z, (int)first.y + y, first.x};
            const Args placed = placed_at(&args, at);
            if (y < height) finish(&placed, terms, run, CONVERT(SUM, sums[y][f]));
        }
    }
}
