// A work-item computes one row of the output, PIXELS outputs at a time. The input is [b][y][x][channel] and
// the filters are [feature][tap][channel], so a vector holds WIDTH channels, and its lanes are added at the end.
#include "convolution.h"

INLINE void add_tap(const Args* args, Axes output, Axes tap, global const float* weights, vreal* sums) {
    const Tensor input = args->input;
    const long y = output.y * args->stride.y - args->padding.y + tap.y;
    const long x = output.x * args->stride.x - args->padding.x + tap.x;
    if (y >= 0 && y < input.size.y && x >= 0 && x + (PIXELS - 1) * args->stride.x < input.size.x) {
        global const float* pixels = (global const float*)input.data + position(input, (Axes){output.b, 0, 0, y, x});
        for (long c = 0; c < input.size.f; c += WIDTH)
            UNROLL for (int i = 0; i < PIXELS; i++)
                sums[i] = fma(LOAD(pixels + i * args->stride.x * input.pitch.x + c), LOAD(weights + c), sums[i]);
    } else {  // some of the pixels are padding
        for (long c = 0; c < input.size.f; c += WIDTH)
            UNROLL for (int i = 0; i < PIXELS; i++) {
                const Axes pixel = {output.b, c, 0, y, x + i * args->stride.x};
                sums[i] = fma(read_padded(args, pixel, WIDTH), LOAD(weights + c), sums[i]);
            }
    }
}

kernel void convolve(PARAMETERS) {
    const Args args = ARGS;
    const Axes size = args.output.size, filter = filter_size(&args);
    Axes output = {.b = get_global_id(0) / size.y, .y = get_global_id(0) % size.y};
    for (output.x = 0; output.x < size.x; output.x += PIXELS) {
        global const float* weights = args.filters;
        for (output.f = 0; output.f < size.f; output.f++) {
            vreal sums[PIXELS] = {0};
            for (Axes tap = {0}; tap.y < filter.y; tap.y++)
                for (tap.x = 0; tap.x < filter.x; tap.x++, weights += args.input.size.f)
                    add_tap(&args, output, tap, weights, sums);

            UNROLL for (int i = 0; i < PIXELS; i++) {
                float total = 0;
                UNROLL for (int lane = 0; lane < WIDTH; lane++) total += sums[i][lane];
                const Axes at = {output.b, output.f, 0, output.y, output.x + i};
                if (at.x < size.x) write_output(&args, element_at(at), total);
            }
        }
    }
}
