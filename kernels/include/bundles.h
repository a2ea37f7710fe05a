// Convolution as a matrix product: its weights. selector_plugins.support.bundles plans them.
//
// Neighbouring groups that are too narrow for a tile form a bundle, whose weights are zeros between groups. A pixel's
// channels come in chunks of CHUNK_CHANNELS, and SLAB_CHUNKS of those, a slab, are in local memory at a time. A slab
// is multiplied in ENTRIES entries, [tap][chunk]; `taps` is [phase][PHASE_TAPS] ranks in the filter, or -1 for none.
#include "threads.h"
#include "weights.h"

typedef struct {
    uint bundle, phase, slab, entry;
} Entry;

// Sets the bundle and the phase of a panel, which are counted as [bundle][phase][block], and returns its first feature.
INLINE uint panel_start(const Args* args, uint panel, Entry* at) {
    const uint block = take_digit(&panel, args->blocks);
    at->phase = take_digit(&panel, PHASES), at->bundle = panel;
    return block * BLOCK_FEATURES;
}

// The weight that a bundle's `feature` gives to one channel of an entry.
INLINE accum bundle_weight(const Args* args, Entry at, uint element, uint feature) {
    const uint channel = (at.slab * SLAB_CHUNKS + at.entry % SLAB_CHUNKS) * CHUNK_CHANNELS + element;
    const uint group = feature / (uint)args->group_outputs, tap = at.entry / SLAB_CHUNKS;
    const int rank = tap < PHASE_TAPS ? args->taps[at.phase * PHASE_TAPS + tap] : -1;
    if (rank < 0 || feature >= args->bundle_outputs || channel / (uint)args->group_inputs != group) return 0;
    const Axes filter = filter_size(args);
    uint rest = rank;
    Axes place = {0};
    place.x = take_digit(&rest, filter.x), place.y = take_digit(&rest, filter.y), place.z = rest;
    const int output = at.bundle * args->bundle_outputs + feature;
    return read_weights(args, output, 1, channel - group * args->group_inputs, place);
}
