// A convolution's input, with its padding and without its zero point.
#include "padding.h"
#include "weights.h"

INLINE int input_zero_point(const Args* args) {
#if HAS_ZERO_POINTS
    return *(global const int*)args->input_zero_point.data;
#else
    return 0;
#endif
}

// A run that lies inside the input.
INLINE vaccum read_input(const Args* args, Run run) {
    return READ_OPERANDS(args->input, run) - (accum)input_zero_point(args);
}

// The features of one pixel, which may lie in the padding.
INLINE vaccum read_padded(const Args* args, Axes at, long count) {
    const Axes size = args->input.size;
    const Axes source = {at.b, at.f, source_index(at.z, size.z), source_index(at.y, size.y),
                         source_index(at.x, size.x)};
    if ((source.z | source.y | source.x) < 0) return 0;
    return read_input(args, features_from(source, count));
}
