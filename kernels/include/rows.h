// Moving rows of pixels between the caller's tensors and scratch, where they lie as [pixel][feature].
//
// This is where layouts, types and padding end: the loops between stage_row and write_row see none of them.
// Staging stores whole vectors from left to right, and so may write over the WIDTH elements after a pixel.
// Writing loads WIDTH pixels at a time. Both need that much room at the end of their buffers.
// HAS_FEW_CHANNELS promises at most four, for a quicker way from planes such as those of RGB.
#include "convolution.h"
#include "short_products.h"
#include "transpose.h"

typedef OPERAND operand;

#if BYTE_WORDS  // which cannot hold a pixel less its zero point
#define STAGED(value) CONVERT(OPERAND, (value) + unsigned_zero(args))
#elif PAIRS_LINES  // so that a pixel can be either short of a pair without a shift
#define STAGED in_both_shorts
#else
#define STAGED(value) CONVERT(OPERAND, value)
#endif

#define IS_TRANSPOSING(args) (!WRITES_WHOLE_VECTORS && (args)->output.unit_axis == AXIS_X)

typedef struct {
    int begin, end;
} Range;

// Which of `count` pixels, `step` apart from `first`, lie inside the input. Resolves the padding of z and y.
INLINE Range inside_input(const Args* args, Axes* first, long step, int count) {
    const Axes size = args->input.size;
    first->z = source_index(first->z, size.z);
    first->y = source_index(first->y, size.y);
    if ((first->z | first->y) < 0) return (Range){0, 0};
    const long before = max(-first->x, 0L), remaining = max(size.x - first->x, 0L);
    const long begin = step == 1 ? before : divide_up(before, step);
    const long end = step == 1 ? remaining : divide_up(remaining, step);
    return (Range){min(begin, (long)count), min(end, (long)count)};
}

// The pixels from `begin` to `end` of a row, all of which are padding.
INLINE void stage_padding(const Args* args, Axes first, long step, int begin, int end, int channels, global operand* to,
                          long pitch) {
    if (PADDING_MODE == PAD_ZEROS && pitch <= divide_up(channels, WIDTH) * WIDTH) {
        NO_UNROLL for (long i = begin * pitch; i < (end - 1) * pitch + channels && begin < end; i += WIDTH)
            STORE(STAGED((vaccum)0), to + i);
        return;
    }
    NO_UNROLL for (int i = begin; i < end; i++)
        for (int c = 0; c < channels; c += WIDTH) {
            const Axes at = {first.b, first.f + c, first.z, first.y, first.x + i * step};
            const vaccum value = PADDING_MODE == PAD_ZEROS ? 0 : read_padded(args, at, channels - c);
            STORE(STAGED(value), to + i * pitch + c);
        }
}

// Copies `count` elements, `step` apart along an axis from `first`. If there are WIDTH or more it writes no others.
INLINE void stage_run(const Args* args, Axes first, const int axis, long step, long count, global operand* to) {
    const long first_feature = IS_BLOCKED(args->input) ? first.f : 0;
    Args moved = *args;
    first.f -= first_feature;
    moved.input = from_position(args->input, first);
#define RUN_AT(i, count)                                                     \
    (axis == AXIS_F ? features_from((Axes){.f = first_feature + (i)}, count) \
                    : pixels_from((Axes){.f = first_feature, .x = (i) * step}, step, count))
#define STAGE_VECTOR(i, count) STORE(STAGED(read_input(&moved, RUN_AT(i, count))), to + (i))
    if (!READS_WHOLE_VECTORS && count < WIDTH) {
        STAGE_VECTOR(0, count);
        return;
    }
    long i = 0;
    if (args->input.unit_axis == axis)
        for (; i + 4 * WIDTH <= count; i += 4 * WIDTH)
            UNROLL for (int n = 0; n < 4; n++) STAGE_VECTOR(i + n * WIDTH, WIDTH);
    for (; i < count; i += WIDTH) STAGE_VECTOR(min(i, count - WIDTH), WIDTH);
}

INLINE void stage_transposed(const Args* args, Axes first, long step, int count, int channels, global operand* to,
                             long pitch) {
    const int pixels = min(count, WIDTH);
    // The last channels go first, as their vectors reach into the next pixel.
    for (int c = (channels - 1) / WIDTH * WIDTH; c >= 0; c -= WIDTH)
        for (int next = 0; next < count; next += WIDTH) {
            const int i = min(next, count - pixels);  // the last square overlaps the one before
            Args moved = *args;
            moved.input = from_position(args->input,
                                        (Axes){first.b, first.f + c, first.z, first.y, first.x + i * step});
            vaccum square[WIDTH];
#if HAS_FEW_CHANNELS
            if (pixels == WIDTH) {
                vaccum rows[4];
                UNROLL for (int row = 0; row < 4; row++)
                    rows[row] = read_input(&moved, pixels_from((Axes){.f = min(row, channels - 1)}, step, WIDTH));
                TRANSPOSE_FOURS(rows)
                operand mixed[4][WIDTH];
                UNROLL for (int row = 0; row < 4; row++) STORE(STAGED(rows[row]), mixed[row]);
                global operand* pixel = to + i * pitch;
                UNROLL for (int n = 0; n < WIDTH; n++, pixel += pitch) vstore4(vload4(n / 4, mixed[n % 4]), 0, pixel);
                continue;
            }
#endif
            if (pixels == WIDTH && step == 1) {
                UNROLL for (int row = 0; row < WIDTH; row++)
                    square[row] = read_input(&moved, pixels_from((Axes){.f = min(row, channels - c - 1)}, 1, WIDTH));
            } else {
                vaccum rows[WIDTH];
                NO_UNROLL for (int row = 0; row < WIDTH; row++) {
                    const Run run = pixels_from((Axes){.f = row}, step, pixels);
                    rows[row] = c + row < channels ? read_input(&moved, run) : rows[0];
                }
                UNROLL for (int row = 0; row < WIDTH; row++) square[row] = rows[row];
            }
            TRANSPOSE(square)
            global operand* pixel = to + i * pitch + c;
            UNROLL for (int row = 0; row < WIDTH; row++, pixel += pitch)
                if (row < pixels) STORE(STAGED(square[row]), pixel);
        }
}

