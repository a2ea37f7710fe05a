// Applying a matrix along each axis of a small block of vectors.
//
// selector_plugins.support.transforms writes the macros <MATRIX>_Z, _Y and _X(from, step, to, step), and the
// sizes of the four kinds of block: TAPS, PIXELS, POINTS and OUTPUTS, each with _Z, _Y and _X.
#include "vector.h"

enum {
    TAPS = TAPS_Z * TAPS_Y * TAPS_X,
    PIXELS = PIXELS_Z * PIXELS_Y * PIXELS_X,
    POINTS = POINTS_Z * POINTS_Y * POINTS_X,
    OUTPUTS = OUTPUTS_Z * OUTPUTS_Y * OUTPUTS_X,
};

// The pitches of a block whose vectors lie `step` apart, x fastest.
#define BLOCK_PITCH(KIND, step) ((Axes){0, 0, KIND##_Y * KIND##_X * (step), KIND##_X * (step), (step)})

#define PRAGMA(text) _Pragma(#text)
#define UNROLL_IF(condition) PRAGMA(unroll((condition) ? 256 : 1))

// Rolled loops are quick to compile. Where a small block is stored far apart, unrolled ones are up to three times as
// quick to run.
#define IS_SMALL_BLOCK (POINTS_Z == 1 && POINTS <= 64)
#define TRANSFORM(...) TRANSFORM_UNROLLED_IF(false, __VA_ARGS__)
#define HOT_TRANSFORM(...) TRANSFORM_UNROLLED_IF(IS_SMALL_BLOCK, __VA_ARGS__)

// Gives each result to KEEP(index, value), x fastest.
#define TRANSFORM_INTO(is_hot, MATRIX, FROM, from, from_pitch, TO, KEEP)         \
    TRANSFORM_WITH(is_hot && IS_SMALL_BLOCK, MATRIX, FROM, from, from_pitch, TO, \
                   KEEP((z * TO##_Y + y) * TO##_X + x, column[y]))

#define TRANSFORM_UNROLLED_IF(is_unrolled, MATRIX, FROM, from, from_pitch, TO, to, to_pitch) \
    TRANSFORM_WITH(is_unrolled, MATRIX, FROM, from, from_pitch, TO,                          \
                   (to)[z * (to_pitch).z + y * (to_pitch).y + x * (to_pitch).x] = column[y])

#define TRANSFORM_WITH(is_unrolled, MATRIX, FROM, from, from_pitch, TO, KEEP_RESULT)                         \
    {                                                                                                        \
        __typeof__(+*(from)) block[FROM##_Z > TO##_Z ? FROM##_Z : TO##_Z][FROM##_Y][TO##_X], column[TO##_Y]; \
        NO_UNROLL for (int z = 0; z < FROM##_Z; z++)                                                         \
            UNROLL_IF(is_unrolled) for (int y = 0; y < FROM##_Y; y++)                                        \
                MATRIX##_X((from) + z * (from_pitch).z + y * (from_pitch).y, (from_pitch).x, block[z][y], 1) \
        if (POINTS_Z > 1) NO_UNROLL for (int i = 0; i < FROM##_Y * TO##_X; i++)                              \
            MATRIX##_Z(block[0][0] + i, FROM##_Y * TO##_X, block[0][0] + i, FROM##_Y * TO##_X)               \
        NO_UNROLL for (int z = 0; z < TO##_Z; z++)                                                           \
            UNROLL_IF(is_unrolled || POINTS_Y == 1) for (int x = 0; x < TO##_X; x++) {                       \
                MATRIX##_Y(block[z][0] + x, TO##_X, column, 1)                                               \
                UNROLL for (int y = 0; y < TO##_Y; y++) KEEP_RESULT;                                         \
            }                                                                                                \
    }
