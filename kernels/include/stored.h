// Reading the input on a GPU: first as it is STORED, and converted only later. Meanwhile a vector is PACKED in whole
// words, as the compiler would else take it apart and put it together again.
#include "operands.h"
#include "placing.h"

#define PACK(stored) JOIN(as_, PACKED)(stored)
#define UNPACK(packed) JOIN(as_, VECTOR(STORED))(packed)

// Only the load depends on the condition, so that it needs no branch, and all loads can be under way at once.
INLINE PACKED load_stored(const Args* args, Tensor input, Run run, bool is_inside) {
    const bool is_whole = is_adjacent(input, run) && run.count == WIDTH && input.alignment >= sizeof(PACKED);
    global const STORED* first = (global const STORED*)input.data + position(input, run.first);
    PACKED packed = (PACKED)((uchar)input_zero_point(args) * 0x01010101u);
    if (is_inside) packed = is_whole ? *(global const PACKED*)first : PACK(JOIN(load_, STORED)(input, run));
    return packed;
}

// `lanes` features of `count` pixels of a plane, from (y, x) on, which may be padding.
INLINE void load_pixels(const Args* args, Tensor plane, bool has_plane, int y, int x, const int count, const int lanes,
                        PACKED* pixels) {
    const int row = source_of(y, plane.size.y), moved = PADDING_MODE == PAD_ZEROS ? x : 0;
    const Tensor start = moved_by(plane, row * (int)plane.pitch.y + moved * (int)plane.pitch.x);
    const bool has_row = has_plane & (uint)row < (uint)plane.size.y;
    UNROLL for (int i = 0; i < count; i++) {
        const int column = source_of(x + i, plane.size.x);
        const Run run = features_from((Axes){.x = column - moved}, lanes);
        pixels[i] = load_stored(args, start, run, has_row & (uint)column < (uint)plane.size.x);
    }
}

INLINE voperand as_operands(const Args* args, PACKED packed) {
    const VECTOR(STORED) stored = UNPACK(packed);
    if (HAS_TYPE(args->input, F16)) return CONVERT(OPERAND, LOAD_HALVES((const half*)&stored));
    return HAS_ZERO_POINTS ? CONVERT(OPERAND, stored) - (OPERAND)input_zero_point(args) : CONVERT(OPERAND, stored);
}
