// Convolution as a matrix product: its pixels. selector_plugins.support.bundles plans them.
//
// A work-group computes a box of output pixels, for one phase and one block of a bundle's features. It brings the
// box's patch of input into local memory, where each of bundles.h's entries is then just an offset from a pixel's
// window. Tables give the places of the box's and the patch's pixels, as (b, z, y, x) from those of the first.
#define SUMS_HOLD_RESIDUAL (HAS_RESIDUAL && !INTEGER_SUMS)
#include "placing.h"
#include "plain_sum.h"
#include "ranks.h"

#define NOWHERE INT_MIN

typedef struct {
    int4 corner;
    uint panel, bundle, phase, block;
} Job;

// Those that share a patch follow each other, so that they find it in the cache.
INLINE Job job_at(const Args* args, uint rank) {
    const Axes at = place_at(args, rank, true), box = args->box;
    Job job = {(int4)(at.b, at.z, at.y, at.x) * (int4)(box.b, box.z, box.y, box.x), at.f, at.f};
    job.block = take_digit_by(&job.bundle, args->blocks, args->blocks_reciprocal);
    job.phase = take_digit(&job.bundle, PHASES);
    return job;
}

INLINE int4 in_space(Axes axes) { return (int4)(1, (int)axes.z, (int)axes.y, (int)axes.x); }

// The position in the input of one of the patch's pixels, or NOWHERE for padding.
INLINE int patch_source(const Args* args, Job job, uint pixel) {
    const Axes size = args->input.size;
    const int4 at = job.corner * in_space(args->origin_step) + ((global const int4*)args->patch_pixels)[pixel];
    const Axes source = {at.s0, 0, source_of(at.s1, size.z), source_of(at.s2, size.y), source_of(at.s3, size.x)};
    return is_inside(source, size) ? short_position(args->input, source) : NOWHERE;
}

INLINE Axes output_of(const Args* args, Job job, int row) {
    int4 at = job.corner + ((global const int4*)args->box_pixels)[row];
    if (TRANSPOSED) at = at * in_space(args->stride) + ((global const int4*)args->phases)[job.phase];
    return (Axes){at.s0, 0, at.s1, at.s2, at.s3};
}

INLINE void load_offsets(const Args* args, Job job, uint own, uint threads, local int* offsets) {
    for (uint i = own; i < ENTRIES; i += threads) offsets[i] = args->entry_offsets[job.phase * ENTRIES + i];
}

// A work-item's sums: ROWS rows, each at its ROW_OFFSET, of RUNS runs of WIDTH features, RUN_STEP apart.
typedef struct {
    int first_row, first_feature;
    vaccum sums[ROWS][RUNS];
} Share;

INLINE bool is_doubtful(vaccum sums) {
#if DOUBTS_NON_FINITE
    accum lanes[WIDTH];
    STORE(sums, lanes);
    UNROLL for (int lane = 1; lane < WIDTH; lane++) lanes[0] += lanes[lane];
    return !(fabs(lanes[0]) < INFINITY);
#else
    return false;
#endif
}

INLINE vaccum with_residual(const Args* args, Axes pixel, Run run, vaccum sums) {
#if SUMS_HOLD_RESIDUAL
    const int offset = is_inside(pixel, args->output.size) ? short_position(args->residual, pixel) : 0;
    return sums + read_reals(moved_by(args->residual, offset), run);
#else
    return sums;
#endif
}

// Where an infinity may have met a filler's zero, sums that are not finite are made again, by the definition.
INLINE void write_share(const Args* args, Job job, Share* share) {
    const int first = job.bundle * (uint)args->bundle_outputs, features = args->bundle_outputs;
    Axes pixels[ROWS];
    UNROLL for (int row = 0; row < ROWS; row++) pixels[row] = output_of(args, job, share->first_row + ROW_OFFSET(row));
#define RUN_FROM(feature) features_from((Axes){.f = first + (feature)}, ALIGNED_RUNS ? WIDTH : features - (feature))
    // Before any store, which might change them for all the compiler knows, so that these loads overlap.
    if (SUMS_HOLD_RESIDUAL) UNROLL for (int i = 0; i < RUNS; i++) {
        const int feature = share->first_feature + i * RUN_STEP;
        UNROLL for (int row = 0; row < ROWS; row++)
            share->sums[row][i] =
                with_residual(args, pixels[row], RUN_FROM(feature < features ? feature : 0), share->sums[row][i]);
    }
    uint rows_to_redo = 0;
    UNROLL for (int i = 0; i < RUNS; i++) {
        const int feature = share->first_feature + i * RUN_STEP;
        if (feature >= features) continue;
        const Run run = RUN_FROM(feature);
        const Terms terms = load_terms(args, run);
        UNROLL for (int row = 0; row < ROWS; row++) {
            const Args placed = placed_at(args, pixels[row]);
            const bool exists = is_inside(pixels[row], args->output.size);
            if (exists) finish(&placed, terms, run, share->sums[row][i]);
            rows_to_redo |= (uint)(exists & is_doubtful(share->sums[row][i])) << row;
        }
    }
    NO_UNROLL for (int row = 0; rows_to_redo >> row; row++)
        NO_UNROLL for (int i = 0; i < RUNS * WIDTH && (rows_to_redo >> row & 1); i++) {
            const int feature = share->first_feature + i / WIDTH * RUN_STEP + i % WIDTH;
            Axes at = output_of(args, job, share->first_row + ROW_OFFSET(row));
            if (feature >= features) continue;
            const Axes pixel = at;
            at.f = first + feature;
            const vaccum sum = with_residual(args, pixel, features_from((Axes){.f = at.f}, 1), plain_sum(args, at));
            write_output(args, features_from(at, 1), sum);
        }
}
