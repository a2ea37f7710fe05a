// Batch norm on a GPU, of a convolution that another kernel has left in `sums`. That may be the output.
//
// In `measure` a work-item takes one vector of features of one block of pixels, as moments.h describes. In `merge` a
// work-group takes one vector of all blocks. In `normalize_outputs` a work-item takes one vector of one pixel.
#include "moments.h"
#include "ranks.h"

WORK_GROUP measure(PARAMETERS) {
    const Args args = ARGS;
    uint block = get_global_id(0);
    const uint v = take_digit(&block, VECTORS(&args));
    if (block_size(&args, block) <= 0) return;
    start_moments(&args, block, v);
    for (long done = 0; done < block_size(&args, block); done += PIXELS_AT_A_TIME)
        add_to_moments(&args, block, v, done);
    end_moments(&args, block, v);
}

// Every work-item gets the same sum, added in the same order.
INLINE vreal sum_over_group(vreal share, local vreal* shares) {
    const uint own = get_local_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    shares[own] = share;
    for (uint count = THREADS / 2; count > 0; count /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (own < count) shares[own] += shares[own + count];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return shares[0];
}

WORK_GROUP merge(PARAMETERS) {
    const Args args = ARGS;
    local vreal shares[THREADS];
    const long v = get_group_id(0), own = get_local_id(0);
    const vreal mean_rest = sum_over_group(share_of_mean(&args, v, own, THREADS), shares);
    const vreal variance = sum_over_group(share_of_variance(&args, v, mean_rest, own, THREADS), shares);
    if (own > 0) return;
    store_statistics(&args, args.merged, v, mean_rest, variance);
    const Run features = features_from((Axes){.f = v * WIDTH}, args.sums.size.f - v * WIDTH);
    write_statistics(&args, features, statistics_of(&args, args.merged, v * WIDTH));
}

WORK_GROUP normalize_outputs(PARAMETERS) {
    const Args args = ARGS;
    const Axes size = args.output.size;
    Axes at = place_at(&args, get_global_id(0), args.output.unit_axis == AXIS_F);
    if (at.b >= size.b) return;
    at.f *= WIDTH;
    const long pixel = ((at.b * size.z + at.z) * size.y + at.y) * size.x + at.x;
    write_normalized(&args, features_from(at, size.f - at.f), read_sums(&args, pixel, at.f),
                     statistics_of(&args, args.merged, at.f));
}
