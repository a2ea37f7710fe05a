// A launch's arguments. Every program starts with this header, and every entry point with
//
//     kernel void name(PARAMETERS) {
//         const Args args = ARGS;
//
// `args` then has a field for each of the Launch's arguments.

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

#define INLINE static inline __attribute__((always_inline))
#define NO_INLINE static __attribute__((noinline))
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("nounroll")
// Starts a NO_INLINE function that is given `const Args*`: declares `args`, with all that is known when compiling.
#define RECEIVE_ARGS(given) const Args own_args = COPY_ARGS(given), *args = &own_args
#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)

// The vector of WIDTH lanes, for the programs that define a WIDTH.
#if WIDTH == 1
#define VECTOR(type) type
#else
#define VECTOR(type) JOIN(type, WIDTH)
#endif

// A position, a size or a step: batch, feature and space. Data with fewer dimensions has the last ones.
typedef struct {
    long b, f, z, y, x;
} Axes;

enum { TYPE_F16, TYPE_F32, TYPE_F64, TYPE_I8, TYPE_U8, TYPE_I32 };
enum { NO_AXIS, AXIS_F, AXIS_X };

// `type`, `unit_axis`, `block` and `alignment` are known when compiling, so branching on them costs nothing.
typedef struct {
    global char* data;  // the element at position 0
    int type;
    int unit_axis;  // along which elements are adjacent
    int block;      // how many features are kept together; pitch.f is the step between blocks
    int alignment;  // the bytes that each row along the unit axis is sure to start at a multiple of
    Axes size, pitch;
    long end;  // one past the highest position
} Tensor;

typedef struct {
    long at[VALUE_COUNT];
} Values;

typedef struct {
    ARGS_FIELDS
} Args;
