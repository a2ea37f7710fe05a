// Convolution as a matrix product: its pixels. selector_plugins.support.bundles plans them.
//
// A work-group computes a box of output pixels, for one phase and one block of a bundle's features. It brings the
// box's patch of input into local memory, where each of bundles.h's entries is then just an offset from a pixel's
// window. Tables give the places of the box's and the patch's pixels, as (b, z, y, x) from those of the first.
#include "epilogue.h"
#include "plain_sum.h"
#include "threads.h"

#define IS_PADDING INT_MIN

typedef struct {
    int4 corner;
    uint bundle, phase, block;
} Job;

// Those that share a patch follow each other, so that they find it in the cache.
INLINE Job own_job(const Args* args) {
    uint rest = get_group_id(0);
    Job job;
    job.block = take_digit(&rest, args->blocks), job.phase = TRANSPOSED ? take_digit(&rest, args->phase_count) : 0;
    job.bundle = take_digit(&rest, args->boxes.f);
    job.corner.s3 = take_digit(&rest, args->boxes.x) * (int)args->box.x;
    job.corner.s2 = take_digit(&rest, args->boxes.y) * (int)args->box.y;
    job.corner.s1 = take_digit(&rest, args->boxes.z) * (int)args->box.z;
    job.corner.s0 = rest * (int)args->box.b;
    return job;
}

INLINE int4 in_space(Axes axes) { return (int4)(1, (int)axes.z, (int)axes.y, (int)axes.x); }

// Fills `sources` with the position of each of the patch's pixels in the input, and `offsets` with the entries'.
INLINE void locate_patch(const Args* args, Job job, local int* sources, local int* offsets) {
    const int4 size = in_space(args->input.size), pitch = in_space(args->input.pitch);
    UNROLL for (int done = 0; done < PATCH_PIXELS; done += THREADS) {
        const int pixel = done + get_local_id(0);
        if (pixel >= PATCH_PIXELS) break;
        const int4 at = job.corner * in_space(args->origin_step) + ((global const int4*)args->patch_pixels)[pixel];
        const int z = source_index(at.s1, size.s1), y = source_index(at.s2, size.s2), x = source_index(at.s3, size.s3);
        const bool is_inside = (uint)at.s0 < (uint)args->input.size.b && (z | y | x) >= 0;
        sources[pixel] = is_inside ? at.s0 * (int)args->input.pitch.b + z * pitch.s1 + y * pitch.s2 + x * pitch.s3
                                   : IS_PADDING;
    }
    for (int i = get_local_id(0); i < ENTRIES; i += THREADS) offsets[i] = args->entry_offsets[job.phase * ENTRIES + i];
    barrier(CLK_LOCAL_MEM_FENCE);
}

// The output of a row of the box. Sets `exists` unless it lies outside.
INLINE Axes output_of(const Args* args, Job job, int row, bool* exists) {
    int4 at = job.corner + ((global const int4*)args->box_pixels)[row];
    if (TRANSPOSED) at = at * in_space(args->stride) + ((global const int4*)args->phases)[job.phase];
    const int4 size = in_space(args->output.size);
    *exists = (uint)at.s0 < (uint)args->output.size.b & at.s1 < size.s1 & at.s2 < size.s2 & at.s3 < size.s3;
    return (Axes){at.s0, job.bundle * (uint)args->bundle_outputs, at.s1, at.s2, at.s3};
}

// A work-item's sums: ROWS rows, ROW_STEP apart, of RUNS runs of WIDTH features, RUN_STEP apart.
typedef struct {
    int first_row, first_feature;
    vaccum sums[ROWS][RUNS];
} Share;

#if INTEGER_SUMS
INLINE bool is_finite(vaccum sums) { return true; }
#else
INLINE bool is_finite(vaccum sums) {
    accum lanes[WIDTH], total = 0;
    STORE(sums, lanes);
    UNROLL for (int lane = 0; lane < WIDTH; lane++) total += lanes[lane];
    return fabs(total) < INFINITY;
}
#endif

// An infinity may have met a filler's zero, so sums that are not finite are made again, by the definition.
INLINE void write_share(const Args* args, Job job, const Share* share) {
    uint rows_to_redo = 0;
    UNROLL for (int run = 0; run < RUNS; run++) {
        const int feature = share->first_feature + run * RUN_STEP, left = (int)args->bundle_outputs - feature;
        if (left <= 0) break;
        const int count = ALIGNED_RUNS ? WIDTH : min(left, WIDTH);
        const Terms terms = load_terms(args, features_from((Axes){.f = job.bundle * (uint)args->bundle_outputs + feature}, count));
        UNROLL for (int row = 0; row < ROWS; row++) {
            bool exists;
            Axes at = output_of(args, job, share->first_row + row * ROW_STEP, &exists);
            at.f += feature;
            if (exists) finish(args, terms, features_from(at, count), share->sums[row][run]);
            rows_to_redo |= (uint)(exists & !is_finite(share->sums[row][run])) << row;
        }
    }
    NO_UNROLL for (int row = 0; rows_to_redo >> row; row++)
        NO_UNROLL for (int i = 0; i < RUNS * WIDTH && (rows_to_redo >> row & 1); i++) {
            bool exists;
            Axes at = output_of(args, job, share->first_row + row * ROW_STEP, &exists);
            const int feature = share->first_feature + i / WIDTH * RUN_STEP + i % WIDTH;
            at.f += feature;
            if (feature < args->bundle_outputs) write_output(args, features_from(at, 1), plain_sum(args, at));
        }
}
