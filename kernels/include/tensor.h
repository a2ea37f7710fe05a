// Reading and writing a tensor of any type and layout, a vector at a time.
//
// A GPU kernel defines SIMT, as registers there cannot be indexed. If it also defines ALIGNED_RUNS, it promises that
// its runs start at multiples of WIDTH, and they are then moved with one instruction wherever the tensor allows.
// A convolution that READS_WHOLE_VECTORS of its input, or WRITES_WHOLE_VECTORS, promises that each such run is WIDTH
// adjacent features, also in the bias and the residual. That is only to compile sooner.
#include "exponential.h"

#ifndef ALIGNED_RUNS
#define ALIGNED_RUNS 0
#endif
#ifndef READS_WHOLE_VECTORS
#define READS_WHOLE_VECTORS 0
#endif
#ifndef WRITES_WHOLE_VECTORS
#define WRITES_WHOLE_VECTORS 0
#endif

// The elements that fill a vector: `count` of them from `first`, `step` apart along an axis.
// Reading fills the spare lanes with repeats of those elements, and writing ignores those lanes.
typedef struct {
    Axes first;
    int axis;
    long step;
    int count;
    bool is_promised;  // to be WIDTH adjacent elements
} Run;

INLINE Run features_from(Axes first, long count) { return (Run){first, AXIS_F, 1, (int)min(count, (long)WIDTH)}; }
INLINE Run pixels_from(Axes first, long step, long count) {
    return (Run){first, AXIS_X, step, (int)min(count, (long)WIDTH)};
}
INLINE Run element_at(Axes at) { return (Run){at, AXIS_X, 1, 1}; }

// The compiler then drops the other ways of moving it at once, and not in each place where the caller is inlined.
INLINE Run promised_if(const bool is_whole, Run run) {
    return is_whole ? (Run){run.first, AXIS_F, 1, WIDTH, true} : run;
}

// The position that has this rank among all those below `size`, counting x fastest.
INLINE Axes unravel(long index, Axes size) {
    Axes at;
    at.x = index % size.x, index /= size.x;
    at.y = index % size.y, index /= size.y;
    at.z = index % size.z, index /= size.z;
    at.f = index % size.f;
    at.b = index / size.f;
    return at;
}

// Ruling out early what no tensor of the launch has makes the compiler much quicker.
#define HAS_TYPE(t, name) (USED_TYPES >> TYPE_##name & 1 && (t).type == TYPE_##name)
#define IS_BLOCKED(t) (USES_BLOCKS && (t).block > 1)
#define HOLDS_INTEGERS(t) (HAS_TYPE(t, I8) || HAS_TYPE(t, U8) || HAS_TYPE(t, I32))
#define ELEMENT_BYTES(t) (HAS_TYPE(t, F64) ? 8 : HAS_TYPE(t, F16) ? 2 : HAS_TYPE(t, F32) || HAS_TYPE(t, I32) ? 4 : 1)

#define FEATURE_POSITION(t, feature)                                                                   \
    (IS_BLOCKED(t) ? (long)((ulong)(feature) / (t).block * (t).pitch.f + (ulong)(feature) % (t).block) \
                   : (feature) * (t).pitch.f)

INLINE long position(Tensor t, Axes at) {
    return at.b * t.pitch.b + FEATURE_POSITION(t, at.f) + at.z * t.pitch.z + at.y * t.pitch.y + at.x * t.pitch.x;
}

INLINE Tensor from_element(Tensor t, long place) {
    t.data += place * ELEMENT_BYTES(t);
    t.end -= place;
    return t;
}

// The same tensor with `at` as its position 0, which spares a loop from working that out each time.
// In a blocked layout only the pixel can move.
INLINE Tensor from_position(Tensor t, Axes at) { return from_element(t, position(t, at)); }

INLINE bool is_adjacent(Tensor t, Run run) {
    const bool within_block = !IS_BLOCKED(t) || (ulong)run.first.f % t.block + WIDTH <= t.block;
    return run.is_promised || (WIDTH > 1 && t.unit_axis == run.axis && run.step == 1 && within_block);
}

