// Applying a matrix along each axis of a small block of vectors.
//
// selector_plugins.support.transforms writes the macros <MATRIX>_Z, _Y and _X(from, step, to, step), and the
// sizes of the three kinds of block: TAPS, POINTS and OUTPUTS, each with _Z, _Y and _X.
#include "vector.h"

#define TAPS (TAPS_Z * TAPS_Y * TAPS_X)
#define POINTS (POINTS_Z * POINTS_Y * POINTS_X)
#define OUTPUTS (OUTPUTS_Z * OUTPUTS_Y * OUTPUTS_X)

// The pitches of a block whose vectors lie `step` apart, x fastest.
#define BLOCK_PITCH(KIND, step) ((Axes){0, 0, KIND##_Y * KIND##_X * (step), KIND##_X * (step), (step)})

#define TRANSFORM(MATRIX, FROM, from, from_pitch, TO, to, to_pitch)                                          \
    {                                                                                                        \
        vreal along_x[FROM##_Z][FROM##_Y][TO##_X], along_z[TO##_Z][FROM##_Y][TO##_X];                        \
        UNROLL for (int z = 0; z < FROM##_Z; z++) UNROLL for (int y = 0; y < FROM##_Y; y++)                  \
            MATRIX##_X((from) + z * (from_pitch).z + y * (from_pitch).y, (from_pitch).x, along_x[z][y], 1)   \
        UNROLL for (int y = 0; y < FROM##_Y; y++) UNROLL for (int x = 0; x < TO##_X; x++)                    \
            MATRIX##_Z(&along_x[0][y][x], FROM##_Y * TO##_X, &along_z[0][y][x], FROM##_Y * TO##_X)           \
        UNROLL for (int z = 0; z < TO##_Z; z++) UNROLL for (int x = 0; x < TO##_X; x++)                      \
            MATRIX##_Y(&along_z[z][0][x], TO##_X, (to) + z * (to_pitch).z + x * (to_pitch).x, (to_pitch).y)  \
    }

// Magnitudes compare as their bits do, and that way NaN is the largest instead of being dropped.
typedef VECTOR(REAL_BITS) vbits;
#define as_vbits JOIN(as_, VECTOR(REAL_BITS))
#define as_vreal JOIN(as_, VECTOR(REAL))

INLINE vreal larger(vreal a, vreal b) { return as_vreal(max(as_vbits(a), as_vbits(b))); }

INLINE real largest_lane(vreal magnitudes) {
    return JOIN(as_, REAL)(__builtin_reduce_max(as_vbits(magnitudes)));
}
