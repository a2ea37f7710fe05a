// Vectors of WIDTH lanes, for any element type. With a WIDTH of 1 they are scalars.

#ifndef REAL
#error "the shared headers need constants=params.constants() in the Launch"
#endif

#ifndef SIMT
#define SIMT 0
#endif

#if WIDTH == 1
#define LOAD(from) (*(from))
#define STORE(value, to) (*(to) = (value))
#define LOAD_HALVES(from) vload_half(0, from)
#define STORE_HALVES(value, to) vstore_half(value, 0, to)
#define ALL_LANES(condition) (condition)
#define FIRST_LANE(value) (value)
#else
#define LOAD(from) JOIN(vload, WIDTH)(0, from)
#define STORE(value, to) JOIN(vstore, WIDTH)(value, 0, to)
#define LOAD_HALVES(from) JOIN(vload_half, WIDTH)(0, from)
#define STORE_HALVES(value, to) JOIN(vstore_half, WIDTH)(value, 0, to)
#define ALL_LANES all
#define FIRST_LANE(value) (value).s0
#endif

#define CONVERT(type, value) JOIN(convert_, VECTOR(type))(value)
#define SATURATE(type, value) JOIN(JOIN(convert_, VECTOR(type)), _sat)(value)
#define where(condition, chosen, otherwise) ((condition) ? (chosen) : (otherwise))
// Unlike `clamp` it passes NaN on. In this form it compiles to a maximum and a minimum.
#define clamped(v, low, high) where(where((v) < (low), low, v) > (high), high, where((v) < (low), low, v))

typedef REAL real;
typedef VECTOR(REAL) vreal;
typedef VECTOR(int) vint;

#define LANE_NUMBER(lane) lane
#define LANE_NUMBERS(type) ((VECTOR(type))(EACH_LANE(LANE_NUMBER)))

// Where a part that is due at `next` starts, if the last one overlaps the one before instead of being short.
INLINE long overlapping_start(long next, long count, long size) { return max(min(next, count - size), 0L); }
INLINE long vector_start(long next, long count) { return overlapping_start(next, count, WIDTH); }

INLINE long divide_up(long value, long divisor) { return (value + divisor - 1) / divisor; }
