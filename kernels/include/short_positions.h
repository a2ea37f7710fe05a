// Positions in a tensor with 32-bit arithmetic, for a GPU.
#include "tensor.h"

INLINE int short_position(Tensor t, Axes at) {
    return (int)at.b * (int)t.pitch.b + (int)FEATURE_POSITION(t, at.f) + (int)at.z * (int)t.pitch.z +
           (int)at.y * (int)t.pitch.y + (int)at.x * (int)t.pitch.x;
}

INLINE Tensor moved_by(Tensor t, int elements) {
    t.data += (long)elements * ELEMENT_BYTES(t);
    return t;
}
