// Depthwise filters on bytes, four taps to an instruction. selector_plugins.support.byte_words plans them.
//
// A strip of OUTPUTS pixels goes down the image. For each column of its input, a lane's WORDS hold the last rows of
// that lane's channel, an unsigned byte each, oldest first; so a step down is a shift. The including kernel first
// defines ADD_WORD_PRODUCTS.
#include "byte_filter.h"
#include "convolution.h"

#define SPAN ((OUTPUTS - 1) * STRIDE_X + (FILTER_WIDTH - 1) * DILATION_X + 1)

// A vector's filters, with the first pass at hand.
typedef struct {
    global const Filter* packed;
    vword words[WORDS][FILTER_WIDTH];
    vint first_sum;  // which takes the input's zero point out again
    int passes;
} HeldFilter;

INLINE HeldFilter hold_filter(const Args* args, int vector) {
    HeldFilter held;
    held.packed = (global const Filter*)args->filters + vector;
    FOR_EACH_WORD(k, x) held.words[k][x] = held.packed->words[0][k][x];
    held.first_sum = held.packed->sum * -unsigned_zero(args);
    held.passes = MOST_PASSES > 1 ? held.packed->passes.s0 : 1;
    return held;
}

// All but the last word of a column, whose new byte the kernel shifts in.
INLINE void shift_older_words(vword column[WORDS]) {
    UNROLL for (int k = 0; k + 1 < WORDS; k++) column[k] = column[k] >> 8 | column[k + 1] << 24;
}

INLINE void multiply_columns(vint sums[OUTPUTS], vword columns[SPAN][WORDS], const HeldFilter* filter) {
#define ADD_PASS(weights)                                        \
    FOR_EACH_WORD(k, x) UNROLL for (int i = 0; i < OUTPUTS; i++) \
        sums[i] = ADD_WORD_PRODUCTS(sums[i], columns[i * STRIDE_X + x * DILATION_X][k], weights[k][x])
    UNROLL for (int i = 0; i < OUTPUTS; i++) sums[i] = filter->first_sum;
    ADD_PASS(filter->words);
    NO_UNROLL for (int pass = 1; pass < filter->passes; pass++) ADD_PASS(filter->packed->words[pass]);
}
