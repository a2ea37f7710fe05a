// NVIDIA's instructions for tensor cores, from compute capability 8.0 on. The 32 work-items of a warp act together.
//
// With WARP_GROUPS, on 9.0, four warps multiply together, and go on while that runs. The OpenCL compiler refuses those
// instructions, so they are comments, which the runtime turns into code for a second build.

#define WARP_KERNEL WORK_GROUP
#define LOCAL_ADDRESS(pointer) ((uint)(ulong)(pointer))

// Left to itself, the compiler spills registers to make room for more work-groups than were planned.
#define plan_for_work_groups(count) __asm__ volatile("// for the kernel: .minnctapersm %0" ::"n"(count))

// Starts a copy of 16 bytes, or fills them with zeros without reading.
INLINE void copy_async(local uint4* to, global const void* from, bool is_zeros) {
    __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(LOCAL_ADDRESS(to)), "l"(from),
                     "r"(is_zeros ? 0 : 16) : "memory");
}

// Ends a batch of copies.
INLINE void commit_copies(void) { __asm__ volatile("cp.async.commit_group;" ::: "memory"); }

// Each work-item names a row of 16 bytes, and eight rows make a matrix. Of each matrix, work-item i gets word i % 4 of
// row i / 4.
INLINE uint4 load_matrices(local const void* row) {
    uint a, b, c, d;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(LOCAL_ADDRESS(row)));
    return (uint4)(a, b, c, d);
}

// Rounds both to bfloat16.
INLINE uint pack_bfloats(float first, float second) {
    uint pair;
    __asm__("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

#if INTEGER_SUMS
#define SUM_REGISTER "+r"
#else
#define SUM_REGISTER "+f"
#endif

// Adds the product of 16 rows by 8 columns, over two chunks of 16 bytes. `rows` is [chunk][upper or lower 8 rows] and
// `columns` is [chunk], each as load_matrices gives them. Work-item i has columns 2 (i % 4) and the next, of rows
// i / 4 and i / 4 + 8.
INLINE void multiply_matrices(SUM sums[4], uint4 rows, uint2 columns) {
    __asm__("mma.sync.aligned." WARP_PRODUCT " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : SUM_REGISTER(sums[0]), SUM_REGISTER(sums[1]), SUM_REGISTER(sums[2]), SUM_REGISTER(sums[3])
            : "r"(rows.s0), "r"(rows.s1), "r"(rows.s2), "r"(rows.s3), "r"(columns.s0), "r"(columns.s1));
}

#define ON_SM_90A "// on sm_90a: "
#define IF_WARP_GROUPS(text, ...) \
    if (WARP_GROUPS) __asm__ volatile(ON_SM_90A text ::__VA_ARGS__ : "memory")

// These wait for all of this work-item's batches but the last `pending` ones.
#define await_products(pending) IF_WARP_GROUPS("wgmma.wait_group.sync.aligned %0;", "n"(pending))
#define await_copies(pending) __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

#define open_products() IF_WARP_GROUPS("wgmma.fence.sync.aligned;", )
#define commit_products() IF_WARP_GROUPS("wgmma.commit_group.sync.aligned;", )

// Keeps the compiler from moving the setting or the reading of a sum in among the running products.
INLINE SUM pinned(SUM sum) {
    __asm__ volatile("" : SUM_REGISTER(sum)::"memory");
    return sum;
}

#if WARP_GROUPS
// `arrivals` counts the copies to one place. One work-item prepares it and starts them, and all may wait for each.
INLINE void prepare_arrivals(local ulong* arrivals) {
    __asm__ volatile("mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(
        LOCAL_ADDRESS(arrivals)) : "memory");
}

INLINE void copy_in_bulk(local uint4* to, global const uint4* from, uint bytes, local ulong* arrivals) {
    __asm__ volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
                     "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                     ::"r"(LOCAL_ADDRESS(to)), "l"(from), "r"(bytes), "r"(LOCAL_ADDRESS(arrivals)) : "memory");
}

INLINE void await_arrival(local ulong* arrivals, uint earlier_ones) {
    uint has_arrived;
    do __asm__ volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                        : "=r"(has_arrived) : "r"(LOCAL_ADDRESS(arrivals)), "r"(earlier_ones % 2) : "memory");
    while (!has_arrived);
}

// multiply_matrices for all COLUMN_TILES, which lie as [tile][chunk][8 columns] pieces. The launch writes out the
// instruction's operands, in GROUP_PRODUCT and GROUP_SUMS.
INLINE void multiply_in_group(SUM* sums, uint4 rows, local const uint4* columns) {
    // In pieces: the address, the step from a chunk to the next, and that from a tile to the next.
    const ulong descriptor = upsample(16u, (LOCAL_ADDRESS(columns) & 0x3FFFF) >> 4 | 8 << 16);
    __asm__ volatile(ON_SM_90A "wgmma.mma_async.sync.aligned." GROUP_PRODUCT : GROUP_SUMS
                     : "r"(rows.s0), "r"(rows.s1), "r"(rows.s2), "r"(rows.s3), "l"(descriptor) : "memory");
}
#endif