// How far a lane of `run` lies from its first, in `t`.
#define LANE_OFFSET(lane)                                                               \
    (IS_BLOCKED(t) && run.axis == AXIS_F                                                \
         ? FEATURE_POSITION(t, run.first.f + (lane)) - FEATURE_POSITION(t, run.first.f) \
         : (lane) * lane_pitch)
#define GATHERED_LANE(lane) first[LANE_OFFSET(lane < run.count ? lane : run.count - 1)]

#if WIDTH == 1
#define EVERY_OTHER(low, high) (low)
#else
#define EVERY_OTHER_LANE(lane) 2 * lane + (2 * lane >= WIDTH)
#define EVERY_OTHER(low, high) __builtin_shufflevector(low, high, EACH_LANE(EVERY_OTHER_LANE))
#endif

// A short run is stored in parts whose sizes are the bits of its count.
#define STORE_PART(size)                                                     \
    if (size < WIDTH && (run.count & size)) {                                \
        const int done = run.count & -2 * size;                              \
        __builtin_memcpy(first + done, lanes + done, size * sizeof(*first)); \
    }

#define VECTOR_ALIGNMENT(type) (WIDTH * sizeof(type) < 16 ? WIDTH * sizeof(type) : 16)
#define IS_ALIGNED(t, type) (ALIGNED_RUNS && (t).alignment >= VECTOR_ALIGNMENT(type))

// Defines load_<type> and store_<type>, which move a run as it is stored.
#define DEFINE_ACCESS(type)                                                                                      \
    typedef VECTOR(type) aligned_##type __attribute__((aligned(VECTOR_ALIGNMENT(type))));                        \
    INLINE VECTOR(type) load_##type(Tensor t, Run run) {                                                         \
        const long start = position(t, run.first);                                                               \
        const long lane_pitch = run.axis == AXIS_F ? t.pitch.f : t.pitch.x * run.step;                           \
        global const type* first = (global const type*)t.data + start;                                           \
        if (is_adjacent(t, run) && run.count == WIDTH)                                                           \
            return IS_ALIGNED(t, type) ? *(global const aligned_##type*)first : LOAD(first);                     \
        if (is_adjacent(t, run) && !SIMT) {                                                                      \
            /* A short run may load past itself, as long as that stays inside the tensor. */                     \
            if (start + WIDTH <= t.end)                                                                          \
                return where(LANE_NUMBERS(type) < (type)run.count, LOAD(first), (VECTOR(type))*first);           \
            type lanes[WIDTH];                                                                                   \
            NO_UNROLL for (int lane = 0; lane < WIDTH; lane++) lanes[lane] = first[lane < run.count ? lane : 0]; \
            return LOAD(lanes);                                                                                  \
        }                                                                                                        \
        if (t.unit_axis == run.axis && run.step == 2 && run.count == WIDTH)                                      \
            return EVERY_OTHER(LOAD(first), LOAD(first + WIDTH - 1));                                            \
        return (VECTOR(type))(EACH_LANE(GATHERED_LANE));                                                         \
    }                                                                                                            \
    INLINE void store_##type(Tensor t, Run run, VECTOR(type) value) {                                            \
        const long lane_pitch = run.axis == AXIS_F ? t.pitch.f : t.pitch.x * run.step;                           \
        global type* first = (global type*)t.data + position(t, run.first);                                      \
        if (is_adjacent(t, run) && run.count == WIDTH) {                                                         \
            if (IS_ALIGNED(t, type)) *(global aligned_##type*)first = value;                                     \
            else STORE(value, first);                                                                            \
            return;                                                                                              \
        }                                                                                                        \
        type lanes[WIDTH];                                                                                       \
        STORE(value, lanes);                                                                                     \
        if (SIMT) {                                                                                              \
            UNROLL for (int lane = 0; lane < WIDTH; lane++)                                                      \
                if (lane < run.count) first[LANE_OFFSET(lane)] = lanes[lane];                                    \
        } else if (is_adjacent(t, run)) {                                                                        \
            STORE_PART(8) STORE_PART(4) STORE_PART(2) STORE_PART(1)                                              \
        } else {                                                                                                 \
            NO_UNROLL for (int lane = 0; lane < run.count; lane++) first[LANE_OFFSET(lane)] = lanes[lane];       \
        }                                                                                                        \
    }

