// A sum of vectors. If IS_LONG_SUM, it keeps what each addition loses, so that its error does not grow with its length.
#include "vector.h"

typedef struct {
    vreal value, lost;
} LongSum;

INLINE LongSum plus(LongSum sum, vreal term) {
    if (!IS_LONG_SUM) return (LongSum){sum.value + term};
    const vreal corrected = term + sum.lost, value = sum.value + corrected;
    return (LongSum){value, where(fabs(value) < INFINITY, corrected - (value - sum.value), (vreal)0)};
}
