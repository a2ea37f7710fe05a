// Finding pixels with 32-bit arithmetic, once for each and not again for each of its features.
#include "convolution.h"
#include "short_positions.h"

// The index that stands for `index`, which is out of range where the padding is zeros.
INLINE int source_of(int index, int size) { return PADDING_MODE == PAD_ZEROS ? index : source_index(index, size); }

INLINE bool is_inside(Axes at, Axes size) {
    return (uint)at.b < (uint)size.b & (uint)at.z < (uint)size.z &
           (uint)at.y < (uint)size.y & (uint)at.x < (uint)size.x;
}

// The arguments with this output pixel as the first, for `finish`.
INLINE Args placed_at(const Args* args, Axes at) {
    Args placed = *args;
    at.f = 0;
    placed.output = moved_by(args->output, short_position(args->output, at));
#if HAS_RESIDUAL
    placed.residual = moved_by(args->residual, short_position(args->residual, at));
#endif
#if HAS_BIAS && BIAS_PER_OUTPUT
    placed.bias = moved_by(args->bias, short_position(args->bias, at));
#endif
    return placed;
}
