// A float as the sum of two bfloat16s, which keeps 16 bits of it and its whole range. Three of the four products of
// two such sums are within 3 x 2^-16 of the true one.
#include "ptx.h"

// The low part of a smaller value would underflow. As NaN, it has its outputs computed by the definition.
INLINE float splittable(float value) { return fabs(value) < 0x1p-110f && value != 0 ? NAN : value; }

// The high parts of two values, and their low parts.
INLINE uint2 split_pair(float first, float second) {
    const uint high = pack_bfloats(splittable(first), splittable(second));
    return (uint2)(high, pack_bfloats(first - as_float(high << 16), second - as_float(high & 0xFFFF0000)));
}
