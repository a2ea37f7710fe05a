// A filter sliding along one axis, so that each value loaded serves all the outputs whose windows hold it.
//
// The including kernel defines SLIDE_INPUT(position, v) and SLIDE_WEIGHT(tap), and the constants
// SLIDE_OUTPUTS, SLIDE_VECTORS (side by side, sharing the weights), SLIDE_TAPS, SLIDE_STRIDE and SLIDE_DILATION.
#include "operands.h"

// An element of the input, for a kernel that reads it in place.
#if READS_HALVES
typedef ushort pixel;
#define LOAD_PIXEL(from) LOAD_HALVES((global const half*)(from))
#else
typedef OPERAND pixel;
#define LOAD_PIXEL LOAD
#endif

#define SLIDE_SPAN ((SLIDE_OUTPUTS - 1) * SLIDE_STRIDE + (SLIDE_TAPS - 1) * SLIDE_DILATION + 1)

#if PAIRS_LINES
#define slide_add add_short_products
#elif OPERAND_IS_INT
#define slide_add(a, b, sum) ((a) * (b) + (sum))
#else
#define slide_add fma
#endif

// Adds the input at one position to each output whose window holds it.
#define SLIDE_AT(sums, position)                                                                       \
    UNROLL for (int output = 0; output < SLIDE_OUTPUTS; output++) {                                    \
        const int reach = position - output * SLIDE_STRIDE, tap = reach / SLIDE_DILATION;              \
        if (reach < 0 || reach % SLIDE_DILATION || tap >= SLIDE_TAPS) continue;                        \
        UNROLL for (int v = 0; v < SLIDE_VECTORS; v++)                                                 \
            sums[output][v] = slide_add(SLIDE_INPUT(position, v), SLIDE_WEIGHT(tap), sums[output][v]); \
    }

#define SLIDE(sums) UNROLL for (int position = 0; position < SLIDE_SPAN; position++) SLIDE_AT(sums, position)
