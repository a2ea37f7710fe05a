// Convolution as a matrix product on any GPU. local_patch.h and bundles.h have the layouts.
//
// A work-item computes ROWS pixels by RUNS vectors of features, and a work-group has COLUMNS of them side by side.
// The patch is [pixel][PIXEL_CHUNKS], and a chunk is one vector. The weights, which are read through the cache, are
// [bundle][phase][block][slab][entry][channel][run][column].
#define ROW_OFFSET(row) ((row) * (THREADS / COLUMNS))
#define RUN_STEP (COLUMNS * WIDTH)
#include "local_patch.h"

#if INTEGER_SUMS
#define multiply_add mad24
#else
#define multiply_add fma
#endif

// Neighbouring work-items take neighbouring elements of the input.
INLINE void stage_slab(const Args* args, Job job, int slab, local const int* sources, local vaccum* patch) {
    const bool by_pixel = args->input.unit_axis != AXIS_F;
    for (uint i = get_local_id(0); i < PATCH_PIXELS * SLAB_CHUNKS; i += THREADS) {
        const int pixel = by_pixel ? i % PATCH_PIXELS : i / SLAB_CHUNKS;
        const int chunk = by_pixel ? i / PATCH_PIXELS : i % SLAB_CHUNKS;
        const int channel = (slab * SLAB_CHUNKS + chunk) * WIDTH, left = (int)args->bundle_inputs - channel;
        vaccum values = 0;
        if (sources[pixel] != NOWHERE && left > 0) {
            Args moved = *args;
            moved.input = moved_by(args->input, sources[pixel]);
            if (!HAS_WHOLE_CHUNKS) moved.input.alignment = 1;
            const Axes at = {.f = job.bundle * (uint)args->bundle_inputs + channel};
            values = read_input(&moved, features_from(at, HAS_WHOLE_CHUNKS ? WIDTH : left));
            if (!HAS_WHOLE_CHUNKS) values = where(LANE_NUMBERS(SUM) < (accum)left, values, (vaccum)0);
        }
        patch[pixel * PIXEL_CHUNKS + chunk] = values;
    }
}

WORK_GROUP gemm(PARAMETERS) {
    const Args args = ARGS;
    local vaccum patch[PATCH_PIXELS * PIXEL_CHUNKS];
    local int sources[PATCH_PIXELS], offsets[ENTRIES];
    const Job job = job_at(&args, get_group_id(0));
    for (uint i = get_local_id(0); i < PATCH_PIXELS; i += THREADS) sources[i] = patch_source(&args, job, i);
    load_offsets(&args, job, get_local_id(0), THREADS, offsets);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int column = get_local_id(0) % COLUMNS;
    Share share = {get_local_id(0) / COLUMNS, job.block * BLOCK_FEATURES + column * WIDTH};
    int windows[ROWS];
    UNROLL for (int row = 0; row < ROWS; row++) windows[row] = args.windows[share.first_row + ROW_OFFSET(row)];
    global const vaccum* weights = args.panels + job.panel * args.slabs * (ENTRIES * WIDTH * RUNS * COLUMNS) + column;

    for (int slab = 0; slab < args.slabs; slab++) {
        stage_slab(&args, job, slab, sources, patch);
        barrier(CLK_LOCAL_MEM_FENCE);
        NO_UNROLL for (int entry = 0; entry < ENTRIES; entry++, weights += WIDTH * RUNS * COLUMNS)
            UNROLL for (int row = 0; row < ROWS; row++) {
                accum channels[WIDTH];
                STORE(patch[windows[row] + offsets[entry]], channels);
                UNROLL for (int c = 0; c < WIDTH; c++) UNROLL for (int run = 0; run < RUNS; run++)
                    share.sums[row][run] =
                        multiply_add((vaccum)channels[c], weights[(c * RUNS + run) * COLUMNS], share.sums[row][run]);
            }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    write_share(&args, job, &share);
}
