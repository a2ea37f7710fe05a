// For planes.h: the rows of a single plane with zeros around it, read where they lie.

typedef struct {
    global const pixel* starts[SLIDE_SPAN];
    long first_x;
} TileRows;

// Where the box's part of a row starts. Loads run on into the neighbouring rows, whose pixels are then dropped, so a
// row at either end of the whole input is copied to `spare`.
INLINE global const pixel* row_start(const Args* args, Axes first, long length, global pixel* spare) {
    const Tensor input = args->input;
    if ((ulong)first.y >= input.size.y) return (global const pixel*)args->zeros;
    const long start = position(input, first);
    global const pixel* row = (global const pixel*)input.data + start;
    if (start >= 0 && start + length <= input.end) return row;
    NO_UNROLL for (long i = max(-first.x, 0L); i < min(length, input.size.x - first.x); i++) spare[i] = row[i];
    return spare;
}

INLINE void find_rows(const Args* args, global operand* patch, Axes corner, int y, int pixels, TileRows* rows) {
    const long length = max(pixels, TILE_PIXELS) * STRIDE_X + (LINE_COUNT - 1) * args->dilation.x;
    Axes first = {corner.b, corner.f / args->group_outputs, 0, (corner.y + y) * SLIDE_STRIDE - args->padding.y};
    first.x = rows->first_x = corner.x * STRIDE_X - args->padding.x;
    for (int i = 0; i < SLIDE_SPAN; i++, first.y++)
        rows->starts[i] = row_start(args, first, length, (global pixel*)(patch + i * ROW_PITCH));
}

INLINE voperand load_line(const Args* args, const TileRows* rows, int row, long line, long output_x,
                          const bool is_inner) {
    const long x = output_x * STRIDE_X + line * args->dilation.x;
    global const pixel* from = rows->starts[row] + x;
    const voperand pixels =
        STRIDE_X == 1 ? LOAD_PIXEL(from) : EVERY_OTHER(LOAD_PIXEL(from), LOAD_PIXEL(from + WIDTH - 1));
    if (is_inner) return pixels;
    const VECTOR(LANE_INDEX) places = LANE_NUMBERS(LANE_INDEX) * STRIDE_X + (LANE_INDEX)(rows->first_x + x);
    return where(places < (LANE_INDEX)args->input.size.x, pixels, (voperand)0);
}

// Whether the tile at `x` meets no padding along its rows. Without AVX-512, dropping pixels takes as long as the sums.
INLINE bool is_inner_tile(const Args* args, const TileRows* rows, long x) {
    const long first = rows->first_x + x * STRIDE_X;
    const long last = first + (TILE_PIXELS - 1) * STRIDE_X + (LINE_COUNT - 1) * args->dilation.x;
    return HAS_LONG_ROWS && first >= 0 && last < args->input.size.x;
}
