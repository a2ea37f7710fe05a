// ptx.h's instructions in plain OpenCL C, by NVIDIA's description of them, so that a CPU can check all else.
// A sub-group stands for a warp.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define WARP_KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1), intel_reqd_sub_group_size(32))) void
#define commit_copies()
#define await_copies(pending)

INLINE void copy_async(local uint4* base, uint bytes, global const void* from, bool is_zeros) {
    base[bytes / 16] = is_zeros ? 0 : *(global const uint4*)from;
}

INLINE uint4 load_matrices(local const uint4* base, uint bytes) {
    const uint lane = get_sub_group_local_id();
#define MATRIX(i) ((local const uint*)base)[intel_sub_group_shuffle(bytes, 8 * i + lane / 4) / 4 + lane % 4]
    return (uint4)(MATRIX(0), MATRIX(1), MATRIX(2), MATRIX(3));
}

INLINE SUM word_product(uint a, uint b) {
#if INTEGER_SUMS
    int sum = 0;
    for (int shift = 0; shift < 32; shift += 8)
        sum += (MMA_FORM[21] == 'u' ? (int)(uchar)(a >> shift) : (int)(char)(a >> shift)) *
               (MMA_FORM[24] == 'u' ? (int)(uchar)(b >> shift) : (int)(char)(b >> shift));
    return sum;
#elif PARTS == 2
    return as_float(a << 16) * as_float(b << 16) + as_float(a & 0xFFFF0000) * as_float(b & 0xFFFF0000);
#else
    const float2 products = convert_float2(as_half2(a)) * convert_float2(as_half2(b));
    return products.x + products.y;
#endif
}

NO_INLINE SUM dot_rows(uint row, uint column, uint which) {
    const uint lane = get_sub_group_local_id();
    SUM sum = 0;
    for (uint word = 0; word < 4; word++)
        sum += word_product(intel_sub_group_shuffle(row, lane / 4 * 4 + word),
                            intel_sub_group_shuffle(column, (lane % 4 * 2 + which) * 4 + word));
    return sum;
}

INLINE JOIN(SUM, 4) multiply_matrices(uint4 rows, uint2 columns, JOIN(SUM, 4) sums) {
#define ELEMENT(first, second, which) dot_rows(first, columns.s0, which) + dot_rows(second, columns.s1, which)
    return sums + (JOIN(SUM, 4))(ELEMENT(rows.s0, rows.s2, 0), ELEMENT(rows.s0, rows.s2, 1),
                                 ELEMENT(rows.s1, rows.s3, 0), ELEMENT(rows.s1, rows.s3, 1));
}

INLINE uint to_bfloat(float value) {
    return isnan(value) ? 0x7FFF : (as_uint(value) + 0x7FFF + (as_uint(value) >> 16 & 1)) >> 16;
}

INLINE uint pack_bfloats(float first, float second) { return to_bfloat(first) | to_bfloat(second) << 16; }
