// Convolution as a matrix product on NVIDIA's tensor cores. local_patch.h and bundles.h have the layouts.
//
// A warp computes ROW_TILES x 16 pixels by COLUMN_TILES x 8 features, and a work-group has WARP_ROWS x WARP_COLUMNS
// warps. A step multiplies two entries, and a batch is BATCH_STEPS steps. Local memory has a ring of batches of weights,
// as tensor_core_weights.cl leaves them, and a ring of slabs, each [pixel][PIXEL_PIECES] pieces of 16 bytes. Both are
// copied AHEAD batches before their use.
//
// float32 has two PARTS, as split.h describes. An integer input is multiplied as it is stored, and `corrections`
// makes up for its zero point. Weights that their zero points take out of 8 bits are sums, with a pass for each term.
#define ROWS (2 * ROW_TILES)
#define RUNS (2 * COLUMN_TILES / WIDTH)
#define ROW_STEP 8
#define RUN_STEP (4 * WIDTH)
#include "local_patch.h"
#include "split.h"

#define SLAB_BATCHES (ENTRIES / 2 / BATCH_STEPS)
#define SLAB_PIECES (SLAB_CHUNKS * PARTS)  // of a pixel
#define PART_PIECES (WARP_COLUMNS * COLUMN_TILES * 16)  // of a step's weights
#define BATCH_PIECES (BATCH_STEPS * PARTS * PART_PIECES)
#define WARP_COLUMN (WARP_COLUMNS > 1 ? (uint)get_local_id(0) / 32 / WARP_ROWS : 0)
#define PIECE_CHANNELS (16 / (int)sizeof(STORED))

typedef struct {
    uint4 weights[WEIGHT_SLOTS][BATCH_PIECES], patches[PATCH_SLOTS][PATCH_PIXELS * PIXEL_PIECES];
    ulong arrivals[WEIGHT_SLOTS];
    Places places;
} Shared;

typedef accum Sums[ROW_TILES][4 * COLUMN_TILES];
#define FOR_EACH_SUM(m, i) \
    UNROLL for (int m = 0; m < ROW_TILES; m++) UNROLL for (int i = 0; i < 4 * COLUMN_TILES; i++)

// `count` channels of one pixel, where they are not adjacent or not aligned.
INLINE uint4 gather_piece(const Args* args, int source, uint channel, int count) {
    global const STORED* pixel = (global const STORED*)args->input.data + source;
    uint words[4] = {0};
    UNROLL for (int i = 0; i < GATHERED_CHANNELS; i++) {
        uint value = (STORED)input_zero_point(args);
        if (source != NOWHERE & i < count) value = pixel[(int)FEATURE_POSITION(args->input, channel + i)];
        words[i * sizeof(STORED) / 4] |= value << i * 8 * sizeof(STORED) % 32;
    }
    return (uint4)(words[0], words[1], words[2], words[3]);
}

// Each work-item keeps to one piece of the pixels, and its neighbours take neighbouring elements of the input.
INLINE void start_slab(const Args* args, Job job, int slab, local const int* sources, local uint4* patch) {
    const uint own = get_local_id(0), together = THREADS / SLAB_PIECES;
    const bool by_pixel = args->input.unit_axis != AXIS_F;
    const uint piece = by_pixel ? own / together : own % SLAB_PIECES, first = by_pixel ? own % together : own / SLAB_PIECES;
    if (THREADS % SLAB_PIECES && own >= together * SLAB_PIECES) return;
    while (HAS_ZERO_POINTS && slab >= args->slabs) slab -= args->slabs;  // in a later pass
    const int within = (slab * SLAB_PIECES + piece) * PIECE_CHANNELS, count = (int)args->bundle_inputs - within;
    const uint channel = job.bundle * (uint)args->bundle_inputs + within;
    global const STORED* input = (global const STORED*)args->input.data + (int)FEATURE_POSITION(args->input, channel);
    UNROLL for (uint done = 0; done < PATCH_PIXELS; done += together) {
        if (done + together > PATCH_PIXELS && done + first >= PATCH_PIXELS) break;
        const int source = sources[done + first], place = (done + first) * PIXEL_PIECES + piece;
        if (!COPIES_PIECES) patch[place] = gather_piece(args, source, channel, count);
        else if (HAS_ZERO_POINTS && source == NOWHERE) patch[place] = (input_zero_point(args) & 0xFF) * 0x01010101u;
        else copy_async(patch + place, input + source, source == NOWHERE | count <= 0);
    }
}

