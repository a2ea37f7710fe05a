// Image filters and channels-first depthwise convolution on NVIDIA's tensor cores. plane_tiles.h has the input's layout.
//
// Along x, a line of the filter is a band matrix that takes a stretch of pixels to a run of 16 outputs. A warp computes
// ROW_TILES x 16 rows of RUNS runs: for each line, it multiplies its rows of the patch with that matrix, in BAND_STEPS
// steps of 16 pixels. `bands` is [feature][line][BAND_PAIRS] pairs of neighbouring taps, with zeros around the filter.
// Pixels and taps are halves, which also hold 8-bit integers exactly; or they have two PARTS, as split.h describes.
#if PARTS == 2
#define STAGED uint4  // the high parts of four pixels, and their low parts
#else
#define STAGED uint2
#endif
#include "plain_sum.h"
#include "plane_tiles.h"
#include "split.h"

#define STRETCHES ((RUNS - 1) * STRIDE_X + BAND_STEPS)  // of 16 pixels, in a row of the patch

typedef float Sums[FEATURES][ROW_TILES][RUNS][8];

INLINE STAGED staged(vaccum pixels) {
    const float4 values = convert_float4(pixels);
#if PARTS == 2
    return (uint4)(split_pair(values.s0, values.s1), split_pair(values.s2, values.s3)).s0213;
#else
    return (uint2)(pack_halves(values.s0, values.s1), pack_halves(values.s2, values.s3));
#endif
}

// 16 pixels of 16 rows, in the order of `multiply_matrices`.
INLINE void load_stretch(local const STAGED* first, uint4 parts[PARTS]) {
#if PARTS == 2
    // Of the 16, each work-item takes four neighbours. The bands are read in the same order.
    local const uint4* own = first + LANE / 4 * PATCH_PITCH * STRIDE_Y + LANE % 4;
    const uint4 upper = own[0], lower = own[8 * PATCH_PITCH * STRIDE_Y];
    parts[0] = (uint4)(upper.s0, lower.s0, upper.s1, lower.s1);
    parts[1] = (uint4)(upper.s2, lower.s2, upper.s3, lower.s3);
#else
    parts[0] = load_matrices(first + LANE % 16 * PATCH_PITCH * STRIDE_Y + LANE / 16 * 2);
#endif
}

// A run is two tiles of columns, in the order that gives a work-item four neighbouring outputs.
INLINE uint2 load_columns(global const uint* band, int step, int tile) {
    const int output = LANE / 8 * 4 + tile * 2 + LANE / 4 % 2, pixel = 16 * step + LANE % 4 * 2 * PARTS;
    global const uint* first = band + (pixel + (15 - output) * STRIDE_X) * PARTS;
    return (uint2)(first[0], first[PARTS == 2 ? 4 : 8]);
}

INLINE void add_line(Sums sums, local const STAGED* rows, global const uint* band) {
    uint4 stretches[ROW_TILES][STRETCHES][PARTS];
    UNROLL for (int m = 0; m < ROW_TILES; m++) UNROLL for (int i = 0; i < STRETCHES; i++)
        load_stretch(rows + m * 16 * STRIDE_Y * PATCH_PITCH + 4 * i, stretches[m][i]);
    UNROLL for (int f = 0; f < FEATURES; f++) UNROLL for (int tile = 0; tile < 2; tile++) {
        uint2 columns[BAND_STEPS][PARTS];
        UNROLL for (int step = 0; step < BAND_STEPS; step++) UNROLL for (int part = 0; part < PARTS; part++)
            columns[step][part] = load_columns(band + f * LINES * BAND_PAIRS * PARTS + part, step, tile);
        UNROLL for (int m = 0; m < ROW_TILES; m++) UNROLL for (int run = 0; run < RUNS; run++) {
            // Tensor cores round towards zero, which in a long sum of float32 would outgrow the other errors.
            float of_line[4] = {0}, *total = sums[f][m][run] + 4 * tile, *to = PARTS == 2 ? of_line : total;
            UNROLL for (int step = 0; step < BAND_STEPS; step++) {
                const uint4* pixels = stretches[m][run * STRIDE_X + step];
                if (PARTS == 2) multiply_matrices(to, pixels[0], columns[step][PARTS - 1]);
                if (PARTS == 2) multiply_matrices(to, pixels[PARTS - 1], columns[step][0]);
                multiply_matrices(to, pixels[0], columns[step][0]);
            }
            if (PARTS == 2) UNROLL for (int i = 0; i < 4; i++) total[i] += of_line[i];
        }
    }
}

// An infinity may have met a band's zero, so sums that are not finite are made again, by the definition.
INLINE void write_sums(const Args* args, Tile tile, int first_row, Sums sums) {
#define RUN_START(f, row, run) within_tile(tile, f, first_row + LANE / 4 + (row) * 8, (run) * 16 + LANE % 4 * 4)
    uint runs_to_redo = 0;
    UNROLL for (int f = 0; f < FEATURES; f++) {
        const Terms terms = feature_terms(args, tile, f);
        UNROLL for (int row = 0; row < 2 * ROW_TILES; row++) UNROLL for (int run = 0; run < RUNS; run++) {
            const float* own = sums[f][row / 2][run] + row % 2 * 2;
            write_pixels(args, terms, RUN_START(f, row, run), (float4)(own[0], own[1], own[4], own[5]));
            const bool is_doubtful = !INTEGER_SUMS && !(fabs(own[0] + own[1] + own[4] + own[5]) < INFINITY);
            runs_to_redo |= (uint)is_doubtful << (f * 2 * ROW_TILES + row) * RUNS + run;
        }
    }
    NO_UNROLL for (int i = 0; runs_to_redo; i++, runs_to_redo >>= 1)
        NO_UNROLL for (int lane = 0; lane < WIDTH && (runs_to_redo & 1); lane++) {
            Axes at = RUN_START(i / RUNS / (2 * ROW_TILES), i / RUNS % (2 * ROW_TILES), i % RUNS);
            at.x += lane;
            if (is_inside(at, args->output.size)) write_output(args, element_at(at), plain_sum(args, at));
        }
}

WARP_KERNEL tensor_stencil(PARAMETERS) {
    const Args args = ARGS;
    local STAGED patches[PLANES][PATCH_LENGTH] __attribute__((aligned(16)));
    const Tile tile = own_tile(&args);
    const int first_row = tile.own / 32 * ROW_TILES * 16;
    global const uint* band = args.bands + (uint)tile.first.f * (LINES * BAND_PAIRS * PARTS);
    Sums sums = {{{{0}}}};
    NO_UNROLL for (uint layer = 0; layer < GROUP_INPUTS * FILTER_DEPTH; layer++) {
        stage_tile(&args, tile, layer, patches[tile.plane]);
        UNROLL_LINES for (int line = 0; line < FILTER_HEIGHT; line++, band += BAND_PAIRS * PARTS)
            add_line(sums, patches[tile.plane] + (first_row * STRIDE_Y + line * DILATION_Y) * PATCH_PITCH, band);
    }
    write_sums(&args, tile, first_row, sums);
}
