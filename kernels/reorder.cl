// Copies a tensor to another layout or type. A work-item copies a stretch of one row, in squares of
// WIDTH pixels by WIDTH features, which it transposes if one side keeps x adjacent and the other features.
#include "copying.h"
#if WIDTH > 1
#include "transpose.h"
#else
#define TRANSPOSE(rows)
#endif

// The `index`th vector of the square at `corner`: a feature's pixels, or a pixel's features.
INLINE Run vector_of(Tensor t, Axes corner, int index, long features, long pixels) {
    if (t.unit_axis == AXIS_F) {
        corner.x += min((long)index, pixels - 1);
        return features_from(corner, features);
    }
    corner.f += min((long)index, features - 1);
    return pixels_from(corner, 1, pixels);
}

kernel __attribute__((vec_type_hint(vreal))) void reorder(PARAMETERS) {
    const Args args = ARGS;
    const Axes size = args.input.size;
    Axes corner = unravel(get_global_id(0), (Axes){size.b, 1, size.z, size.y, divide_up(size.x, args.stretch)});
    const long begin = corner.x * args.stretch, end = min(begin + args.stretch, size.x);
    for (corner.f = 0; corner.f < size.f; corner.f += WIDTH)
        for (corner.x = begin; corner.x < end; corner.x += WIDTH) {
            const long features = size.f - corner.f, pixels = end - corner.x;
            values_t square[WIDTH];
            UNROLL for (int i = 0; i < WIDTH; i++)
                square[i] = read_values(args.input, vector_of(args.input, corner, i, features, pixels));
            if ((args.input.unit_axis == AXIS_F) != (args.output.unit_axis == AXIS_F)) {
                TRANSPOSE(square)
            }
            const long vectors = min(args.output.unit_axis == AXIS_F ? pixels : features, (long)WIDTH);
            NO_UNROLL for (int i = 0; i < vectors; i++)
                write_values(args.output, vector_of(args.output, corner, i, features, pixels), square[i]);
        }
}
