// Products and sums in the type OPERAND, which for small integers may be float.
#include "convolution.h"

typedef VECTOR(OPERAND) voperand;

// Whole sums that were made in float can stay there, if float holds the bias too.
#if INTEGER_SUMS && !OPERAND_IS_INT && !EXACT_OUTPUT && !BIAS_PER_OUTPUT
INLINE bool can_finish_operands(Terms terms) { return ALL_LANES(abs(terms.integer_bias) <= 1u << 24); }
INLINE void finish_operands(const Args* args, Terms terms, Run run, voperand sum) {
    finish_real(args, terms, run, CONVERT(REAL, sum) + CONVERT(REAL, terms.integer_bias));
}
#else
INLINE bool can_finish_operands(Terms terms) { return true; }
INLINE void finish_operands(const Args* args, Terms terms, Run run, voperand sum) {
    finish(args, terms, run, CONVERT(SUM, sum));
}
#endif
