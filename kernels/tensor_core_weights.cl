// Packs the weights for tensor_core.cl.
//
// A panel serves one warp's features. Panels are [bundle][phase][column], and each is
// [pass][slab][step][part][pair of tiles][lane][tile of the pair][entry of the step] words, in ptx.h's form.
// `tensor_core_weights` packs one word of each pass and part in a work-item. For integers with zero points the second
// pass holds those, and `tensor_core_corrections` sums one feature's weights in a work-item.
#include "bundles.h"
#include "split.h"

#define WORD_CHANNELS (CHUNK_CHANNELS / 4)
#define STEP_WORDS (COLUMN_TILES * 64)

INLINE uint panel_start(const Args* args, uint panel, Entry* at) {
    const uint column = take_digit(&panel, args->columns);
    at->phase = take_digit(&panel, args->phase_count), at->bundle = panel;
    return column * COLUMN_TILES * 8;
}

WORK_GROUP tensor_core_weights(PARAMETERS) {
    const Args args = ARGS;
    const uint within = get_global_id(0) % STEP_WORDS, lane = within / 4 % 32, tile = within / 128 * 2 + within / 2 % 2;
    uint rest = get_global_id(0) / STEP_WORDS;
    Entry at;
    at.entry = 2 * take_digit(&rest, ENTRIES / 2) + within % 2, at.slab = take_digit(&rest, args.slabs);
    const uint panel = rest, column = lane / 4, tiles_in_run = RUN_WIDTH / 2;
    const uint feature = panel_start(&args, panel, &at) + tile / tiles_in_run * 4 * RUN_WIDTH + column / 2 * RUN_WIDTH +
                         tile % tiles_in_run * 2 + column % 2;
    if (at.bundle >= args.bundles) return;

    accum weights[WORD_CHANNELS];
    bool is_real[WORD_CHANNELS];
    UNROLL for (int i = 0; i < WORD_CHANNELS; i++)
        weights[i] = bundle_weight(&args, at, lane % 4 * WORD_CHANNELS + i, feature, is_real + i);
    const long steps = args.slabs * (ENTRIES / 2), step = at.slab * (ENTRIES / 2) + at.entry / 2;
    global uint* to = args.panels + ((HAS_ZERO_POINTS + 1) * panel * steps + step) * PARTS * STEP_WORDS + within;
#if INTEGER_SUMS
    uint word = 0, zero_points = 0;
    UNROLL for (int i = 0; i < WORD_CHANNELS; i++) {
        const int zero_point = is_real[i] ? weight_zero_points(&args, at.bundle * args.bundle_outputs + feature, 1) : 0;
        word |= (weights[i] + zero_point & 0xFFu) << 8 * i, zero_points |= (zero_point & 0xFFu) << 8 * i;
    }
    *to = word;
    if (HAS_ZERO_POINTS) to[steps * STEP_WORDS] = zero_points;
#elif PARTS == 2
    const uint2 parts = split_pair(weights[0], weights[1]);
    to[0] = parts.s0, to[STEP_WORDS] = parts.s1;
#else
    vstore_half2((float2)(weights[0], weights[1]), 0, (global half*)to);
#endif
}

#if HAS_ZERO_POINTS
WORK_GROUP tensor_core_corrections(PARAMETERS) {
    const Args args = ARGS;
    Entry at;
    const uint feature = panel_start(&args, get_global_id(0) / (COLUMN_TILES * 8), &at) + get_global_id(0) % (COLUMN_TILES * 8);
    if (at.bundle >= args.bundles) return;
    int sum = 0;
    bool is_real;
    for (at.slab = 0; at.slab < args.slabs; at.slab++)
        for (at.entry = 0; at.entry < ENTRIES; at.entry++)
            UNROLL for (int i = 0; i < CHUNK_CHANNELS; i++) sum += bundle_weight(&args, at, i, feature, &is_real);
    args.corrections[get_global_id(0)] = sum;
    if (get_global_id(0) > 0) return;
    int any = 0;
    for (long f = 0; f < args.groups * args.group_outputs; f++) any |= weight_zero_points(&args, f, 1);
    *args.has_weight_zero_points = any != 0;
}
#endif
