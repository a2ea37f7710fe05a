// Image filters and channels-first depthwise convolution on a GPU, from tiles in local memory.
//
// A work-item computes SLIDE_OUTPUTS rows of one vector of pixels, for FEATURES features of a group, and THREADS_X of
// them lie side by side. plane_tiles.h has the input's layout. The weights are in `lines`, from pack_lines.cl.
#define PATCH_TYPE voperand
#include "plane_tiles.h"
#include "slide.h"

#define PLANE_TAPS (FILTER_HEIGHT * FILTER_WIDTH)
#define FILTER_END (LEAD + FILTER_WIDTH)
#define SLIDE_INPUT(position, v) shifted
#define SLIDE_WEIGHT(tap) (voperand)column[v * LINE_COUNT * SLIDE_TAPS + (tap) * FILTER_WIDTH]
#define SHIFTED_LANE(lane) pixels[lane * STRIDE_X + shift]

INLINE void stage_pixels(const Args* args, PACKED pixels, local voperand* to) { *to = as_operands(args, pixels); }

// The columns of the filter that start in one vector of a window, from its pixel `begin` to `end`.
INLINE void convolve_columns(local const voperand* window, global const OPERAND* weights, const int begin,
                             const int end, voperand sums[SLIDE_OUTPUTS][SLIDE_VECTORS]) {
    UNROLL for (int position = 0; position < SLIDE_SPAN; position++) {
        OPERAND pixels[(STRIDE_X + 1) * WIDTH];
        UNROLL for (int i = 0; i <= STRIDE_X; i++) STORE(window[position * PATCH_PITCH + i], pixels + i * WIDTH);
        UNROLL for (int shift = begin; shift < end; shift++) {
            const voperand shifted = (voperand)(EACH_LANE(SHIFTED_LANE));
            global const OPERAND* column = weights + shift;
            SLIDE_AT(sums, position)
        }
    }
}

WORK_GROUP stencil_gpu(PARAMETERS) {
    const Args args = ARGS;
    local voperand patches[GROUP_TILES * PATCH_LENGTH + SPARE_VECTORS];
    const Tile tile = own_tile(&args);
    const uint row = tile.own / THREADS_X * SLIDE_OUTPUTS, vector = tile.own % THREADS_X;
    local voperand* patch = patches + tile.plane * PATCH_LENGTH;
    local const voperand* window = patch + row * STRIDE_Y * PATCH_PITCH + vector * STRIDE_X;
    global const OPERAND* weights = args.lines + (uint)tile.first.f * (LINE_COUNT * SLIDE_TAPS) - LEAD;

    voperand sums[SLIDE_OUTPUTS][SLIDE_VECTORS] = {{0}};
    NO_UNROLL for (uint layer = 0; layer < GROUP_INPUTS * FILTER_DEPTH; layer++, weights += PLANE_TAPS) {
        stage_tile(&args, tile, layer, patch);
        if (LEAD > 0) convolve_columns(window, weights, LEAD, FILTER_END < WIDTH ? FILTER_END : WIDTH, sums);
        NO_UNROLL for (int i = LEAD > 0; i < FILTER_END / WIDTH; i++)
            convolve_columns(window + i, weights + i * WIDTH, 0, WIDTH, sums);
        if (LEAD == 0 || FILTER_END > WIDTH)
            convolve_columns(window + FILTER_END / WIDTH, weights + FILTER_END / WIDTH * WIDTH, 0, FILTER_END % WIDTH,
                             sums);
    }

#define RUN_START(f, y) within_tile(tile, f, row + (y), vector * WIDTH)
    bool needs_redoing = false;
    UNROLL for (int f = 0; f < FEATURES; f++) {
        const Terms terms = feature_terms(&args, tile, f);
        UNROLL for (int y = 0; y < SLIDE_OUTPUTS; y++) write_pixels(&args, terms, RUN_START(f, y), sums[y][f]);
        needs_redoing |= !can_finish_operands(terms);
    }
    NO_UNROLL for (int i = 0; needs_redoing && i < FEATURES * SLIDE_OUTPUTS; i++)
        write_by_definition(&args, RUN_START(i / SLIDE_OUTPUTS, i % SLIDE_OUTPUTS));
}
