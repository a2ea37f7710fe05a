// Padding. resample.h says what a work-item computes. An output has one tap, or none where it takes the constant.
#include "padding.h"
#include "vector.h"

#define Total vreal
#define NO_TOTAL (vreal)(*args->fill)
#include "resample.h"

INLINE Tap tap_of(const Args* args, const int axis, long output, long rank) {
    const long index = source_index(output - ALONG_AXIS(args->before, axis), ALONG_AXIS(args->input.size, axis));
    return (Tap){index, index < 0 ? 0 : 1};
}

INLINE bool is_regular(const Args* args, long x) {
    return x >= args->before.x && x + WIDTH <= args->before.x + args->input.size.x;
}

INLINE Total with_tap(Total total, vreal value, vreal weight) { return value; }
INLINE vreal result_of(const Args* args, Total total, Axes at) { return total; }

VISITOR pad(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