DEFINE_ACCESS(char)
DEFINE_ACCESS(uchar)
DEFINE_ACCESS(ushort)
DEFINE_ACCESS(int)
DEFINE_ACCESS(float)
#ifdef cl_khr_fp64
DEFINE_ACCESS(double)
#endif

INLINE vint read_ints(Tensor t, Run run) {
    if (HAS_TYPE(t, I8)) return CONVERT(int, load_char(t, run));
    if (HAS_TYPE(t, U8)) return CONVERT(int, load_uchar(t, run));
    return load_int(t, run);
}

INLINE vreal read_reals(Tensor t, Run run) {
    if (HOLDS_INTEGERS(t)) return CONVERT(REAL, read_ints(t, run));
    if (HAS_TYPE(t, F16)) {
        const VECTOR(ushort) bits = load_ushort(t, run);
        return CONVERT(REAL, LOAD_HALVES((const half*)&bits));
    }
#ifdef cl_khr_fp64
    if (HAS_TYPE(t, F64)) return CONVERT(REAL, load_double(t, run));
#endif
    return CONVERT(REAL, load_float(t, run));
}

// Saturates to the tensor's type.
INLINE void write_ints(Tensor t, Run run, vint value) {
    if (HAS_TYPE(t, I8)) store_char(t, run, CONVERT(char, clamp(value, CHAR_MIN, CHAR_MAX)));
    else if (HAS_TYPE(t, U8)) store_uchar(t, run, CONVERT(uchar, clamp(value, 0, UCHAR_MAX)));
    else store_int(t, run, value);
}

#if !EXACT_OUTPUT
// Rounds to even, adds the zero point and saturates to int8 or uint8. NaN becomes the lowest value.
INLINE void write_bytes(Tensor t, Run run, vreal v, vint zero_point) {
    const int least = HAS_TYPE(t, I8) ? CHAR_MIN : 0;
    const vreal lowest = CONVERT(REAL, least - zero_point);
    // The two mean the same here, and each is one instruction on its kind of device.
    v = SIMT ? fmax(v, lowest) : where(v > lowest, v, lowest);
    if (SIMT) v = fmin(v, lowest + 255);
    // Adding this leaves no bits for a fraction, so the whole number, rounded to even, ends up in the low bits.
    const float shift = 0x1.8p23f;
    if (sizeof(real) > sizeof(float)) v = rint(v);
    const vint whole = JOIN(as_, VECTOR(int))(CONVERT(float, v) + shift) + (zero_point - as_int(shift));
    // A CPU saturates as it narrows, at no cost: AVX-512 only from unsigned to unsigned, or from signed to signed.
    // `v` has been clamped from below, so for uint8 `whole` is not negative.
    if (WIDTH == 16 && !least) return store_uchar(t, run, CONVERT(uchar, min(CONVERT(uint, whole), 255u)));
    store_uchar(t, run, CONVERT(uchar, SIMT ? whole : clamp(whole, least, least + 255)));
}

// Rounds to even and saturates to the tensor's type. As an integer, NaN is 0.
INLINE void write_reals(Tensor t, Run run, vreal value) {
    if (HAS_TYPE(t, I32)) {
        write_ints(t, run, SATURATE(int, where(value == value, rint(value), (vreal)0)));  // NVIDIA keeps a double's NaN
    } else if (HOLDS_INTEGERS(t)) {
        // Also for uint8: straight after a ReLU, Intel's compiler drops the comparison that would remove a NaN.
        write_bytes(t, run, where(value == value, value, (vreal)0), 0);
    } else if (HAS_TYPE(t, F16)) {
        VECTOR(ushort) bits;
        STORE_HALVES(value, (half*)&bits);
        store_ushort(t, run, bits);
#ifdef cl_khr_fp64
    } else if (HAS_TYPE(t, F64)) {
        store_double(t, run, CONVERT(double, value));
#endif
    } else {
        store_float(t, run, CONVERT(float, value));
    }
}
#endif
