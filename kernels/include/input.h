// A convolution's input, after its prologue, with its padding and without its zero point.
#include "padding.h"
#include "weights.h"

INLINE int input_zero_point(const Args* args) {
#if HAS_ZERO_POINTS
    return *(global const int*)args->input_zero_point.data;
#else
    return 0;
#endif
}

// What makes the input's bytes unsigned, for the instructions that need it, and the byte that then stands for zero.
INLINE int unsigned_shift(const Args* args) { return HAS_TYPE(args->input, I8) ? 128 : 0; }
INLINE int unsigned_zero(const Args* args) { return input_zero_point(args) + unsigned_shift(args); }

// The pixel that an output's tap meets along an axis. It may lie in the padding.
#define WINDOW_INDEX(axis, output, tap) \
    ((output) * args->stride.axis - args->padding.axis + (tap) * args->dilation.axis)

#define HAS_PROLOGUE (HAS_INPUT_FACTORS || HAS_INPUT_ADDENDS || RECTIFIES_INPUT)

INLINE vreal prologue_terms(Tensor terms, Run run) {
    run.first = (Axes){terms.size.b > 1 ? run.first.b : 0, run.first.f};
    return read_reals(terms, run);
}

// A run that lies inside the input.
INLINE vaccum read_input(const Args* args, Run run) {
#pragma OPENCL FP_CONTRACT OFF
    vaccum v = READ_OPERANDS(args->input, promised_if(READS_WHOLE_VECTORS, run)) - (accum)input_zero_point(args);
#if HAS_INPUT_FACTORS
    v *= prologue_terms(args->input_factors, run);
#endif
#if HAS_INPUT_ADDENDS
    v += prologue_terms(args->input_addends, run);
#endif
#if RECTIFIES_INPUT
    v = where(v < 0, (vaccum)0, v);
#endif
    return v;
}

// The features of one pixel, which may lie in the padding.
INLINE vaccum read_padded(const Args* args, Axes at, long count) {
    const Axes size = args->input.size;
    const Axes source = {at.b, at.f, source_index(at.z, size.z), source_index(at.y, size.y),
                         source_index(at.x, size.x)};
    if ((source.z | source.y | source.x) < 0) return 0;
    return read_input(args, features_from(source, count));
}
