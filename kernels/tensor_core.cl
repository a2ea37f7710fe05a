// Convolution as a matrix product on NVIDIA's tensor cores. local_patch.h and bundles.h have the layouts.
//
// A warp computes ROW_TILES x 16 pixels by COLUMN_TILES x 8 features. A work-group has WARP_ROWS x WARP_COLUMNS of
// those, and four more that feed them, as feeding.h describes. A step multiplies two entries, and a batch is
// BATCH_STEPS steps.
//
// float32 has two PARTS, as split.h describes. An integer input is multiplied as it is stored, and `corrections`
// makes up for its zero point. Weights that their zero points take out of 8 bits are sums, with a pass for each term.
#if SPREADS_FEATURES
#define ROWS (8 * ROW_TILES)
#define ROW_OFFSET(row) ((row) / 4 * 8 + (row) % 4)
#define RUN_STEP 16
#else
#define ROWS (2 * ROW_TILES)
#define ROW_OFFSET(row) (8 * (row))
#define RUN_STEP (4 * WIDTH)
#endif
#define RUNS (8 * COLUMN_TILES / RUN_STEP)
#include "feeding.h"

#define MULTIPLYING_WARPS (WARP_ROWS * WARP_COLUMNS)

typedef accum Sums[ROW_TILES][4 * COLUMN_TILES];
#define FOR_EACH_SUM(m, i) \
    UNROLL for (int m = 0; m < ROW_TILES; m++) UNROLL for (int i = 0; i < 4 * COLUMN_TILES; i++)

// A warp's place in its work-group, and how many slabs and batches it has used so far.
typedef struct {
    uint first_row, first_tile;
    int windows[ROW_TILES];
    uint slabs, batches;
} Warp;

INLINE void add_products(Sums sums, const uint4 rows[ROW_TILES], local const uint4* weights) {
#if WARP_GROUPS
    UNROLL for (int m = 0; m < ROW_TILES; m++) multiply_in_group(sums[m], rows[m], weights);
#else
    UNROLL for (int n = 0; n < COLUMN_TILES; n += 2) {
        const uint4 columns = load_matrices(weights + n * 16 + LANE);
        UNROLL for (int m = 0; m < ROW_TILES; m++) {
            multiply_matrices(sums[m] + 4 * n, rows[m], columns.lo);
            multiply_matrices(sums[m] + 4 * n + 4, rows[m], columns.hi);
        }
    }
#endif
}

// `batch` counts within the job.
INLINE void multiply_batch(Sums sums, Warp* warp, uint batch, bool weights_stay, local Rings* rings) {
    const uint within_slab = batch % SLAB_BATCHES, patch_slot = warp->slabs % PATCH_SLOTS;
    const uint count = weights_stay ? batch : warp->batches;
    if (within_slab == 0) await_signal(&rings->of_patches[patch_slot].filled, warp->slabs / PATCH_SLOTS);
    // The upper half of a warp names the rows of each step's second entry.
    int offsets[BATCH_STEPS];
    UNROLL for (int step = 0; step < BATCH_STEPS; step++)
        offsets[step] = rings->offsets[2 * (within_slab * BATCH_STEPS + step) + LANE / 16];
    if (count == warp->batches) await_signal(&rings->of_weights[count % WEIGHT_SLOTS].filled, count / WEIGHT_SLOTS);

    local const uint4* weights = rings->weights[count % WEIGHT_SLOTS] + warp->first_tile * 16;
    UNROLL for (int step = 0; step < BATCH_STEPS; step++, weights += PARTS * PART_PIECES) {
        uint4 rows[PARTS][ROW_TILES];
        await_products(BATCH_STEPS - 1);  // which frees this step's registers
        UNROLL for (int part = 0; part < PARTS; part++) UNROLL for (int m = 0; m < ROW_TILES; m++)
            rows[part][m] = load_matrices((local const char*)(rings->patches[patch_slot] + part) +
                                          (warp->windows[m] + offsets[step]));
        open_products();
        if (PARTS > 1) add_products(sums, rows[0], weights + PART_PIECES), add_products(sums, rows[PARTS - 1], weights);
        add_products(sums, rows[0], weights);
        commit_products();
    }

    // This batch's products may still be running, but not those of the one before.
    if (!weights_stay && count > 0) signal_as_warp(&rings->of_weights[(count - 1) % WEIGHT_SLOTS].emptied);
    if (within_slab == SLAB_BATCHES - 1) signal_as_warp(&rings->of_patches[patch_slot].emptied), warp->slabs++;
    warp->batches++;
}

