// Copies a tensor to another layout or type on a GPU.
//
// A work-group copies TILE_PIXELS pixels, counted through the whole batch, by TILE_FEATURES features. They pass through
// local memory as [pixel][feature], so that on each side neighbouring work-items have neighbouring elements.
#include "copying.h"
#include "ranks.h"
#include "short_positions.h"

#define SHARE (TILE_PIXELS * TILE_FEATURES / THREADS)

// The (pixel, feature) of one of this work-item's elements.
INLINE uint2 element_of(Tensor t, uint index) {
    const uint own = get_local_id(0), along = t.unit_axis == AXIS_F ? TILE_FEATURES : TILE_PIXELS;
    const uint2 place = (uint2)(own / along + index * (THREADS / along), own % along);
    return t.unit_axis == AXIS_F ? place : place.yx;
}

WORK_GROUP reorder_gpu(PARAMETERS) {
    const Args args = ARGS;
    local values_t tile[TILE_PIXELS][TILE_FEATURES + 1];  // an odd pitch spreads a column over the banks
    local int sources[TILE_PIXELS], targets[TILE_PIXELS];
    uint pixel_tile = get_group_id(0);
    const uint first_feature = take_digit(&pixel_tile, args.feature_tiles) * TILE_FEATURES;
    const uint features = (uint)args.input.size.f - first_feature;
    const uint pixels = (uint)args.pixels - pixel_tile * TILE_PIXELS;
    if (get_local_id(0) < min(pixels, (uint)TILE_PIXELS)) {
        const Axes at = place_at(&args, pixel_tile * TILE_PIXELS + get_local_id(0), true);
        sources[get_local_id(0)] = short_position(args.input, at);
        targets[get_local_id(0)] = short_position(args.output, at);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#define MOVED(t, starts, at) moved_by(t, starts[at.x] + (int)FEATURE_POSITION(t, first_feature + at.y))
    // Past the end, the last element is read again: without a branch, all the loads can be under way at once.
    values_t loaded[SHARE];
    UNROLL for (uint i = 0; i < SHARE; i++) {
        const uint2 at = min(element_of(args.input, i), (uint2)(pixels, features) - 1);
        loaded[i] = read_values(MOVED(args.input, sources, at), element_at((Axes){0}));
    }
    UNROLL for (uint i = 0; i < SHARE; i++) tile[element_of(args.input, i).x][element_of(args.input, i).y] = loaded[i];
    barrier(CLK_LOCAL_MEM_FENCE);

    UNROLL for (uint i = 0; i < SHARE; i++) {
        const uint2 at = element_of(args.output, i);
        if (at.x < pixels & at.y < features)
            write_values(MOVED(args.output, targets, at), element_at((Axes){0}), tile[at.x][at.y]);
    }
}
