// NVIDIA's instructions for tensor cores, from compute capability 8.0 on. The 32 work-items of a warp act together.
//
// With WARP_GROUPS, on 9.0, four warps multiply together, and go on while that runs. The OpenCL compiler refuses those
// instructions, so they are comments, which the runtime turns into code for a second build.

#define WARP_KERNEL WORK_GROUP
#define LANE ((uint)get_local_id(0) % 32)
#define LOCAL_ADDRESS(pointer) ((uint)(ulong)(pointer))

// Left to itself, the compiler spills registers to make room for more work-groups than were planned.
#define plan_registers(count) __asm__ volatile("// for the kernel: .maxnreg %0" ::"n"(count))

INLINE void synchronize_warp(void) { __asm__ volatile("bar.warp.sync -1;" ::: "memory"); }

INLINE int from_lane(int value, uint lane) {
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(lane));
    return value;
}

// Starts to fill 4, 8 or 16 bytes: `read` of them with a copy, and the rest with zeros. Only 16 can bypass
// the first cache.
#define COPY_ASYNC(cache, to, from, bytes, read)                                                                \
    __asm__ volatile("cp.async." cache ".shared.global [%0], [%1], %2, %3;" ::"r"(LOCAL_ADDRESS(to)), "l"(from), \
                     "n"(bytes), "r"(read) : "memory")

INLINE void copy_async(local void* to, global const void* from, const int bytes, int read) {
    if (bytes == 4) COPY_ASYNC("ca", to, from, 4, read);
    else if (bytes == 8) COPY_ASYNC("ca", to, from, 8, read);
    else COPY_ASYNC("cg", to, from, 16, read);
}

// These end a batch of copies, and wait for all of this work-item's batches but the last `pending` ones.
INLINE void commit_copies(void) { __asm__ volatile("cp.async.commit_group;" ::: "memory"); }
#define await_copies(pending) __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")

// A signal goes off each time that it has been given `count` times. What came before is then seen by those who wait.
typedef ulong Signal;

INLINE void prepare_signal(local Signal* signal, uint count) {
    __asm__ volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(LOCAL_ADDRESS(signal)), "r"(count) : "memory");
    if (WARP_GROUPS) __asm__ volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

INLINE void signal_as_warp(local Signal* signal) {
    synchronize_warp();
    if (LANE == 0)
        __asm__ volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }"
                         ::"r"(LOCAL_ADDRESS(signal)) : "memory");
}

// Gives it once this work-item's copies have ended.
INLINE void signal_after_copies(local Signal* signal) {
    __asm__ volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(LOCAL_ADDRESS(signal)) : "memory");
}

#if WARP_GROUPS
#define TEST_SIGNAL "try_wait"  // which sleeps
#define COPYING_SIGNALS 1
#else
#define TEST_SIGNAL "test_wait"
#define COPYING_SIGNALS 32
#endif

// Waits for it to go off for that time, counting from 0. For -1 there is no wait. It must not get two times ahead.
INLINE void await_signal(local Signal* signal, uint time) {
    uint is_off;
    do __asm__ volatile("{ .reg .pred p; mbarrier." TEST_SIGNAL ".parity.shared.b64 p, [%1], %2; "
                        "selp.u32 %0, 1, 0, p; }"
                        : "=r"(is_off) : "r"(LOCAL_ADDRESS(signal)), "r"(time % 2) : "memory");
    while (!is_off);
}

// A warp starts a copy, which ends by giving the signal COPYING_SIGNALS times.
INLINE void copy_and_signal(local uint4* to, global const uint4* from, uint pieces, local Signal* signal) {
#if WARP_GROUPS
    synchronize_warp();
    if (LANE == 0)
        __asm__ volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;"
                         "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
                         ::"r"(LOCAL_ADDRESS(to)), "l"(from), "r"(16 * pieces), "r"(LOCAL_ADDRESS(signal)) : "memory");
#else
    UNROLL for (uint done = 0; done < pieces; done += 32) copy_async(to + done + LANE, from + done + LANE, 16, 16);
    signal_after_copies(signal);
#endif
}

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

INLINE uint pack_halves(float first, float second) {
    uint pair;
    __asm__("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
    return pair;
}

INLINE uint subtract_halves(uint pair, uint other) {
    __asm__("sub.f16x2 %0, %0, %1;" : "+r"(pair) : "r"(other));
    return pair;
}

// Each hexadecimal digit of `places` names one of the eight bytes.
INLINE uint pick_bytes(uint low, uint high, uint places) {
    __asm__("prmt.b32 %0, %0, %1, %2;" : "+r"(low) : "r"(high), "r"(places));
    return low;
}

// Adds the four products of unsigned bytes with signed ones.
INLINE int add_four_products(int sum, uint a, uint b) {
    __asm__("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

// Adds the product of 16 rows by 8 columns, over two chunks of 16 bytes. `rows` is [chunk][upper or lower 8 rows] and
// `columns` is [chunk], each as load_matrices gives them. Work-item i has columns 2 (i % 4) and the next, of rows
// i / 4 and i / 4 + 8.
INLINE void multiply_matrices(PRODUCT_SUM sums[4], uint4 rows, uint2 columns) {
    __asm__("mma.sync.aligned." WARP_PRODUCT " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
            : SUM_REGISTER(sums[0]), SUM_REGISTER(sums[1]), SUM_REGISTER(sums[2]), SUM_REGISTER(sums[3])
            : "r"(rows.s0), "r"(rows.s1), "r"(rows.s2), "r"(rows.s3), "r"(columns.s0), "r"(columns.s1));
}

#define ON_SM_90A "// on sm_90a: "
#define IF_WARP_GROUPS(text, ...) \
    if (WARP_GROUPS) __asm__ volatile(ON_SM_90A text ::__VA_ARGS__ : "memory")

// For each work-item of a group of four warps. 0 leaves them as they are.
#define give_up_registers(kept) if (kept) IF_WARP_GROUPS("setmaxnreg.dec.sync.aligned.u32 %0;", "n"(kept))
#define take_registers(count) if (count) IF_WARP_GROUPS("setmaxnreg.inc.sync.aligned.u32 %0;", "n"(count))

// Waits for all of this warp's batches of products but the last `pending` ones.
#define await_products(pending) IF_WARP_GROUPS("wgmma.wait_group.sync.aligned %0;", "n"(pending))
#define open_products() IF_WARP_GROUPS("wgmma.fence.sync.aligned;", )
#define commit_products() IF_WARP_GROUPS("wgmma.commit_group.sync.aligned;", )

// Keeps the compiler from moving the setting or the reading of a sum in among the running products.
INLINE PRODUCT_SUM pinned(PRODUCT_SUM sum) {
    __asm__ volatile("" : SUM_REGISTER(sum)::"memory");
    return sum;
}

#if WARP_GROUPS
// multiply_matrices for all COLUMN_TILES, which lie as [tile][chunk][8 columns] pieces. The launch writes out the
// instruction's operands, in GROUP_PRODUCT and GROUP_SUMS.
INLINE void multiply_in_group(PRODUCT_SUM* sums, uint4 rows, local const uint4* columns) {
    // In pieces: the address, the step from a chunk to the next, and that from a tile to the next.
    const ulong descriptor = upsample(16u, (LOCAL_ADDRESS(columns) & 0x3FFFF) >> 4 | 8 << 16);
    __asm__ volatile(ON_SM_90A "wgmma.mma_async.sync.aligned." GROUP_PRODUCT : GROUP_SUMS
                     : "r"(rows.s0), "r"(rows.s1), "r"(rows.s2), "r"(rows.s3), "l"(descriptor) : "memory");
}
#endif
