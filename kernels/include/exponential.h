// `exp` and `erfc` of a vector. On a CPU a built-in one is a call, around which a register tile would have to be saved.
#include "vector.h"

#if !EXACT_OUTPUT
INLINE vreal exponential(vreal x) {
    if (SIMT || sizeof(real) > sizeof(float)) return exp(x);
    typedef VECTOR(float) vfloat;
    vfloat v = CONVERT(float, x);
    v = where(v < -105, (vfloat)-105, v), v = where(v > 89, (vfloat)89, v);
    // v = n ln 2 + r, with n in the low bits of `shifted`. The series of exp(r) is within an ulp after its eighth term.
    const vfloat shifted = fma(v, (vfloat)M_LOG2E_F, (vfloat)0x1.8p23f), n = shifted - 0x1.8p23f;
    const vfloat r = fma(n, (vfloat)0x1.05c61p-29f, fma(n, (vfloat)-M_LN2_F, v));
    vfloat series = 1.0f / 5040;
    const float terms[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
    UNROLL for (int i = 0; i < 7; i++) series = fma(series, r, (vfloat)terms[i]);
    // In two factors, 2^n reaches infinity and the numbers below the smallest normal one.
    const vint whole = JOIN(as_, VECTOR(int))(shifted) - as_int(0x1.8p23f), part = whole >> 1;
#define POWER_OF_TWO(n) JOIN(as_, VECTOR(float))(((n) + 127) << 23)
    return CONVERT(REAL, series * POWER_OF_TWO(part) * POWER_OF_TWO(whole - part));
}

INLINE vreal error_complement(vreal x) {
    if (SIMT || sizeof(real) > sizeof(float)) return erfc(x);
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
