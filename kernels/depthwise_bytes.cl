// Depthwise convolution of bytes with x86's VNNI, with features across the lanes. byte_words.h has the method.
//
// A job is a strip of OUTPUTS pixels by some rows and features, and goes down it for one vector of features at a time.
// The input is read in place. The last strip of a row, like the last vector of features, overlaps the one before.
#include "byte_products.h"
#include "byte_words.h"
#include "jobs.h"

#define IS_PADDING (LONG_MIN / 2)  // as an offset, it stays far from the real ones when another is added

INLINE void step_down(const Args* args, vword columns[SPAN][WORDS], global const uchar* image, long y,
                      const long* offsets) {
    const long source = source_index(y, args->input.size.y);
    const long row = source < 0 ? IS_PADDING : source * args->input.pitch.y;
    UNROLL for (int i = 0; i < SPAN; i++) {
        const long offset = row + offsets[i];
        global const uchar* pixel = offset < IS_PADDING / 2 ? OWN(args, padding_pixel) : image + offset;
        shift_older_words(columns[i]);
        columns[i][WORDS - 1] = columns[i][WORDS - 1] >> 8 | (CONVERT(uint, LOAD(pixel)) ^ unsigned_shift(args)) << 24;
    }
}

// `offsets` has each column's in a row of the input.
NO_INLINE void convolve_strip(const Args* given, Axes first, long rows, const long* offsets) {
    RECEIVE_ARGS(given);
    global const uchar* image = (global const uchar*)from_position(args->input, (Axes){first.b, first.f}).data;
    const HeldFilter filter = hold_filter(args, divide_up(first.f, WIDTH));
    Terms terms = load_terms(args, features_from(first, WIDTH));
    vword columns[SPAN][WORDS] = {{0}};
    long y = first.y * args->stride.y - args->padding.y;
    for (long steps = FILTER_HEIGHT; rows > 0; rows--, first.y++, steps = args->stride.y) {
        NO_UNROLL for (; steps > 0; steps--) step_down(args, columns, image, y++, offsets);
        vint sums[OUTPUTS];
        multiply_columns(sums, columns, &filter);
        add_bias_ahead(args, &terms, sums, OUTPUTS, 1);
        UNROLL for (int i = 0; i < OUTPUTS; i++)
            finish(args, terms, features_from((Axes){first.b, first.f, 0, first.y, first.x + i}, WIDTH), sums[i]);
    }
}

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
