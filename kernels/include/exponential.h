// `exp` and `erfc` of a vector. On a CPU a built-in one is a call, around which a register tile would have to be saved.
#include "vector.h"

#if !EXACT_OUTPUT
#define USES_BUILT_IN (SIMT || sizeof(real) > sizeof(float))
typedef VECTOR(float) vfloat;
#define POWER_OF_TWO(n) JOIN(as_, VECTOR(float))(((n) + 127) << 23)

// The factor with which exp(x) = factor 2^n, for x raised to `least`. It is about 2, so that 2^n is finite.
INLINE vfloat exponential_factor(vreal x, float least, vint* n) {
    vfloat v = CONVERT(float, x);
    v = where(v < least, (vfloat)least, v), v = where(v > 89, (vfloat)89, v);
    // v = n ln 2 + r, with n in the low bits of `shifted`. The series is a minimax fit of exp(r), within 5e-9.
    const vfloat shifted = fma(v, (vfloat)M_LOG2E_F, (vfloat)0x1.8p23f), whole = shifted - 0x1.8p23f;
    const vfloat r = fma(whole, (vfloat)0x1.05c61p-29f, fma(whole, (vfloat)-M_LN2_F, v));
    const float terms[] = {0.00138145173f, 0.00836875569f, 0.0416683927f, 0.166665196f, 0.49999994f, 1, 1};
    vfloat series = 2 * terms[0];
    UNROLL for (int i = 1; i < 7; i++) series = fma(series, r, (vfloat)(2 * terms[i]));
    *n = JOIN(as_, VECTOR(int))(shifted) - as_int(0x1.8p23f) - 1;
    return series;
}

INLINE vreal exponential(vreal x) {
    if (USES_BUILT_IN) return exp(x);
    vint n;
    const vfloat factor = exponential_factor(x, -105, &n);
    // In two parts, 2^n reaches the numbers below the smallest normal one.
    return CONVERT(REAL, factor * POWER_OF_TWO(n >> 1) * POWER_OF_TWO(n - (n >> 1)));
}

// Quicker, as the smallest powers do not count beside 1.
INLINE vreal one_plus_exponential(vreal x) {
    if (USES_BUILT_IN) return 1 + exp(x);
    vint n;
    const vfloat factor = exponential_factor(x, -20, &n);
    return CONVERT(REAL, fma(factor, POWER_OF_TWO(n), (vfloat)1));
}

INLINE vreal error_complement(vreal x) {
    if (USES_BUILT_IN) return erfc(x);
    // erfc(a) = exp(-a^2) t P(t). P is a minimax fit, within 1.3e-7 (relative) up to where the result underflows.
    const vreal a = where(fabs(x) > 11, (vreal)11, fabs(x)), t = 3 / (3 + a), square = a * a;
    const float terms[] = {-0.125094414f, 0.403072268f, -0.266173154f, 0.339271337f,
                           0.0807518214f, 0.193852589f, 0.186162874f, 0.18815653f};
    vreal series = terms[0];
    UNROLL for (int i = 1; i < 8; i++) series = fma(series, t, (vreal)terms[i]);
    const vreal tail = fma(t, fma(-a, a, square), t) * series * exponential(-square);  // with the square's rounding
    return where(x < 0, 2 - tail, tail);
}
#endif
