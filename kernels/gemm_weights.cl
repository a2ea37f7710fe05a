// Packs the weights for gemm.cl, which has their layout. A work-item packs one weight.
#include "bundles.h"

WORK_GROUP gemm_weights(PARAMETERS) {
    const Args args = ARGS;
    uint rest = get_global_id(0);
    const uint feature = take_digit(&rest, BLOCK_FEATURES), element = take_digit(&rest, CHUNK_CHANNELS);
    Entry at;
    at.entry = take_digit(&rest, ENTRIES), at.slab = take_digit(&rest, args.slabs);
    const uint first = panel_start(&args, rest, &at);
    if (at.bundle < args.bundles)
        args.panels[get_global_id(0)] = bundle_weight(&args, at, element, first + feature);
}
