// What follows a sum, for every kernel: bias, residual, activations, requantisation and the store.
//
// The NumPy reference mirrors this sequence operation for operation, so it must be neither reordered
// nor contracted: that is what makes every kernel return the same bits for integer data.
#include "weights.h"

#if EXACT_OUTPUT

INLINE void write_output(const Args* args, Run run, vint sum) {
    VECTOR(long) total = CONVERT(long, sum);
#if HAS_BIAS
    total += CONVERT(long, read_ints(args->bias, run));
#endif
#if HAS_RESIDUAL
    total += CONVERT(long, read_ints(args->residual, run));
#endif
#if SCALES_RESIDUAL && HAS_ZERO_POINTS
    total -= CONVERT(long, read_ints(args->residual_zero_point, run));
#endif
    vint v = SATURATE(int, total);
    ACTIVATE
    write_ints(args->output, run, v);
}

#else

INLINE void write_output(const Args* args, Run run, vaccum sum) {
#pragma OPENCL FP_CONTRACT OFF
#if HAS_BIAS && INTEGER_SUMS
    if (HOLDS_INTEGERS(args->bias)) sum = add_sat(sum, read_ints(args->bias, run));
#endif
    vreal v = CONVERT(REAL, sum);
#if QUANTIZED
    v *= read_reals(args->multipliers, run);
#endif
#if HAS_BIAS
    if (!(INTEGER_SUMS && HOLDS_INTEGERS(args->bias))) v += read_reals(args->bias, run);
#endif

#if HAS_RESIDUAL
    vreal residual = read_reals(args->residual, run);
#if SCALES_RESIDUAL && HAS_ZERO_POINTS
    residual -= read_reals(args->residual_zero_point, run);
#endif
#if SCALES_RESIDUAL
    residual *= read_reals(args->residual_scale, run);
#endif
    v += residual;
#endif

    ACTIVATE

#if QUANTIZED
    v *= read_reals(args->output_factors, run);
    if (HOLDS_INTEGERS(args->output)) v = ROUND(v);
#endif
#if HAS_ZERO_POINTS
    v += read_reals(args->output_zero_point, run);
#endif
    write_reals(args->output, run, v);
}

#endif
