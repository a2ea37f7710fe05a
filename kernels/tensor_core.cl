// Convolution as a matrix product on NVIDIA's tensor cores. local_patch.h and bundles.h have the layouts.
//
// A warp computes ROW_TILES x 16 pixels by COLUMN_TILES x 8 features, and a work-group has WARP_COLUMNS of them side by
// side. Local memory holds STAGES slabs, each as [pixel][PIXEL_PIECES] pieces of 16 bytes, and the next ones arrive
// while one is multiplied. A step multiplies two entries. The weights come straight from the cache, AHEAD steps before
// their use, in the order in which tensor_core_weights.cl leaves them.
//
// float32 has two PARTS, as split.h describes. Integers are multiplied as they are stored, and `corrections` makes up
// for the input's zero point. If the weights have zero points, a pass over those comes first.
#define ROWS (2 * ROW_TILES)
#define RUNS (2 * COLUMN_TILES / WIDTH)
#define ROW_STEP 8
#define RUN_STEP (4 * WIDTH)
#include "local_patch.h"
#include "split.h"

#define STEPS (ENTRIES / 2)
#define SLAB_PIECES (SLAB_CHUNKS * PARTS)
#define STAGE_PIECES (PATCH_PIXELS * PIXEL_PIECES)
#define PIECE_CHANNELS (16 / sizeof(STORED))
#define STEP_LOADS (PARTS * COLUMN_TILES / 2)

typedef JOIN(SUM, 4) Sums[ROW_TILES][COLUMN_TILES];
#define FOR_EACH_TILE(m, n) \
    UNROLL for (int m = 0; m < ROW_TILES; m++) UNROLL for (int n = 0; n < COLUMN_TILES; n++)

INLINE int input_zero_point(const Args* args) {
#if HAS_ZERO_POINTS
    return *(global const int*)args->input_zero_point.data;
#else
    return 0;
#endif
}

// `count` channels of one pixel, where they are not adjacent or not aligned.
INLINE uint4 gather_piece(const Args* args, global const STORED* pixel, uint channel, int count) {
    uint words[4] = {0};
    UNROLL for (int i = 0; i < PIECE_CHANNELS; i++) {
        const uint value = i < count ? pixel[FEATURE_POSITION(args->input, channel + i)] : 0;
        words[i * sizeof(STORED) / 4] |= value << i * 8 * sizeof(STORED) % 32;
    }
    return (uint4)(words[0], words[1], words[2], words[3]);
}

// Neighbouring work-items take neighbouring elements of the input.
INLINE void start_slab(const Args* args, Job job, int slab, local const int* sources, local uint4* stage) {
    const bool by_pixel = args->input.unit_axis != AXIS_F;
    const uint4 padding = (input_zero_point(args) & 0xFF) * 0x01010101u;
    global const STORED* input = (global const STORED*)args->input.data;
    UNROLL_STAGING for (uint done = 0; done < PATCH_PIXELS * SLAB_PIECES; done += THREADS) {
        const uint i = done + get_local_id(0);
        if (PATCH_PIXELS * SLAB_PIECES % THREADS && i >= PATCH_PIXELS * SLAB_PIECES) break;
        const uint pixel = by_pixel ? i % PATCH_PIXELS : i / SLAB_PIECES;
        const uint piece = by_pixel ? i / PATCH_PIXELS : i % SLAB_PIECES, place = pixel * PIXEL_PIECES + piece;
        const int channel = (slab * SLAB_PIECES + piece) * PIECE_CHANNELS, left = (int)args->bundle_inputs - channel;
        const uint first = job.bundle * (uint)args->bundle_inputs + channel;
        const int source = sources[pixel];
        const bool is_padding = source == IS_PADDING | left <= 0;
        if (is_padding && (HAS_ZERO_POINTS || !COPIES_PIECES)) stage[place] = padding;
        else if (!COPIES_PIECES) stage[place] = gather_piece(args, input + source, first, left);
        else copy_async(stage, 16 * place, input + (is_padding ? 0 : source + (int)FEATURE_POSITION(args->input, first)), is_padding);
    }
}

