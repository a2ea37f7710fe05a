// Two shorts in each lane of 32 bits, which x86 multiplies by two others and adds up in one instruction.
#if INTEGER_SUMS && WIDTH > 1
typedef short shorts __attribute__((ext_vector_type(2 * WIDTH)));
typedef int products __attribute__((ext_vector_type(2 * WIDTH)));
#define EVEN_LANE(lane) 2 * lane
#define ODD_LANE(lane) 2 * lane + 1

// In just this form the compiler finds the one instruction for it.
INLINE vint add_short_products(vint a, vint b, vint sum) {
    const products p = __builtin_convertvector(__builtin_astype(a, shorts), products) *
                       __builtin_convertvector(__builtin_astype(b, shorts), products);
    const vint even = __builtin_shufflevector(p, p, EACH_LANE(EVEN_LANE));
    const vint odd = __builtin_shufflevector(p, p, EACH_LANE(ODD_LANE));
    return sum + (even + odd);
}

// The first short of each lane from one vector, and the second from another.
INLINE vint pair_shorts(vint first, vint second) {
#define PAIRED_LANES(lane) 2 * lane, 2 * (WIDTH + lane) + 1
    const shorts a = __builtin_astype(first, shorts), b = __builtin_astype(second, shorts);
    return __builtin_astype(__builtin_shufflevector(a, b, EACH_LANE(PAIRED_LANES)), vint);
}

INLINE vint in_both_shorts(vint value) {
#define REPEATED_LANE(lane) 2 * lane, 2 * lane
    const shorts a = __builtin_astype(value, shorts);
    return __builtin_astype(__builtin_shufflevector(a, a, EACH_LANE(REPEATED_LANE)), vint);
}
#endif
