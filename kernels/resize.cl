// Resizing. resample.h says what a work-item computes. `sources` and `weights` are [axis][tap][output], and each axis
// starts at its `table_start`. An output that takes the fill has no weight but zeros, and any other has one first.
#include "vector.h"

#define Total vreal
#define NO_TOTAL (vreal)(-0.0f)
#include "resample.h"

INLINE Tap tap_of(const Args* args, const int axis, long output, long rank) {
    const long place = ALONG_AXIS(args->table_start, axis) + rank * ALONG_AXIS(args->output.size, axis) + output;
    return (Tap){args->sources[place], args->weights[place]};
}

INLINE bool is_regular(const Args* args, long x) { return KEEPS_X; }
INLINE Total with_tap(Total total, vreal value, vreal weight) { return fma(value, weight, total); }

INLINE vreal result_of(const Args* args, Total total, Axes at) {
    if (!HAS_FILL) return total;
#define FIRST_WEIGHT(lane) tap_of(args, X, at.x + lane * ALONG_X, 0).weight
    const bool has_row = tap_of(args, Y, at.y, 0).weight && (!HAS_Z || tap_of(args, Z, at.z, 0).weight);
    return has_row ? where((vreal)(EACH_LANE(FIRST_WEIGHT)) != 0, total, (vreal)(*args->fill)) : (vreal)(*args->fill);
}

VISITOR resize(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
