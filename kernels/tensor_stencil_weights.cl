// Packs the bands for tensor_stencil.cl, as [feature][channel][z][y][BAND_PAIRS][PARTS]. A work-item packs one pair.
#include "split.h"
#include "threads.h"
#include "weights.h"

WORK_GROUP tensor_stencil_weights(PARAMETERS) {
    const Args args = ARGS;
    const Axes filter = filter_size(&args);
    uint feature = get_global_id(0);
    const int first = (int)take_digit(&feature, args.band_pairs) - args.zeros_before;
    Axes tap = {0};
    tap.y = take_digit(&feature, filter.y), tap.z = take_digit(&feature, filter.z);
    const uint channel = take_digit(&feature, args.group_inputs);
    if (feature >= args.groups * args.group_outputs) return;

    float pair[2] = {0};
    for (int i = 0; i < 2; i++) {
        tap.x = (first + i) / args.dilation_x;
        if (first + i >= 0 && (first + i) % args.dilation_x == 0 && tap.x < filter.x)
            pair[i] = read_weights(&args, feature, 1, channel, tap);
    }
#if PARTS == 2
    vstore2(split_pair(pair[0], pair[1]), get_global_id(0), args.bands);
#else
    args.bands[get_global_id(0)] = pack_halves(pair[0], pair[1]);
#endif
}
