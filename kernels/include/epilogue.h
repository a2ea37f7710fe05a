// What follows a sum, for every kernel: bias, residual, activations, requantisation and the store.
//
// A kernel that defines SUMS_HOLD_RESIDUAL, which only floats allow, has added the residual already.
// If it IS_SWITCHED, the residual and a ReLU are arguments; selector_plugins.support.switches plans that.
//
// The NumPy reference mirrors this sequence operation for operation, so it must be neither reordered
// nor contracted: that is what makes every kernel return the same bits for integer data.
#include "weights.h"

// What the epilogue needs for some features. A loop over pixels loads these once, and then calls `finish`.
typedef struct {
    vint integer_bias, lowest_sum, highest_sum, output_zero_point;
    vreal bias, multiplier, output_factor, residual_scale, residual_zero_point, sum_factor, sum_scale, sum_floor;
    bool sums_hold_bias;
} Terms;

#define HAS_INTEGER_BIAS(args) (INTEGER_SUMS && HOLDS_INTEGERS((args)->bias))

INLINE void load_bias(const Args* args, Run run, Terms* terms) {
#if HAS_BIAS
    run = promised_if(WRITES_WHOLE_VECTORS, run);
    if (HAS_INTEGER_BIAS(args)) {
        terms->integer_bias = read_ints(args->bias, run);
        terms->lowest_sum = INT_MIN - min(terms->integer_bias, (vint)0);
        terms->highest_sum = INT_MAX - max(terms->integer_bias, (vint)0);
    } else {
        terms->bias = read_reals(args->bias, run);
    }
#endif
}

INLINE Terms load_terms(const Args* args, Run run) {
    Terms terms;
    terms.integer_bias = 0, terms.sums_hold_bias = false;
    if (!BIAS_PER_OUTPUT) load_bias(args, run, &terms);
#if QUANTIZED
    terms.multiplier = read_reals(args->multipliers, run);
    terms.output_factor = read_reals(args->output_factors, run);
    terms.output_zero_point = 0;
    terms.residual_zero_point = 0;
#endif
#if HAS_ZERO_POINTS
    terms.output_zero_point = read_ints(args->output_zero_point, run);
#endif
#if SCALES_RESIDUAL
    terms.residual_scale = read_reals(args->residual_scale, run);
#endif
#if SCALES_RESIDUAL && HAS_ZERO_POINTS
    terms.residual_zero_point = read_reals(args->residual_zero_point, run);
#endif
#if ROUNDS_SUM
    terms.sum_factor = read_reals(args->sum_factor, run);
    terms.sum_scale = read_reals(args->sum_scale, run);
    terms.sum_floor = HAS_TYPE(args->input, I8) ? CHAR_MIN : 0;
#endif
#if ROUNDS_SUM && HAS_ZERO_POINTS
    terms.sum_floor -= read_reals(args->sum_zero_point, run);
#endif
    return terms;
}

INLINE vint with_room_for_bias(Terms terms, vint sum) { return min(max(sum, terms.lowest_sum), terms.highest_sum); }

// Adds an integer bias to `count` sums, `step` apart, and clamps them first only if a total could overflow. That is
// quicker than in `finish`, which from then on expects it of every sum with these terms.
INLINE void add_bias_ahead(const Args* args, Terms* terms, vaccum* sums, const int count, const int step) {
#if HAS_BIAS && INTEGER_SUMS && !EXACT_OUTPUT && !BIAS_PER_OUTPUT
    if (!HAS_INTEGER_BIAS(args)) return;
    const Axes filter = filter_size(args);
    const long largest_sum = args->group_inputs * filter.z * filter.y * filter.x * 255 * 255;
    if (!ALL_LANES(abs(terms->integer_bias) < (uint)max(INT_MAX - largest_sum, 0L)))
        UNROLL for (int i = 0; i < count; i++) sums[i * step] = with_room_for_bias(*terms, sums[i * step]);
    UNROLL for (int i = 0; i < count; i++) sums[i * step] += terms->integer_bias;
    terms->sums_hold_bias = true;
#endif
}

#if EXACT_OUTPUT

INLINE void finish(const Args* args, Terms terms, Run run, vint sum) {
    if (BIAS_PER_OUTPUT) load_bias(args, run, &terms);
    VECTOR(long) total = CONVERT(long, sum);
#if HAS_BIAS
    total += CONVERT(long, terms.integer_bias);
#endif
#if HAS_RESIDUAL
    total += CONVERT(long, read_ints(args->residual, run));
#endif
#if SCALES_RESIDUAL
    total -= CONVERT(long, terms.residual_zero_point);
#endif
    vint v = SATURATE(int, total);
    ACTIVATE
    write_ints(args->output, run, v);
}

#else

// `v` is the sum, with the bias if that is an integer.
INLINE void finish_real(const Args* args, Terms terms, Run run, vreal v) {
#pragma OPENCL FP_CONTRACT OFF
    run = promised_if(WRITES_WHOLE_VECTORS, run);
#if QUANTIZED
    v *= terms.multiplier;
#endif
#if HAS_BIAS
    if (!HAS_INTEGER_BIAS(args)) v += terms.bias;
#endif
#if ROUNDS_SUM
    v *= terms.sum_factor;
    v = clamped(v, terms.sum_floor, terms.sum_floor + 255);
    v = (ROUNDS_AWAY ? round(v) : rint(v)) * terms.sum_scale;
#endif
#if SCALES_RESIDUAL
    v += (read_reals(args->residual, run) - terms.residual_zero_point) * terms.residual_scale;
#elif IS_SWITCHED
    if (args->adds_residual) v += read_reals(args->residual, run);
    v = where(v < (real)args->floor, (vreal)args->floor, v);
#elif HAS_RESIDUAL && !SUMS_HOLD_RESIDUAL
    v += read_reals(args->residual, run);
#endif

    ACTIVATE

#if QUANTIZED
    v *= terms.output_factor;
    if (HOLDS_INTEGERS(args->output)) {
        write_bytes(args->output, run, ROUNDS_AWAY ? round(v) : v, terms.output_zero_point);
        return;
    }
    v += CONVERT(REAL, terms.output_zero_point);
#endif
    write_reals(args->output, run, v);
}

INLINE void finish(const Args* args, Terms terms, Run run, vaccum sum) {
    if (BIAS_PER_OUTPUT) load_bias(args, run, &terms);
#if HAS_BIAS && INTEGER_SUMS
    if (HAS_INTEGER_BIAS(args) && !terms.sums_hold_bias) sum = with_room_for_bias(terms, sum) + terms.integer_bias;
#endif
    finish_real(args, terms, run, CONVERT(REAL, sum));
}

#endif

INLINE void write_output(const Args* args, Run run, vaccum sum) { finish(args, load_terms(args, run), run, sum); }
