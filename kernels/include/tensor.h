// Reading and writing a tensor of any type and layout, a vector at a time.
#include "vector.h"

// The elements that fill a vector: `count` of them from `first`, `step` apart along an axis.
// Reading repeats the last one in the spare lanes, and writing ignores those lanes.
typedef struct {
    Axes first;
    int axis;
    long step;
    int count;
} Run;

INLINE Run features_from(Axes first, long count) { return (Run){first, AXIS_F, 1, (int)min(count, (long)WIDTH)}; }
INLINE Run pixels_from(Axes first, long step, long count) {
    return (Run){first, AXIS_X, step, (int)min(count, (long)WIDTH)};
}
INLINE Run element_at(Axes at) { return (Run){at, AXIS_X, 1, 1}; }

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

INLINE long position(Tensor t, Axes at) {
    const long feature = (ulong)at.f / t.block * t.pitch.f + (ulong)at.f % t.block;
    return at.b * t.pitch.b + feature + at.z * t.pitch.z + at.y * t.pitch.y + at.x * t.pitch.x;
}

INLINE long lane_position(Tensor t, Run run, int lane) {
    if (run.axis == AXIS_F && t.block > 1) {
        run.first.f += lane;
        return position(t, run.first);
    }
    return position(t, run.first) + lane * (run.axis == AXIS_F ? t.pitch.f : t.pitch.x * run.step);
}

INLINE bool is_one_vector(Tensor t, Run run) {
    const bool within_block = t.block == 1 || (ulong)run.first.f % t.block + WIDTH <= t.block;
    return t.unit_axis == run.axis && run.step == 1 && run.count == WIDTH && within_block;
}

INLINE bool holds_integers(Tensor t) { return t.type == TYPE_I8 || t.type == TYPE_U8 || t.type == TYPE_I32; }

INLINE int element_bytes(Tensor t) {
    return t.type == TYPE_F64 ? 8 : t.type == TYPE_F32 || t.type == TYPE_I32 ? 4 : t.type == TYPE_F16 ? 2 : 1;
}

#define GATHERED_LANE(lane) data[lane_position(t, run, min(lane, run.count - 1))]

// Defines load_<type> and store_<type>, which move a run as it is stored.
#define DEFINE_ACCESS(type)                                                                       \
    INLINE VECTOR(type) load_##type(Tensor t, Run run) {                                          \
        global const type* data = (global const type*)t.data;                                     \
        if (is_one_vector(t, run)) return LOAD(data + position(t, run.first));                    \
        return (VECTOR(type))(EACH_LANE(GATHERED_LANE));                                          \
    }                                                                                             \
    INLINE void store_##type(Tensor t, Run run, VECTOR(type) value) {                             \
        global type* data = (global type*)t.data;                                                 \
        if (is_one_vector(t, run)) {                                                              \
            STORE(value, data + position(t, run.first));                                          \
            return;                                                                               \
        }                                                                                         \
        type lanes[WIDTH];                                                                        \
        STORE(value, lanes);                                                                      \
        NO_UNROLL for (int lane = 0; lane < run.count; lane++) data[lane_position(t, run, lane)] = lanes[lane]; \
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
    if (t.type == TYPE_I8) return CONVERT(int, load_char(t, run));
    if (t.type == TYPE_U8) return CONVERT(int, load_uchar(t, run));
    return load_int(t, run);
}

INLINE vreal read_reals(Tensor t, Run run) {
    if (holds_integers(t)) return CONVERT(REAL, read_ints(t, run));
    if (t.type == TYPE_F16) {
        const VECTOR(ushort) bits = load_ushort(t, run);
        return CONVERT(REAL, LOAD_HALVES((const half*)&bits));
    }
#ifdef cl_khr_fp64
    if (t.type == TYPE_F64) return CONVERT(REAL, load_double(t, run));
#endif
    return CONVERT(REAL, load_float(t, run));
}

// Saturates to the tensor's type.
INLINE void write_ints(Tensor t, Run run, vint value) {
    if (t.type == TYPE_I8) store_char(t, run, CONVERT(char, clamp(value, CHAR_MIN, CHAR_MAX)));
    else if (t.type == TYPE_U8) store_uchar(t, run, CONVERT(uchar, clamp(value, 0, UCHAR_MAX)));
    else store_int(t, run, value);
}

#if !EXACT_OUTPUT
// Rounds to even and saturates to the tensor's type. As an integer, NaN is 0.
INLINE void write_reals(Tensor t, Run run, vreal value) {
    if (t.type == TYPE_I32) {
        write_ints(t, run, SATURATE(int, rint(value)));
    } else if (holds_integers(t)) {
        const vreal limit = 256;
        value = where(value < -limit, -limit, where(value > limit, limit, where(value == value, value, (vreal)0)));
        write_ints(t, run, CONVERT(int, rint(value)));
    } else if (t.type == TYPE_F16) {
        VECTOR(ushort) bits;
        STORE_HALVES(value, (half*)&bits);
        store_ushort(t, run, bits);
#ifdef cl_khr_fp64
    } else if (t.type == TYPE_F64) {
        store_double(t, run, CONVERT(double, value));
#endif
    } else {
        store_float(t, run, CONVERT(float, value));
    }
}
#endif
