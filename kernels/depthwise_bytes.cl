// Depthwise convolution of bytes with x86's VNNI, with features across the lanes of a vector.
//
// A job is a strip of OUTPUTS pixels by some rows and features, and goes down it for one vector of features at a time.
// For each column of the input, a lane's WORDS hold the last rows of its channel, a byte each, oldest first. So a step
// down is a shift, and one instruction multiplies four taps. The input is read in place.
#include "byte_products.h"
#include "convolution.h"
#include "jobs.h"

#define WORDS ((FILTER_HEIGHT + 3) / 4)
#define SPAN ((OUTPUTS - 1) * STRIDE_X + (FILTER_WIDTH - 1) * DILATION_X + 1)
#define IS_PADDING (LONG_MIN / 2)  // as an offset, it stays far from the real ones when another is added
#define FOR_EACH_WORD(k, x) UNROLL for (int k = 0; k < WORDS; k++) UNROLL for (int x = 0; x < FILTER_WIDTH; x++)

typedef VECTOR(uint) vword;

// A weight less its zero point may be 255, so it is a sum of signed bytes, with a pass for each.
typedef struct {
    vword words[MOST_PASSES][WORDS][FILTER_WIDTH];
    int passes;
    vint first_sum;  // which takes the input's zero point out again
} Filter;

INLINE int to_unsigned(const Args* args) { return HAS_TYPE(args->input, I8) ? 128 : 0; }

INLINE void load_filter(const Args* args, long feature, Filter* filter) {
    global const OPERAND* weights = args->lines + divide_up(feature, WIDTH) * WIDTH * FILTER_HEIGHT * FILTER_WIDTH;
    vint sum = 0, is_needed[MOST_PASSES] = {0};
    FOR_EACH_WORD(k, x) {
        vword words[MOST_PASSES] = {0};
        UNROLL for (int byte = 0; byte < 4; byte++) {
            const int y = FILTER_HEIGHT - 4 * (WORDS - k) + byte;
            vint rest = y < 0 ? 0 : CONVERT(int, LOAD(weights + (y * FILTER_WIDTH + x) * WIDTH));
            sum += rest;
            UNROLL for (int pass = 0; pass < MOST_PASSES; pass++) {
                const vint term = clamp(rest, CHAR_MIN, CHAR_MAX);
                words[pass] |= CONVERT(uint, term & 0xFF) << 8 * byte;
                is_needed[pass] |= term, rest -= term;
            }
        }
        UNROLL for (int pass = 0; pass < MOST_PASSES; pass++) filter->words[pass][k][x] = words[pass];
    }
    filter->passes = 1;
    UNROLL for (int pass = 1; pass < MOST_PASSES; pass++) filter->passes += __builtin_reduce_or(is_needed[pass]) != 0;
    filter->first_sum = sum * -(input_zero_point(args) + to_unsigned(args));
}

INLINE void step_down(const Args* args, vword columns[SPAN][WORDS], global const uchar* image, long y,
                      const long* offsets) {
    const long source = source_index(y, args->input.size.y);
    const long row = source < 0 ? IS_PADDING : source * args->input.pitch.y;
    UNROLL for (int i = 0; i < SPAN; i++) {
        const long offset = row + offsets[i];
        global const uchar* pixel = offset < IS_PADDING / 2 ? OWN(args, padding_pixel) : image + offset;
        const vword bytes = CONVERT(uint, LOAD(pixel)) ^ to_unsigned(args);
        UNROLL for (int k = 0; k < WORDS; k++)
            columns[i][k] = columns[i][k] >> 8 | (k + 1 < WORDS ? columns[i][k + 1] : bytes) << 24;
    }
}

INLINE void add_pass(vint sums[OUTPUTS], const vword columns[SPAN][WORDS], const vword weights[WORDS][FILTER_WIDTH]) {
    FOR_EACH_WORD(k, x) UNROLL for (int i = 0; i < OUTPUTS; i++)
        sums[i] = ADD_WORD_PRODUCTS(sums[i], columns[i * STRIDE_X + x * DILATION_X][k], weights[k][x]);
}

// `offsets` has each column's in a row of the input.
NO_INLINE void convolve_strip(const Args* given, Axes first, long rows, const long* offsets) {
    RECEIVE_ARGS(given);
    global const uchar* image = (global const uchar*)from_position(args->input, (Axes){first.b, first.f}).data;
    Terms terms = load_terms(args, features_from(first, WIDTH));
    Filter filter;
    load_filter(args, first.f, &filter);
    vword columns[SPAN][WORDS] = {{0}};
    long y = first.y * args->stride.y - args->padding.y;
    for (long steps = FILTER_HEIGHT; rows > 0; rows--, first.y++, steps = args->stride.y) {
        NO_UNROLL for (; steps > 0; steps--) step_down(args, columns, image, y++, offsets);
        vint sums[OUTPUTS];
        UNROLL for (int i = 0; i < OUTPUTS; i++) sums[i] = filter.first_sum;
        add_pass(sums, columns, filter.words[0]);
        NO_UNROLL for (int pass = 1; pass < filter.passes; pass++) add_pass(sums, columns, filter.words[pass]);
        add_bias_ahead(args, &terms, sums, OUTPUTS, 1);
        UNROLL for (int i = 0; i < OUTPUTS; i++)
            finish(args, terms, features_from((Axes){first.b, first.f, 0, first.y, first.x + i}, WIDTH), sums[i]);
    }
}

// The last strip of a row, like the last vector of features, overlaps the one before.
WORKER depthwise_bytes(PARAMETERS) {
    const Args args = ARGS;
    const Axes size = args.output.size, box = args.box;
    STORE((VECTOR(uchar))input_zero_point(&args), OWN(&args, padding_pixel));
    FOR_EACH_JOB(job, &args) {
        const Axes at = unravel(job, args.boxes);
        Axes first = {at.b, 0, 0, at.y * box.y, min(at.x * OUTPUTS, size.x - OUTPUTS)};
        long offsets[SPAN];
        NO_UNROLL for (int i = 0; i < SPAN; i++) {
            const long source = source_index(first.x * STRIDE_X - args.padding.x + i, args.input.size.x);
            offsets[i] = source < 0 ? IS_PADDING : source * args.input.pitch.x;
        }
        for (long f = at.f * box.f; f < min((at.f + 1) * box.f, size.f); f += WIDTH) {
            first.f = vector_start(f, size.f);
            convolve_strip(&args, first, min(box.y, size.y - first.y), offsets);
        }
    }
}