// Tensor cores round towards zero, which in a long sum of float32 would outgrow the other errors. So that is made in
// stretches of SUMMED_BATCHES.
INLINE void multiply_job(const Args* args, Sums totals, Warp* warp, local Rings* rings) {
    const uint batches = job_slabs(args) * SLAB_BATCHES;
    const bool stay = weights_stay(args);
    uint batch = 0;
    NO_UNROLL do {
        Sums sums;
        FOR_EACH_SUM(m, i) sums[m][i] = pinned(0);
        const uint end = SUMMED_BATCHES ? min(batch + SUMMED_BATCHES, batches) : batches;
        NO_UNROLL do multiply_batch(sums, warp, batch, stay, rings);
        while (++batch < end);
        await_products(0);
        FOR_EACH_SUM(m, i) totals[m][i] = SUMMED_BATCHES ? totals[m][i] + pinned(sums[m][i]) : pinned(sums[m][i]);
    } while (SUMMED_BATCHES && batch < batches);
}

// Of two work-items that differ in this bit of their lane, one gets both `low` sums and the other both `high`.
INLINE void trade(accum* low, accum* high, uint bit) {
    const bool is_high = LANE & bit;
    const accum received = JOIN(as_, SUM)(from_lane(as_int(is_high ? *low : *high), LANE ^ bit));
    *low = is_high ? received : *low, *high = is_high ? *high : received;
}

// The weights are in the order that makes a work-item's columns of neighbouring tiles a run of features.
INLINE void write_sums(const Args* args, Job job, const Warp* warp, Sums sums) {
#if SPREADS_FEATURES
    // Features that must be stored one by one are traded for rows, until 16 neighbouring work-items write to one pixel.
    FOR_EACH_SUM(m, i) if (!(i & 1)) trade(sums[m] + i, sums[m] + i + 1, 4);
    FOR_EACH_SUM(m, i) if (!(i & 4)) trade(sums[m] + i, sums[m] + i + 4, 8);
    const uint first_row = LANE / 16 * 4, first_column = LANE % 4 * 4 + LANE / 4 % 4;
#define RUN_LANE(i) sums[row / 8][8 * run + row / 2 % 2 * 4 + row / 4 % 2 * 2 + row % 2]
#else
    const uint first_row = LANE / 4, first_column = LANE % 4 * WIDTH;
#define RUN_LANE(i) sums[row / 2][(run * WIDTH / 2 + i / 2) * 4 + row % 2 * 2 + i % 2]
#endif
    const uint within_block = warp->first_tile * 8 + first_column;
    Share share = {warp->first_row + first_row, job.block * BLOCK_FEATURES + within_block};
    UNROLL for (int run = 0; run < RUNS; run++) UNROLL for (int row = 0; row < ROWS; row++) {
        share.sums[row][run] = (vaccum)(EACH_LANE(RUN_LANE));
#if HAS_ZERO_POINTS
        global const int* corrections = args->corrections + job.panel * BLOCK_FEATURES + within_block + run * RUN_STEP;
        share.sums[row][run] -= input_zero_point(args) * *(global const vint*)corrections;
#endif
    }
    write_share(args, job, &share);
}

INLINE void multiply(const Args* args, uint index, local Rings* rings) {
    Warp warp = {index % WARP_ROWS * ROW_TILES * 16, WARP_COLUMNS > 1 ? index / WARP_ROWS * COLUMN_TILES : 0};
    UNROLL for (int m = 0; m < ROW_TILES; m++) warp.windows[m] = args->windows[warp.first_row + m * 16 + LANE % 16];
    FOR_EACH_JOB(rank, args) {
        Sums sums = {{0}};
        multiply_job(args, sums, &warp, rings);
        write_sums(args, job_at(args, rank), &warp, sums);
    }
}

WARP_KERNEL tensor_core(PARAMETERS) {
    const Args args = ARGS;
    local Rings rings __attribute__((aligned(128)));
    plan_registers(REGISTERS);
    const uint own = get_local_id(0);
    const uint warp = from_lane(own / 32, 0);  // which tells the compiler that a warp agrees on it
    if (own < WEIGHT_SLOTS) {
        prepare_signal(&rings.of_weights[own].filled, COPYING_SIGNALS);
        prepare_signal(&rings.of_weights[own].emptied, MULTIPLYING_WARPS);
    }
    if (own < PATCH_SLOTS) {
        prepare_signal(&rings.of_patches[own].filled, PATCH_SIGNALS);
        prepare_signal(&rings.of_patches[own].emptied, MULTIPLYING_WARPS);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (warp >= MULTIPLYING_WARPS) {
        give_up_registers(FEEDING_REGISTERS);
        const long panel_pieces = (uint)args.slabs * (MOST_PASSES * SLAB_BATCHES * BATCH_PIECES);
        global const uint4* panel = args.panels + job_at(&args, get_group_id(0)).panel * panel_pieces;
        if (warp == MULTIPLYING_WARPS + PATCH_WARPS) feed_weights(&args, panel, &rings);
        else feed_patches(&args, warp - MULTIPLYING_WARPS, &rings);
    } else {
        take_registers(MULTIPLYING_REGISTERS);
        multiply(&args, warp, &rings);
    }
}
