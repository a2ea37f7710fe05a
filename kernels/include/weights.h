// A convolution's weights, whatever their type, order and zero points, and whether or not flipped.
#include "tensor.h"

// Products are summed as int if both operands are integers, and else as `real`.
typedef SUM accum;
typedef VECTOR(SUM) vaccum;

#if INTEGER_SUMS
#define READ_OPERANDS read_ints
#else
#define READ_OPERANDS read_reals
#endif

INLINE vaccum weight_zero_points(const Args* args, long feature, long count) {
#if HAS_ZERO_POINTS
    return read_ints(args->weight_zero_points, features_from((Axes){.f = feature}, count));
#else
    return 0;
#endif
}

// The weights that `count` output features of one group give to its input `channel` at `tap` (z, y, x).
INLINE vaccum read_weights(const Args* args, long feature, long count, long channel, Axes tap) {
    // Seen with the output features as its f axis, the tensor can be read like any other.
    Tensor weights = args->weights;
    Axes at = {channel, feature, tap.z, tap.y, tap.x};
    weights.unit_axis = NO_AXIS;
#if TRANSPOSED
    const long group = feature / args->group_outputs;
    at.b += group * args->group_inputs;
    at.f -= group * args->group_outputs;
#else
    weights.pitch.b = args->weights.pitch.f;
    weights.pitch.f = args->weights.pitch.b;
#endif
    return READ_OPERANDS(weights, features_from(at, count)) - weight_zero_points(args, feature, count);
}

INLINE Axes filter_size(const Args* args) {
    const Axes size = args->weights.size;
    return (Axes){1, 1, size.z, size.y, size.x};
}
