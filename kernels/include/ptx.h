// NVIDIA's instructions for tensor cores, from compute capability 8.0 on. The 32 work-items of a warp act together.
// Addresses in local memory are a base and a distance from it in bytes.

#define WARP_KERNEL WORK_GROUP
#define LOCAL_ADDRESS(base, bytes) ((uint)(ulong)(base) + (bytes))

// Starts a copy of 16 bytes, or fills them with zeros.
INLINE void copy_async(local uint4* base, uint bytes, global const void* from, bool is_zeros) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(LOCAL_ADDRESS(base, bytes)), "l"(from),
                 "r"(is_zeros ? 0 : 16) : "memory");
}

// Ends a batch of copies.
INLINE void commit_copies(void) { __asm__ volatile("cp.async.commit_group;" ::: "memory"); }

// Waits for all of this work-item's batches but the last ones.
#define await_copies(pending) __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

// Each work-item names a row of 16 bytes, and eight rows make a matrix. Of each matrix, work-item i gets word i % 4 of
// row i / 4.
INLINE uint4 load_matrices(local const uint4* base, uint bytes) {
    uint a, b, c, d;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(LOCAL_ADDRESS(base, bytes)));
    return (uint4)(a, b, c, d);
}

#if INTEGER_SUMS
#define SUM_REGISTER "+r"
#else
#define SUM_REGISTER "+f"
#endif

// Adds the product of 16 rows by 8 columns, over two chunks of 16 bytes. `rows` is [chunk][upper or lower 8 rows] and
// `columns` is [chunk], each as load_matrices would give them. Work-item i has columns 2 (i % 4) and the next, of rows
// i / 4 and i / 4 + 8.
INLINE JOIN(SUM, 4) multiply_matrices(uint4 rows, uint2 columns, JOIN(SUM, 4) sums) {
    SUM a = sums.s0, b = sums.s1, c = sums.s2, d = sums.s3;
    __asm__("mma.sync.aligned." MMA_FORM " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : SUM_REGISTER(a), SUM_REGISTER(b), SUM_REGISTER(c), SUM_REGISTER(d)
        : "r"(rows.s0), "r"(rows.s1), "r"(rows.s2), "r"(rows.s3), "r"(columns.s0), "r"(columns.s1));
    return (JOIN(SUM, 4))(a, b, c, d);
}

// Rounds both to bfloat16.
INLINE uint pack_bfloats(float first, float second) {
    uint pair;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}