// Each chunk of eight floats becomes a piece of high parts and a piece of low parts.
INLINE void split_slab(local uint4* stage) {
    for (uint i = get_local_id(0); i < PATCH_PIXELS * SLAB_CHUNKS; i += THREADS) {
        local uint4* chunk = stage + i % PATCH_PIXELS * PIXEL_PIECES + i / PATCH_PIXELS * 2;
        const float4 a = as_float4(chunk[0]), b = as_float4(chunk[1]);
        const uint8 parts = (uint8)(split_pair(a.s0, a.s1), split_pair(a.s2, a.s3), split_pair(b.s0, b.s1), split_pair(b.s2, b.s3));
        chunk[0] = parts.even, chunk[1] = parts.odd;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void multiply_step(Sums sums, local const uint4* stage, const int* windows, int offset, const uint4* weights) {
#define COLUMNS_OF(part) (n % 2 ? weights[(part) * COLUMN_TILES / 2 + n / 2].hi : weights[(part) * COLUMN_TILES / 2 + n / 2].lo)
    UNROLL for (int m = 0; m < ROW_TILES; m++) {
        const uint4 high = load_matrices(stage, windows[m] + offset);
#if PARTS == 1
        UNROLL for (int n = 0; n < COLUMN_TILES; n++) sums[m][n] = multiply_matrices(high, COLUMNS_OF(0), sums[m][n]);
#else
        // Tensor cores round towards zero, which in a long sum would outgrow the other errors.
        const uint4 low = load_matrices(stage, windows[m] + offset + 16);
        float4 products[COLUMN_TILES];
        UNROLL for (int n = 0; n < COLUMN_TILES; n++) products[n] = multiply_matrices(low, COLUMNS_OF(0), IS_LONG_SUM ? 0 : sums[m][n]);
        UNROLL for (int n = 0; n < COLUMN_TILES; n++) products[n] = multiply_matrices(high, COLUMNS_OF(1), products[n]);
        UNROLL for (int n = 0; n < COLUMN_TILES; n++) products[n] = multiply_matrices(high, COLUMNS_OF(0), products[n]);
        UNROLL for (int n = 0; n < COLUMN_TILES; n++) sums[m][n] = IS_LONG_SUM ? sums[m][n] + products[n] : products[n];
#endif
    }
}

INLINE void multiply_slabs(const Args* args, Job job, Sums sums, global const uint4* weights, const int* windows,
                           local const int* sources, local const int* offsets, local uint4* stages) {
    const int slabs = args->slabs;
    UNROLL for (int slab = 0; slab < (STAGES > 1 ? STAGES - 1 : 1); slab++) {
        if (slab < slabs) start_slab(args, job, slab, sources, stages + slab * STAGE_PIECES);
        commit_copies();
    }
    uint4 ahead[AHEAD][STEP_LOADS];
#define FETCH_WEIGHTS(slot) \
    UNROLL for (int i = 0; i < STEP_LOADS; i++, weights += 32) ahead[slot][i] = *weights;
    UNROLL for (int slot = 0; slot < AHEAD; slot++) FETCH_WEIGHTS(slot)

    // The upper half of a warp names the rows of each step's second entry.
    offsets += get_local_id(0) / 16 % 2;
    NO_UNROLL for (int slab = 0; slab < (STAGES > 1 ? slabs : 1); slab++) {
        local uint4* stage = stages + (uint)slab % STAGES * STAGE_PIECES;
        await_copies(STAGES > 1 ? STAGES - 2 : 0);
        barrier(CLK_LOCAL_MEM_FENCE);
        const uint next = slab + STAGES - 1;
        if (STAGES > 1 && next < slabs) start_slab(args, job, next, sources, stages + next % STAGES * STAGE_PIECES);
        commit_copies();
        if (PARTS > 1) split_slab(stage);
        NO_UNROLL for (int step = 0; step < STEPS; step += AHEAD)
            UNROLL for (int slot = 0; slot < AHEAD; slot++) {
                multiply_step(sums, stage, windows, offsets[2 * (step + slot)], ahead[slot]);
                FETCH_WEIGHTS(slot)
            }
    }
}

WARP_KERNEL tensor_core(PARAMETERS) {
    const Args args = ARGS;
    local uint4 stages[STAGES * STAGE_PIECES];
    local int sources[PATCH_PIXELS], offsets[ENTRIES];
    const Job job = own_job(&args);
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    const uint first_row = warp / WARP_COLUMNS * ROW_TILES * 16, column = job.block * WARP_COLUMNS + warp % WARP_COLUMNS;
    int windows[ROW_TILES];
    UNROLL for (int m = 0; m < ROW_TILES; m++) windows[m] = args.windows[first_row + m * 16 + lane % 16];
    locate_patch(&args, job, sources, offsets);

    const uint panel = (job.bundle * (uint)args.phase_count + job.phase) * (uint)args.blocks * WARP_COLUMNS + column;
    const uint panel_length = (uint)args.slabs * (STEPS * STEP_LOADS * 32);
    Sums sums = {{0}};
#if HAS_ZERO_POINTS
    NO_UNROLL for (int pass = *args.has_weight_zero_points; pass >= 0; pass--) {
        global const uint4* weights = args.panels + (2 * panel + pass) * (long)panel_length + lane;
        multiply_slabs(&args, job, sums, weights, windows, sources, offsets, stages);
        if (pass == 0) break;
        FOR_EACH_TILE(m, n) sums[m][n] = -sums[m][n];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
#else
    multiply_slabs(&args, job, sums, args.panels + panel * (long)panel_length + lane, windows, sources, offsets, stages);
#endif

    // The weights are in the order that makes a work-item's columns of neighbouring tiles a run of features.
    Share share = {first_row + lane / 4, column * COLUMN_TILES * 8 + lane % 4 * WIDTH};
#define RUN_LANE(i) tiles[(i) / 2][2 * (row % 2) + (i) % 2]
    UNROLL for (int run = 0; run < RUNS; run++) UNROLL for (int row = 0; row < ROWS; row++) {
        accum tiles[WIDTH / 2][4];
        UNROLL for (int i = 0; i < WIDTH / 2; i++) vstore4(sums[row / 2][run * WIDTH / 2 + i], 0, tiles[i]);
        share.sums[row][run] = (vaccum)(EACH_LANE(RUN_LANE));
#if HAS_ZERO_POINTS
        global const vint* corrections = (global const vint*)args.corrections + panel * RUNS * 4;
        share.sums[row][run] -= input_zero_point(&args) * corrections[run * 4 + lane % 4];
#endif
    }
    write_share(&args, job, &share);
}
