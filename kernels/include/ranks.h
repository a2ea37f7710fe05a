// From a work-item's or a work-group's rank to its place. selector_plugins.support.threads.places gives the arguments.
#include "threads.h"

// `take_digit`, without the long wait for a division. The launch gives 2^62 / base, rounded up.
INLINE uint take_digit_by(uint* number, uint base, ulong reciprocal) {
    const uint whole = *number;
    *number = ((ulong)whole * (uint)(reciprocal >> 32) + mul_hi(whole, (uint)reciprocal)) >> 30;
    return whole - *number * base;
}

// The place with this rank among `args->places`, counting f fastest or x fastest. The last ones may be past the batch.
INLINE Axes place_at(const Args* args, uint rank, bool is_features_first) {
#define TAKE(axis) at.axis = take_digit_by(&rank, args->places.axis, args->reciprocals.axis)
    Axes at;
    if (is_features_first) TAKE(f);
    TAKE(x), TAKE(y), TAKE(z);
    if (!is_features_first) TAKE(f);
    at.b = rank;
    return at;
}
