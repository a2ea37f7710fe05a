// Depthwise convolution of bytes with NVIDIA's dp4a. byte_words.h has the method.
//
// A work-item computes four features of a strip of OUTPUTS pixels by `strip_rows`, and its neighbours the next
// features. The input is read in place, a row ahead. The last strip of a row, like the last four features, overlaps
// the one before.
#include "ranks.h"
#include "stored.h"
#include "ptx.h"

INLINE vint add_word_products(vint sums, VECTOR(uint) a, VECTOR(uint) b) {
#define LANE_PRODUCTS(lane) add_four_products(sums.s##lane, a.s##lane, b.s##lane)
    return (vint)(EACH_LANE(LANE_PRODUCTS));
}
#define ADD_WORD_PRODUCTS add_word_products
#include "byte_words.h"

INLINE void step_down(const Args* args, vword columns[SPAN][WORDS], const PACKED pixels[SPAN]) {
    UNROLL for (int i = 0; i < SPAN; i++) {
        const uint bytes = pixels[i] ^ unsigned_shift(args) * 0x01010101u;
        shift_older_words(columns[i]);
#define SHIFTED_LANE(lane) pick_bytes(columns[i][WORDS - 1].s##lane, bytes, 0x4321 + lane * 0x1000)
        columns[i][WORDS - 1] = (vword)(EACH_LANE(SHIFTED_LANE));
    }
}

WORK_GROUP depthwise_bytes_gpu(PARAMETERS) {
    const Args args = ARGS;
    const Axes place = place_at(&args, get_global_id(0), true);
    if (place.b >= args.places.b) return;
    const int f = min((int)place.f * WIDTH, (int)args.groups - WIDTH);
    const int x = min((int)place.x * OUTPUTS, (int)args.output.size.x - OUTPUTS);
    const int top = (int)place.y * (int)args.strip_rows, end = min(top + (int)args.strip_rows, (int)args.output.size.y);
    const int left = x * STRIDE_X - (int)args.padding.x;
    Tensor image = moved_by(args.input, short_position(args.input, (Axes){place.b, f}));
    image.pitch.x = PIXEL_PITCH;
    if (!ALIGNED_RUNS) image.alignment = 1;

    PACKED first_rows[FILTER_HEIGHT][SPAN], next_rows[STRIDE_Y][SPAN];
    int input_y = top * STRIDE_Y - (int)args.padding.y;
#define LOAD_ROW(pixels) load_pixels(&args, image, true, input_y++, left, SPAN, WIDTH, pixels)
    UNROLL for (int row = 0; row < FILTER_HEIGHT; row++) LOAD_ROW(first_rows[row]);
    const Run run = features_from((Axes){.f = f}, WIDTH);
    const HeldFilter filter = hold_filter(&args, place.f);
    Terms terms = load_terms(&args, run);
    vword columns[SPAN][WORDS] = {{0}};
    UNROLL for (int row = 0; row < FILTER_HEIGHT; row++) step_down(&args, columns, first_rows[row]);
    NO_UNROLL for (int y = top; y < end; y++) {
        UNROLL for (int row = 0; row < STRIDE_Y; row++) LOAD_ROW(next_rows[row]);
        vint sums[OUTPUTS];
        multiply_columns(sums, columns, &filter);
        add_bias_ahead(&args, &terms, sums, OUTPUTS, 1);
        UNROLL for (int i = 0; i < OUTPUTS; i++) {
            const Args placed = placed_at(&args, (Axes){place.b, 0, 0, y, x + i});
            finish(&placed, terms, run, sums[i]);
        }
        UNROLL for (int row = 0; row < STRIDE_Y; row++) step_down(&args, columns, next_rows[row]);
    }
}
