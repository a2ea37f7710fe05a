// ptx.h's instructions in plain OpenCL C, by NVIDIA's description of them, so that a CPU can check all else.
// A sub-group stands for a warp.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define WARP_KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1), intel_reqd_sub_group_size(32))) void
#define plan_registers(count)
#define LANE get_sub_group_local_id()
#define COPYING_SIGNALS 1
#define from_lane(value, lane) intel_sub_group_shuffle(value, (lane) % 32)
#define synchronize_warp() sub_group_barrier(CLK_LOCAL_MEM_FENCE)
#define give_up_registers(kept)
#define take_registers(count)
#define prepare_signal(signal, count)
#define signal_as_warp(signal) (void)0
#define signal_after_copies(signal)
#define await_signal(signal, time)
#define commit_copies()
#define await_copies(pending)
#define open_products()
#define commit_products()
#define await_products(pending)
#define pinned(sum) (sum)

INLINE void copy_async(local void* to, global const void* from, const int bytes, int read) {
    for (int i = 0; i < bytes; i++) ((local uchar*)to)[i] = i < read ? ((global const uchar*)from)[i] : 0;
}

typedef ulong Signal;

INLINE void copy_and_signal(local uint4* to, global const uint4* from, uint pieces, local Signal* signal) {
    for (uint i = LANE; i < pieces; i += 32) to[i] = from[i];
}

INLINE uint4 load_matrices(local const void* row) {
    const uint lane = get_sub_group_local_id();
#define MATRIX(i) ((local const uint*)intel_sub_group_shuffle((ulong)row, 8 * i + lane / 4))[lane % 4]
    return (uint4)(MATRIX(0), MATRIX(1), MATRIX(2), MATRIX(3));
}

INLINE PRODUCT_SUM word_product(uint a, uint b) {
#if INTEGER_SUMS && !defined(OPERAND)
    int sum = 0;
    for (int shift = 0; shift < 32; shift += 8)
        sum += (WARP_PRODUCT[21] == 'u' ? (int)(uchar)(a >> shift) : (int)(char)(a >> shift)) *
               (WARP_PRODUCT[24] == 'u' ? (int)(uchar)(b >> shift) : (int)(char)(b >> shift));
    return sum;
#elif PARTS == 2
    return as_float(a << 16) * as_float(b << 16) + as_float(a & 0xFFFF0000) * as_float(b & 0xFFFF0000);
#else
    const float2 products = convert_float2(as_half2(a)) * convert_float2(as_half2(b));
    return products.x + products.y;
#endif
}

typedef JOIN(PRODUCT_SUM, 4) FourSums;

// One call with rolled loops, as each shuffle that the compiler sees costs it dearly.
NO_INLINE FourSums matrix_product(uint4 rows, uint2 columns) {
    const uint lane = get_sub_group_local_id();
    FourSums sums = 0;
    NO_UNROLL for (uint step = 0; step < 32; step++) {
        const uint i = step / 8, part = step / 4 % 2, word = step % 4;
        sums[i] += word_product(intel_sub_group_shuffle(rows[i / 2 + 2 * part], lane / 4 * 4 + word),
                                intel_sub_group_shuffle(columns[part], (lane % 4 * 2 + i % 2) * 4 + word));
    }
    return sums;
}

INLINE void multiply_matrices(PRODUCT_SUM sums[4], uint4 rows, uint2 columns) {
    const FourSums products = matrix_product(rows, columns);
    UNROLL for (int i = 0; i < 4; i++) sums[i] += products[i];
}

INLINE uint to_bfloat(float value) {
    return isnan(value) ? 0x7FFF : (as_uint(value) + 0x7FFF + (as_uint(value) >> 16 & 1)) >> 16;
}

INLINE uint pack_bfloats(float first, float second) { return to_bfloat(first) | to_bfloat(second) << 16; }

INLINE uint pack_halves(float first, float second) { return as_uint(convert_half2((float2)(first, second))); }

INLINE uint subtract_halves(uint pair, uint other) { return as_uint(as_half2(pair) - as_half2(other)); }

INLINE uint pick_bytes(uint low, uint high, uint places) {
    return as_uint(shuffle2(as_uchar4(low), as_uchar4(high), convert_uchar4((uint4)places >> (uint4)(0, 4, 8, 12) & 7)));
}

INLINE int add_four_products(int sum, uint a, uint b) {
    const int4 products = convert_int4(as_uchar4(a)) * convert_int4(as_char4(b));
    return sum + products.x + products.y + products.z + products.w;
}
