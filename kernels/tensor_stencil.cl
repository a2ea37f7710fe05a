// Image filters and channels-first depthwise convolution on NVIDIA's tensor cores. plane_tiles.h has the patch.
//
// Along x, a line of the filter is a band matrix that takes a stretch of pixels to a run of 16 outputs. A warp computes
// ROW_TILES x 16 rows of RUNS runs: for each line, it multiplies its rows of the patch with that matrix, in BAND_STEPS
// steps of 16 pixels. `bands` is [feature][line][BAND_PAIRS] pairs of neighbouring taps, with zeros around the filter.
// Pixels and taps are halves, which also hold 8-bit integers exactly; or they have two PARTS, as split.h describes.
#define PATCH_TYPE uint2
#include "plane_tiles.h"
#include "split.h"

#define STRETCHES ((RUNS - 1) * STRIDE_X + BAND_STEPS)  // of 16 pixels, in a row of the patch

typedef float Sums[FEATURES][ROW_TILES][RUNS][8];

INLINE void stage_pixels(const Args* args, PACKED pixels, local uint2* to) {
#if PARTS == 2
    const float4 values = as_operands(args, pixels);
    const uint4 parts = (uint4)(split_pair(values.s0, values.s1), split_pair(values.s2, values.s3));
    to[0] = parts.even, to[PATCH_LENGTH] = parts.odd;
#elif STORES_HALVES
    *to = pixels;
#else
    // Under the bits of 1024, a byte is that much more as a half.
    const uint raise = HAS_TYPE(args->input, I8) ? 128 : 0, bytes = pixels ^ raise * 0x01010101;
    const uint zeros = (0x6400 + raise + input_zero_point(args)) * 0x10001;
    *to = (uint2)(subtract_halves(pick_bytes(bytes, 0x64, 0x4140), zeros),
                  subtract_halves(pick_bytes(bytes, 0x64, 0x4342), zeros));
#endif
}

// A run is two tiles of columns, in the order that gives a work-item four neighbouring outputs.
INLINE uint2 load_columns(global const uint* band, int step, int tile) {
    const int output = LANE / 8 * 4 + tile * 2 + LANE / 4 % 2, pixel = 16 * step + LANE % 4 * 2;
    global const uint* first = band + (pixel + (15 - output) * STRIDE_X) * PARTS;
    return (uint2)(first[0], first[8 * PARTS]);
}

INLINE void add_line(Sums sums, local const uint2* rows, global const uint* band) {
    uint4 stretches[ROW_TILES][STRETCHES][PARTS];
    UNROLL for (int m = 0; m < ROW_TILES; m++) UNROLL for (int i = 0; i < STRETCHES; i++)
        UNROLL for (int part = 0; part < PARTS; part++)
            stretches[m][i][part] = load_matrices(rows + part * PATCH_LENGTH + m * 16 * STRIDE_Y * PATCH_PITCH + 4 * i);
    UNROLL for (int f = 0; f < FEATURES; f++) UNROLL for (int tile = 0; tile < 2; tile++) {
        uint2 columns[BAND_STEPS][PARTS];
        UNROLL for (int step = 0; step < BAND_STEPS; step++) UNROLL for (int part = 0; part < PARTS; part++)
            columns[step][part] = load_columns(band + f * LINES * BAND_PAIRS * PARTS + part, step, tile);
        UNROLL for (int m = 0; m < ROW_TILES; m++) UNROLL for (int run = 0; run < RUNS; run++) {
            // Tensor cores round towards zero, which in a long sum of float32 would outgrow the other errors.
            float *total = sums[f][m][run] + 4 * tile, partial[4];
            UNROLL for (int i = 0; i < 4; i++) partial[i] = PARTS == 2 ? 0 : total[i];
            UNROLL for (int step = 0; step < BAND_STEPS; step++) {
                const uint4* pixels = stretches[m][run * STRIDE_X + step];
                if (PARTS == 2) multiply_matrices(partial, pixels[0], columns[step][PARTS - 1]);
                if (PARTS == 2) multiply_matrices(partial, pixels[PARTS - 1], columns[step][0]);
                multiply_matrices(partial, pixels[0], columns[step][0]);
            }
            UNROLL for (int i = 0; i < 4; i++) total[i] = PARTS == 2 ? total[i] + partial[i] : partial[i];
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
            const bool is_right =
                INTEGER_SUMS ? can_finish_operands(terms) : fabs(own[0] + own[1] + own[4] + own[5]) < INFINITY;
            runs_to_redo |= (uint)!is_right << (f * 2 * ROW_TILES + row) * RUNS + run;
        }
    }
    NO_UNROLL for (int i = 0; runs_to_redo; i++, runs_to_redo >>= 1)
        if (runs_to_redo & 1)
            write_by_definition(args, RUN_START(i / RUNS / (2 * ROW_TILES), i / RUNS % (2 * ROW_TILES), i % RUNS));
}

WARP_KERNEL tensor_stencil(PARAMETERS) {
    const Args args = ARGS;
    local uint2 patches[GROUP_TILES][PARTS * PATCH_LENGTH] __attribute__((aligned(16)));
    const Tile tile = own_tile(&args);
    const int first_row = tile.own / 32 * ROW_TILES * 16;
    global const uint* band = args.bands + (uint)tile.first.f * (LINES * BAND_PAIRS * PARTS);
    local const uint2* rows = patches[tile.plane] + (first_row + LANE % 16) * STRIDE_Y * PATCH_PITCH + LANE / 16 * 2;
    Sums sums = {{{{0}}}};
    NO_UNROLL for (uint layer = 0; layer < GROUP_INPUTS * FILTER_DEPTH; layer++) {
        stage_tile(&args, tile, layer, patches[tile.plane]);
        UNROLL_LINES for (int line = 0; line < FILTER_HEIGHT; line++, band += BAND_PAIRS * PARTS)
            add_line(sums, rows + line * DILATION_Y * PATCH_PITCH, band);
    }
    write_sums(&args, tile, first_row, sums);
}