// Copies `channels` features of `count` pixels, `step` apart along x from `first`, which may be padding.
NO_INLINE void stage_row(const Args* given, Axes first, long step, int count, int channels, global operand* to,
                         long pitch) {
    RECEIVE_ARGS(given);
    const Range inside = inside_input(args, &first, step, count);
    const Axes start = {first.b, first.f, first.z, first.y, first.x + inside.begin * step};
    const int pixels = inside.end - inside.begin;
    const Tensor input = args->input;
    stage_padding(args, first, step, 0, inside.begin, channels, to, pitch);
    if (HAS_PROLOGUE && channels >= WIDTH) {
        // The prologue needs each run's true place, which the quicker ways below do not keep.
        for (int i = inside.begin; i < inside.end; i++)
            for (int next = 0; next < channels; next += WIDTH) {
                const int c = vector_start(next, channels);
                const Axes at = {first.b, first.f + c, first.z, first.y, first.x + i * step};
                STORE(STAGED(read_input(args, features_from(at, WIDTH))), to + i * pitch + c);
            }
    } else if (!READS_WHOLE_VECTORS && input.unit_axis == AXIS_X && !HAS_PROLOGUE) {
        stage_transposed(args, start, step, pixels, channels, to + inside.begin * pitch, pitch);
    } else if (!READS_WHOLE_VECTORS && channels < WIDTH && (pitch != channels || HAS_PROLOGUE)) {
        Axes at = start;
        for (int i = inside.begin; i < inside.end; i++, at.x += step)
            STORE(STAGED(read_input(args, features_from(at, channels))), to + i * pitch);
    } else {
        // Pixels without gaps between them, on either side, are one long run.
        const bool is_plain = input.unit_axis == AXIS_F && !IS_BLOCKED(input);
        const bool is_flat = is_plain && pitch == channels && input.pitch.x * step == pitch;
        for (int i = 0; i < (is_flat ? min(pixels, 1) : pixels); i++) {
            const Axes at = {start.b, start.f, start.z, start.y, start.x + i * step};
            stage_run(args, at, AXIS_F, 1, is_flat ? pixels * pitch : channels, to + (inside.begin + i) * pitch);
        }
    }
    stage_padding(args, first, step, inside.end, count, channels, to, pitch);
}

// Finishes and stores the sums for `features` features of `count` pixels, `step` apart along x from `first`.
// The features are in vectors as panel.h has them.
NO_INLINE void write_row(const Args* given, Axes first, long step, int count, int features, global const accum* from,
                         long pitch) {
    RECEIVE_ARGS(given);
    const int lanes = min(args->group_outputs, (long)WIDTH);
    for (int f = 0; f < features; f += WIDTH) {
        const long feature = first.f + min(f, features - lanes);
        Axes at = {first.b, feature, first.z, first.y, first.x};
        if (!IS_TRANSPOSING(args)) {
            const Terms terms = load_terms(args, features_from(at, lanes));
            if (WRITES_WHOLE_VECTORS || lanes == WIDTH)
                for (int i = 0; i < count; i++, at.x += step)
                    finish(args, terms, features_from(at, WIDTH), LOAD(from + i * pitch + f));
            else
                for (int i = 0; i < count; i++, at.x += step)
                    finish(args, terms, features_from(at, lanes), LOAD(from + i * pitch + f));
            continue;
        }
        const int pixels = min(count, WIDTH);
        for (int next = 0; next < count; next += WIDTH) {
            const int i = min(next, count - pixels);
            vaccum square[WIDTH];
            UNROLL for (int row = 0; row < WIDTH; row++) square[row] = LOAD(from + (i + row) * pitch + f);
            TRANSPOSE(square)
            at.f = feature, at.x = first.x + i * step;
            if (pixels == WIDTH && step == 1 && lanes == WIDTH) {
                UNROLL for (int row = 0; row < WIDTH; row++, at.f++)
                    write_output(args, pixels_from(at, 1, WIDTH), square[row]);
            } else {
                vaccum rows[WIDTH];
                UNROLL for (int row = 0; row < WIDTH; row++) rows[row] = square[row];
                NO_UNROLL for (int row = 0; row < lanes; row++, at.f++)
                    write_output(args, pixels_from(at, step, pixels), rows[row]);
            }
        }
    }
}
