// A work-item copies one weight into `filters`, which is [feature][tap][channel] like the input's pixels.
#include "weights.h"

kernel void pack(PARAMETERS) {
    const Args args = ARGS;
    const long channel = get_global_id(0), tap = get_global_id(1), feature = get_global_id(2);
    const long index = (feature * get_global_size(1) + tap) * get_global_size(0) + channel;
    args.filters[index] = read_weights(&args, feature, 1, channel, unravel(tap, filter_size(&args)));
}
