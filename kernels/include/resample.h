// Operations that take each output from a few taps along each spatial axis, alike for all features.
// A visit (visits.h) computes VECTORS vectors of outputs, and reads the input where it lies.
//
// The including kernel defines a `Total` with its first value NO_TOTAL, and the functions declared here. TAPS
// has the taps along each axis. Where x is regular, neighbouring outputs have taps X_STEP apart, with the same weights.
#include "visits.h"

enum { Z, Y, X };
#define ALONG_AXIS(axes, axis) (axis == Z ? (axes).z : axis == Y ? (axes).y : (axes).x)

typedef struct {
    long index;
    real weight;  // 0 if there is no such tap
} Tap;

INLINE Tap tap_of(const Args* args, const int axis, long output, long rank);
INLINE bool is_regular(const Args* args, long x);
INLINE Total with_tap(Total total, vreal value, vreal weight);
INLINE vreal result_of(const Args* args, Total total, Axes at);

// Each lane of a vector of pixels has a tap of its own.
INLINE Total with_uneven_tap(const Args* args, Total total, Axes source, long x, long rank, real row_weight) {
    real values[WIDTH], weights[WIDTH];
    UNROLL for (int lane = 0; lane < WIDTH; lane++) {
        const Tap tap = tap_of(args, X, x + lane, rank);
        source.x = tap.weight != 0 ? tap.index : 0;
        values[lane] = FIRST_LANE(read_reals(args->input, element_at(source))), weights[lane] = tap.weight;
    }
    const Total changed = with_tap(total, LOAD(values), LOAD(weights) * row_weight);
    vreal* parts = (vreal*)&total;
    UNROLL for (int i = 0; i < sizeof(Total) / sizeof(vreal); i++)
        parts[i] = where(LOAD(weights) != 0, ((const vreal*)&changed)[i], parts[i]);
    return total;
}

INLINE void add_row(const Args* args, Total totals[VECTORS], Axes at, long z, long y, real row_weight) {
    const Axes first = vector_at(args, at, 0);
    if (ALONG_X && WIDTH > 1 && !is_regular(args, first.x)) {
        for (long rank = 0; rank < TAPS.x; rank++)
            totals[0] = with_uneven_tap(args, totals[0], (Axes){at.b, at.f, z, y}, first.x, rank, row_weight);
        return;
    }
    UNROLL_TAPS for (long rank = 0; rank < TAPS.x; rank++) {
        const Tap tap = tap_of(args, X, first.x, rank);
        if (tap.weight) UNROLL for (int v = 0; v < VECTORS; v++) {
            const Axes source = {at.b, first.f + v * WIDTH, z, y, tap.index};
            const Run run = ALONG_X ? pixels_from(source, X_STEP, WIDTH) : features_from(source, WIDTH);
            totals[v] = with_tap(totals[v], read_reals(args->input, run), (vreal)(row_weight * tap.weight));
        }
    }
}

INLINE void visit(const Args* args, Axes at) {
    Total totals[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) totals[v] = NO_TOTAL;
    for (long i = 0; i < (HAS_Z ? TAPS.z : 1); i++) {
        const Tap z = HAS_Z ? tap_of(args, Z, at.z, i) : (Tap){0, 1};
        if (z.weight) UNROLL_TAPS for (long j = 0; j < TAPS.y; j++) {
            const Tap y = tap_of(args, Y, at.y, j);
            if (y.weight) add_row(args, totals, at, z.index, y.index, z.weight * y.weight);
        }
    }
    UNROLL for (int v = 0; v < VECTORS; v++) {
        const Axes first = vector_at(args, at, v);
        write_reals(args->output, run_at(first), result_of(args, totals[v], first));
    }
}
