// Work on a GPU: work-groups of THREADS work-items, numbered along one axis. Indices have 32 bits: 64 are slow there.
#include "tensor.h"

// GPUs ignore the hint. It keeps Intel's CPU compiler, on which these kernels are tested, from merging work-items into
// vectors, which it gets wrong for some of them.
#define WORK_GROUP kernel __attribute__((reqd_work_group_size(THREADS, 1, 1), vec_type_hint(float4))) void

// Removes the lowest digit of `number` in this base, and returns it.
INLINE uint take_digit(uint* number, uint base) {
    const uint whole = *number;
    *number = whole / base;
    return whole - *number * base;
}
