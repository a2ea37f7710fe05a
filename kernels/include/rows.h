// Moving rows of pixels between the caller's tensors and scratch, where they lie as [pixel][feature].
//
// This is where layouts, types and padding end: the loops between stage_row and write_row see none of them.
// A pixel's pitch in scratch is a whole number of vectors, and a buffer has room for WIDTH more pixels.
#include "convolution.h"
#include "transpose.h"

typedef OPERAND operand;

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

INLINE void stage_padding(const Args* args, Axes at, int channels, global operand* to) {
    for (int c = 0; c < channels; c += WIDTH) {
        const Axes features = {at.b, at.f + c, at.z, at.y, at.x};
        const vaccum value = PADDING_MODE == PAD_ZEROS ? 0 : read_padded(args, features, channels - c);
        STORE(CONVERT(OPERAND, value), to + c);
    }
}

// Copies `channels` features of `count` pixels, `step` apart along x from `first`, which may be padding.
INLINE void stage_row(const Args* args, Axes first, long step, int count, int channels, global operand* to, long pitch) {
    const Range inside = inside_input(args, &first, step, count);
    const int outside = count - (inside.end - inside.begin);
    NO_UNROLL for (int n = 0; n < outside; n++) {
        const int i = n < inside.begin ? n : n - inside.begin + inside.end;
        stage_padding(args, (Axes){first.b, first.f, first.z, first.y, first.x + i * step}, channels, to + i * pitch);
    }

    if (args->input.unit_axis != AXIS_X) {
        for (int i = inside.begin; i < inside.end; i++) {
            Axes at = {first.b, first.f, first.z, first.y, first.x + i * step};
            int c = 0;
            for (; c + WIDTH <= channels; c += WIDTH, at.f += WIDTH)
                STORE(CONVERT(OPERAND, read_input(args, features_from(at, WIDTH))), to + i * pitch + c);
            if (c < channels)
                STORE(CONVERT(OPERAND, read_input(args, features_from(at, channels - c))), to + i * pitch + c);
        }
        return;
    }

    const int pixels = min(inside.end - inside.begin, WIDTH);
    for (int c = 0; c < channels; c += WIDTH)
        for (int next = inside.begin; next < inside.end; next += WIDTH) {
            const int i = min(next, inside.end - pixels);  // the last square overlaps the one before
            vaccum square[WIDTH];
            UNROLL for (int row = 0; row < WIDTH; row++) {
                const Axes at = {first.b, first.f + min(c + row, channels - 1), first.z, first.y, first.x + i * step};
                square[row] = read_input(args, pixels_from(at, step, pixels));
            }
            TRANSPOSE(square)
            UNROLL for (int row = 0; row < WIDTH; row++)
                if (row < pixels) STORE(CONVERT(OPERAND, square[row]), to + (i + row) * pitch + c);
        }
}

// Finishes and stores the sums for `features` features of `count` pixels, `step` apart along x from `first`.
INLINE void write_row(const Args* args, Axes first, long step, int count, int features, global const accum* from, long pitch) {
    if (args->output.unit_axis != AXIS_X) {
        for (int i = 0; i < count; i++) {
            Axes at = {first.b, first.f, first.z, first.y, first.x + i * step};
            int f = 0;
            for (; f + WIDTH <= features; f += WIDTH, at.f += WIDTH)
                write_output(args, features_from(at, WIDTH), LOAD(from + i * pitch + f));
            if (f < features) write_output(args, features_from(at, features - f), LOAD(from + i * pitch + f));
        }
        return;
    }

    const int pixels = min(count, WIDTH);
    for (int f = 0; f < features; f += WIDTH)
        for (int next = 0; next < count; next += WIDTH) {
            const int i = min(next, count - pixels);
            vaccum square[WIDTH];
            UNROLL for (int row = 0; row < WIDTH; row++) square[row] = LOAD(from + (i + row) * pitch + f);
            TRANSPOSE(square)
            Axes at = {first.b, first.f + f, first.z, first.y, first.x + i * step};
            NO_UNROLL for (int row = 0; row < min(features - f, WIDTH); row++, at.f++)
                write_output(args, pixels_from(at, step, pixels), square[row]);
        }
}
