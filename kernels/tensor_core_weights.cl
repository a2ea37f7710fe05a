// Packs the weights for tensor_core.cl.
//
// Panels are [bundle][phase][block], and each is [pass][slab][step][part][tile of 8 features][entry][feature] pieces.
// `tensor_core_weights` packs one word of each pass and part in a work-item. For integers with zero points,
// `tensor_core_corrections` sums one feature's weights in a work-item, and the first also counts the passes.
#include "bundles.h"
#include "split.h"

#define WORD_CHANNELS (CHUNK_CHANNELS / 4)
#define STEP_WORDS (BLOCK_FEATURES * 8)

WORK_GROUP tensor_core_weights(PARAMETERS) {
    const Args args = ARGS;
    const uint within = get_global_id(0) % STEP_WORDS, column = within / 4 % 8, tile = within / 64;
    uint panel = get_global_id(0) / STEP_WORDS;
    Entry at;
    at.entry = 2 * take_digit(&panel, ENTRIES / 2) + within / 32 % 2, at.slab = take_digit(&panel, args.slabs);
    // Four work-items share a tile's columns, two each. Those of neighbouring tiles make up a run of features.
    const uint tiles_in_run = RUN_WIDTH / 2, run = tile / tiles_in_run * 4 + column / 2;
    const uint feature = panel_start(&args, panel, &at) + run * RUN_WIDTH + tile % tiles_in_run * 2 + column % 2;
    if (at.bundle >= args.bundles) return;

    accum weights[WORD_CHANNELS];
    UNROLL for (int i = 0; i < WORD_CHANNELS; i++)
        weights[i] = bundle_weight(&args, at, within % 4 * WORD_CHANNELS + i, feature);
    const long steps = args.slabs * (ENTRIES / 2), step = at.slab * (ENTRIES / 2) + at.entry / 2;
    global uint* to = args.panels + (MOST_PASSES * panel * steps + step) * PARTS * STEP_WORDS + within;
#if INTEGER_SUMS
    int4 rest = vload4(0, weights);
    for (int pass = 0; pass < MOST_PASSES; pass++) {
        const int4 term = HAS_ZERO_POINTS ? clamp(rest, CHAR_MIN, CHAR_MAX) : rest;
        to[pass * steps * STEP_WORDS] = as_uint(convert_uchar4(term));
        rest -= term;
    }
#elif PARTS == 2
    const uint2 parts = split_pair(weights[0], weights[1]);
    to[0] = parts.s0, to[STEP_WORDS] = parts.s1;
#else
    to[0] = pack_halves(weights[0], weights[1]);
#endif
}

#if HAS_ZERO_POINTS
WORK_GROUP tensor_core_corrections(PARAMETERS) {
    const Args args = ARGS;
    Entry at;
    const uint feature = panel_start(&args, get_global_id(0) / BLOCK_FEATURES, &at) + get_global_id(0) % BLOCK_FEATURES;
    if (at.bundle >= args.bundles) return;
    int sum = 0;
    for (at.slab = 0; at.slab < args.slabs; at.slab++)
        for (at.entry = 0; at.entry < ENTRIES; at.entry++)
            UNROLL for (int i = 0; i < CHUNK_CHANNELS; i++) sum += bundle_weight(&args, at, i, feature);
    args.corrections[get_global_id(0)] = sum;
    if (get_global_id(0) > 0) return;
    const int lowest = HAS_TYPE(args.weights, I8) ? CHAR_MIN : 0;
    int passes = 1;
    for (long f = 0; f < args.groups * args.group_outputs; f++) {
        const int least = lowest - weight_zero_points(&args, f, 1);
        passes = max(passes, (int)max(divide_up(-least, -CHAR_MIN), divide_up(least + 255, CHAR_MAX)));
    }
    *args.passes = passes;
}
#endif
