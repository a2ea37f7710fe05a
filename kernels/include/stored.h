// Reading the input on a GPU: first as it is STORED, and converted only later. Meanwhile a vector is PACKED in whole
// words, as the compiler would else take it apart and put it together again.
#include "placing.h"
#include "slide.h"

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

INLINE voperand as_operands(const Args* args, PACKED packed) {
    const VECTOR(STORED) stored = UNPACK(packed);
    if (HAS_TYPE(args->input, F16)) return CONVERT(OPERAND, LOAD_HALVES((const half*)&stored));
    return HAS_ZERO_POINTS ? CONVERT(OPERAND, stored) - (OPERAND)input_zero_point(args) : CONVERT(OPERAND, stored);
}
