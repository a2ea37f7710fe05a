// x86's VNNI: adds to each lane of `sums` four products of an unsigned byte with a signed one, exactly.
//
// OpenCL C has no name for it, so this calls LLVM's. A compiler that cannot take that ends its process: define
// BYTE_WORDS only for a device with the feature BYTE_PRODUCTS.
#if BYTE_WORDS
typedef uchar unsigned_bytes __attribute__((ext_vector_type(4 * WIDTH)));
typedef char signed_bytes __attribute__((ext_vector_type(4 * WIDTH)));

VECTOR(int) add_byte_products(VECTOR(int) sums, unsigned_bytes a, signed_bytes b)
#if WIDTH == 16
    __asm("llvm.x86.avx512.vpdpbusd.512");
#elif WIDTH == 8
    __asm("llvm.x86.avx512.vpdpbusd.256");
#else
    __asm("llvm.x86.avx512.vpdpbusd.128");
#endif

// The same, for lanes of 32 bits.
#define ADD_WORD_PRODUCTS(sums, a, b) \
    add_byte_products(sums, __builtin_astype(a, unsigned_bytes), __builtin_astype(b, signed_bytes))
#endif
