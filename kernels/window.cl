// Depthwise, narrowly grouped and image filters on a GPU, read in place through the cache.
//
// A work-item computes WIDTH features of SLIDE_OUTPUTS rows by SLIDE_VECTORS columns of outputs, sliding each column of
// the filter along y. Its features either share a group, and so its input, or (LANES_ARE_GROUPS) have a group each.
// The weights are in `lines`, as pack_lines.cl leaves them.
#include "slide.h"
#include "threads.h"

// Where an index along one axis lies in the input. Padding is read from index 0 and then replaced, as loads without
// branches can all be under way at once.
typedef struct {
    int offset;
    bool is_padding;
} Place;

INLINE Place place_of(int index, int size, int pitch) {
    if (PADDING_MODE != PAD_ZEROS) return (Place){(int)source_index(index, size) * pitch, false};
    return (Place){(uint)index < size ? index * pitch : 0, (uint)index >= size};
}

// The input's position 0 is at the first lane's channel.
INLINE voperand read_pixel(Args args, Place plane, Place row, Place column) {
    args.input.data += (long)(plane.offset + column.offset) * ELEMENT_BYTES(args.input);
    args.input.data += (long)row.offset * ELEMENT_BYTES(args.input);
    if (!LANES_ARE_GROUPS) args.input.unit_axis = NO_AXIS;
    const vaccum values = read_input(&args, features_from((Axes){0}, LANES_ARE_GROUPS ? WIDTH : 1));
    return plane.is_padding | row.is_padding | column.is_padding ? (voperand)0 : CONVERT(OPERAND, values);
}

#define SOURCE(axis, step, index) ((int)first.axis * step - (int)args.padding.axis + (index))
#define PLACE(axis, step, index) place_of(SOURCE(axis, step, index), args.input.size.axis, args.input.pitch.axis)
#define SLIDE_INPUT(position, v) read_pixel(moved, plane, rows[position], columns[v])
#define SLIDE_WEIGHT(tap) weights[tap]

WORK_GROUP window(PARAMETERS) {
    const Args args = ARGS;
    Axes first = thread_position(args.output, args.tiles);
    if (first.b >= args.tiles.b) return;
    global const voperand* weights = (global const voperand*)args.lines + first.f * LINE_COUNT * SLIDE_TAPS;
    first.f *= WIDTH, first.y *= SLIDE_OUTPUTS, first.x *= SLIDE_VECTORS;

    Place rows[SLIDE_SPAN];
    UNROLL for (int i = 0; i < SLIDE_SPAN; i++) rows[i] = PLACE(y, SLIDE_STRIDE, i);
    voperand sums[SLIDE_OUTPUTS][SLIDE_VECTORS] = {{0}};
    NO_UNROLL for (int channel = 0; channel < GROUP_INPUTS; channel++) {
        Args moved = args;
        const uint feature = (uint)first.f / GROUP_OUTPUTS * GROUP_INPUTS + channel;
        moved.input = from_position(args.input, (Axes){.b = first.b, .f = feature});
        NO_UNROLL for (int z = 0; z < FILTER_DEPTH; z++) {
            const Place plane = PLACE(z, (int)args.stride.z, z * (int)args.dilation.z);
            UNROLL_COLUMNS for (int x = 0; x < FILTER_WIDTH; x++, weights += SLIDE_TAPS) {
                Place columns[SLIDE_VECTORS];
                UNROLL for (int v = 0; v < SLIDE_VECTORS; v++) columns[v] = PLACE(x, STRIDE_X, v * STRIDE_X + x * DILATION_X);
                SLIDE(sums)
            }
        }
    }

    const Terms terms = load_terms(&args, features_from(first, WIDTH));
    const int height = args.output.size.y - first.y, width = args.output.size.x - first.x;
#define FOR_EACH_OUTPUT                                                                      \
    UNROLL for (int y = 0; y < SLIDE_OUTPUTS; y++) UNROLL for (int x = 0; x < SLIDE_VECTORS; x++) \
        if (y < height && x < width)
#define OUTPUT_RUN features_from((Axes){first.b, first.f, first.z, first.y + y, first.x + x}, WIDTH)
    if (can_finish_operands(terms)) {
        FOR_EACH_OUTPUT finish_operands(&args, terms, OUTPUT_RUN, sums[y][x]);
    } else {
        FOR_EACH_OUTPUT finish(&args, terms, OUTPUT_RUN, CONVERT(SUM, sums[y][x]));
    }
}
