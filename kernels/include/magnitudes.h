// Magnitudes compare as their bits do, and that way NaN is the largest instead of being dropped.
#include "vector.h"

typedef VECTOR(REAL_BITS) vbits;
#define as_vbits JOIN(as_, VECTOR(REAL_BITS))
#define as_vreal JOIN(as_, VECTOR(REAL))

INLINE vreal larger(vreal a, vreal b) { return as_vreal(max(as_vbits(a), as_vbits(b))); }
INLINE vreal smaller(vreal a, vreal b) { return as_vreal(min(as_vbits(a), as_vbits(b))); }

INLINE real largest_lane(vreal magnitudes) {
    return JOIN(as_, REAL)(__builtin_reduce_max(as_vbits(magnitudes)));
}