INLINE void start_weights(global const uint4* panel, uint batch, local Shared* shared) {
    local uint4* slot = shared->weights[batch % WEIGHT_SLOTS];
#if WARP_GROUPS
    if (get_local_id(0) > 0) return;
    if (batch < WEIGHT_SLOTS) prepare_arrivals(shared->arrivals + batch);
    copy_in_bulk(slot, panel + batch * BATCH_PIECES, 16 * BATCH_PIECES, shared->arrivals + batch % WEIGHT_SLOTS);
#else
    FOR_EACH_OWN(i, BATCH_PIECES) copy_async(slot + i, panel + batch * BATCH_PIECES + i, false);
#endif
}

// Each chunk of eight floats becomes a piece of high parts and a piece of low parts.
INLINE void split_slab(local uint4* patch) {
    FOR_EACH_OWN(i, PATCH_PIXELS * SLAB_CHUNKS) {
        local uint4* chunk = patch + i % PATCH_PIXELS * PIXEL_PIECES + i / PATCH_PIXELS * 2;
        const float4 a = as_float4(chunk[0]), b = as_float4(chunk[1]);
        const uint8 parts = (uint8)(split_pair(a.s0, a.s1), split_pair(a.s2, a.s3), split_pair(b.s0, b.s1), split_pair(b.s2, b.s3));
        chunk[0] = parts.even, chunk[1] = parts.odd;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE void add_products(Sums sums, const uint4 rows[ROW_TILES], local const uint4* weights) {
#if WARP_GROUPS
    UNROLL for (int m = 0; m < ROW_TILES; m++) multiply_in_group(sums[m], rows[m], weights);
#else
    UNROLL for (int n = 0; n < COLUMN_TILES; n += 2) {
        const uint4 columns = load_matrices(weights + n * 16 + get_local_id(0) % 32);
        UNROLL for (int m = 0; m < ROW_TILES; m++) {
            multiply_matrices(sums[m] + 4 * n, rows[m], columns.lo);
            multiply_matrices(sums[m] + 4 * n + 4, rows[m], columns.hi);
        }
    }
#endif
}

// `weights` are those of this warp's columns.
INLINE void multiply_batch(Sums sums, local const uint4* patch, const int* windows, local const int* entry_offsets,
                           local const uint4* weights) {
    // The upper half of a warp names the rows of each step's second entry.
    int offsets[BATCH_STEPS];
    UNROLL for (int step = 0; step < BATCH_STEPS; step++) offsets[step] = entry_offsets[2 * step + get_local_id(0) / 16 % 2];
    UNROLL for (int step = 0; step < BATCH_STEPS; step++, weights += PARTS * PART_PIECES) {
        uint4 rows[PARTS][ROW_TILES];
        await_products(BATCH_STEPS - 1);  // which frees this step's registers
        UNROLL for (int part = 0; part < PARTS; part++) UNROLL for (int m = 0; m < ROW_TILES; m++)
            rows[part][m] = load_matrices((local const char*)(patch + part) + (windows[m] + offsets[step]));
        open_products();
        if (PARTS > 1) add_products(sums, rows[0], weights + PART_PIECES), add_products(sums, rows[PARTS - 1], weights);
        add_products(sums, rows[0], weights);
        commit_products();
    }
}

INLINE void multiply_panel(const Args* args, Job job, Sums totals, global const uint4* panel, local Shared* shared) {
#if HAS_ZERO_POINTS
    const uint batches = *args->passes * (uint)args->slabs * SLAB_BATCHES;
#else
    const uint batches = (uint)args->slabs * SLAB_BATCHES;
#endif
    const uint warp = get_local_id(0) / 32;
    UNROLL for (uint batch = 0; batch < AHEAD; batch++) start_weights(panel, batch, shared);
    int windows[ROW_TILES];
    UNROLL for (int m = 0; m < ROW_TILES; m++)
        windows[m] = args->windows[(warp % WARP_ROWS * ROW_TILES + m) * 16 + get_local_id(0) % 16];
    locate(args, job, &shared->places);
#define START_PATCH(batch)            \
    if ((batch) % SLAB_BATCHES == 0) \
        start_slab(args, job, (batch) / SLAB_BATCHES, shared->places.sources, shared->patches[(batch) / SLAB_BATCHES % PATCH_SLOTS])
    NO_UNROLL for (uint batch = 0; batch < AHEAD; batch++) {
        START_PATCH(batch);
        commit_copies();
    }

    // Tensor cores round towards zero, which in a long sum of float32 would outgrow the other errors.
    NO_UNROLL for (uint batch = 0; batch < batches;) {
        Sums sums;
        FOR_EACH_SUM(m, i) sums[m][i] = pinned(0);
        const uint end = RUN_BATCHES ? min(batch + RUN_BATCHES, batches) : batches;
        NO_UNROLL do {
            await_copies(AHEAD - 1);
            await_products(BATCH_STEPS - 1);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (HAS_LATER_BATCHES && batch + AHEAD < batches) {
                start_weights(panel, batch + AHEAD, shared);
                if (PATCH_SLOTS > 1) START_PATCH(batch + AHEAD);
            }
            commit_copies();
            local uint4* patch = shared->patches[batch / SLAB_BATCHES % PATCH_SLOTS];
            if (PARTS > 1 && batch % SLAB_BATCHES == 0) split_slab(patch);
#if WARP_GROUPS
            await_arrival(shared->arrivals + batch % WEIGHT_SLOTS, batch / WEIGHT_SLOTS);
#endif
            multiply_batch(sums, patch, windows, shared->places.offsets + batch % SLAB_BATCHES * 2 * BATCH_STEPS,
                           shared->weights[batch % WEIGHT_SLOTS] + WARP_COLUMN * COLUMN_TILES * 16);
        } while (++batch < end);
        await_products(0);
        FOR_EACH_SUM(m, i) totals[m][i] = RUN_BATCHES ? totals[m][i] + pinned(sums[m][i]) : pinned(sums[m][i]);
        if (!RUN_BATCHES) break;
    }
}

WARP_KERNEL tensor_core(PARAMETERS) {
    const Args args = ARGS;
    local Shared shared __attribute__((aligned(128)));
    plan_for_work_groups(RESIDENT_GROUPS);
    const Job job = own_job(&args);
    const uint panel = (job.bundle * PHASES + job.phase) * (uint)args.blocks + job.block;
    const long panel_pieces = (uint)args.slabs * (MOST_PASSES * SLAB_BATCHES * BATCH_PIECES);
    Sums sums = {{0}};
    multiply_panel(&args, job, sums, args.panels + panel * panel_pieces, &shared);

    // The weights are in the order that makes a work-item's columns of neighbouring tiles a run of features.
    const uint lane = get_local_id(0) % 32, warp = get_local_id(0) / 32;
    const uint within_block = WARP_COLUMN * COLUMN_TILES * 8 + lane % 4 * WIDTH;
    Share share = {warp % WARP_ROWS * ROW_TILES * 16 + lane / 4, job.block * BLOCK_FEATURES + within_block};
#define RUN_LANE(i) sums[row / 2][(run * WIDTH / 2 + i / 2) * 4 + row % 2 * 2 + i % 2]
    UNROLL for (int run = 0; run < RUNS; run++) UNROLL for (int row = 0; row < ROWS; row++) {
        share.sums[row][run] = (vaccum)(EACH_LANE(RUN_LANE));
#if HAS_ZERO_POINTS
        global const int* corrections = args.corrections + panel * BLOCK_FEATURES + within_block + run * RUN_STEP;
        share.sums[row][run] -= input_zero_point(&args) * *(global const vint*)corrections;
#endif
    }
    write_share(&args, job, &shared.places, &share);
}
