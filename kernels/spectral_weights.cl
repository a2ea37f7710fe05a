// Transforms each column of the filters for spectral.cl, which has their layout, and sums their magnitudes.
// A job is one feature.
#include "jobs.h"
#include "weights.h"

WORKER spectral_weights(PARAMETERS) {
    const Args args = ARGS;
    const Axes size = args.weights.size;
    const long vectors = divide_up(size.x, WIDTH);
    FOR_EACH_JOB(feature, &args) {
        global vreal* to = (global vreal*)args.filters + feature * size.f * size.z * POINTS_Y * vectors;
        vreal sums = 0;
        for (long plane = 0; plane < size.f * size.z; plane++, to += POINTS_Y * vectors)
            for (long v = 0; v < vectors; v++) {
                vreal column[TAPS_Y];
                NO_UNROLL for (int y = 0; y < TAPS_Y; y++) {
                    const Axes first = {feature, plane / size.z, plane % size.z, y, v * WIDTH};
                    const Run run = pixels_from(first, 1, size.x - first.x);
                    column[y] = read_reals(args.weights, run);
                    sums += where(LANE_NUMBERS(REAL) < (vreal)run.count, fabs(column[y]), (vreal)0);
                }
                WEIGHTS_Y(column, 1, to + v, vectors)
            }
        real sum = 0;
        UNROLL for (int lane = 0; lane < WIDTH; lane++) sum += sums[lane];
        args.filter_sums[feature] = sum;
    }
}
