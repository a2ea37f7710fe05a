// Pooling by maximum, mean or sum. resample.h says what a work-item computes. A tap in the padding does not exist.
#include "long_sum.h"

#define Total LongSum
#define NO_TOTAL ((LongSum){(vreal)(TAKES_MAXIMUM ? -INFINITY : 0), (vreal)0})
#include "resample.h"

#define GAP(axis) (IS_DILATED ? ALONG_AXIS(args->dilation, axis) : 1)

INLINE long window_start(const Args* args, const int axis, long output) {
    return output * ALONG_AXIS(args->stride, axis) - ALONG_AXIS(args->before, axis);
}

INLINE Tap tap_of(const Args* args, const int axis, long output, long rank) {
    const long index = window_start(args, axis, output) + rank * GAP(axis);
    return (Tap){index, (ulong)index < ALONG_AXIS(args->input.size, axis) ? 1 : 0};
}

INLINE bool is_regular(const Args* args, long x) {
    return tap_of(args, X, x, 0).weight && tap_of(args, X, x + WIDTH - 1, TAPS.x - 1).weight;
}

INLINE Total with_tap(Total total, vreal value, vreal weight) {
    if (!TAKES_MAXIMUM) return plus(total, value);
    // A maximum passes over NaN, which a sum of magnitudes keeps.
    return (LongSum){where(value > total.value, value, total.value), total.lost + fabs(value)};
}

// The taps that count in a mean. In ceil mode a window may also overhang the padding.
INLINE real counted_taps(const Args* args, const int axis, long output) {
    const long start = window_start(args, axis, output), gap = GAP(axis);
    const long end = ALONG_AXIS(args->input.size, axis) + (COUNTS_PADDING ? ALONG_AXIS(args->after, axis) : 0);
    const long skipped = COUNTS_PADDING ? 0 : divide_up(max(-start, 0L), gap);
    return min(divide_up(end - start, gap), ALONG_AXIS(TAPS, axis)) - skipped;
}

INLINE vreal result_of(const Args* args, Total total, Axes at) {
    if (TAKES_MAXIMUM && !HOLDS_INTEGERS(args->input)) return where(total.lost != total.lost, total.lost, total.value);
    if (!TAKES_MEAN) return total.value;
#define COUNTED_IN_LANE(lane) counted_taps(args, X, at.x + lane * ALONG_X)
    const real rows = counted_taps(args, Y, at.y) * (HAS_Z ? counted_taps(args, Z, at.z) : 1);
    const vreal columns = ALONG_X && is_regular(args, at.x) ? (vreal)(TAPS.x) : (vreal)(EACH_LANE(COUNTED_IN_LANE));
    return total.value / (rows * columns);
}

VISITOR pool(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
