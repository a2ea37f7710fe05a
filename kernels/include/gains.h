// How much rounding a panel's transformed weights can cause, for Winograd's guard.
#include "magnitudes.h"
#include "weight_transform.h"

// The rounding at each point, as a share of the error that is allowed, for the worst filter of some panels.
typedef struct {
    real of_size[POINTS];   // for each unit of the transformed input
    real of_bound[POINTS];  // for each unit that it could have had without cancellation
    real filter_sum;        // the largest sum of a filter's magnitudes
} Gains;

INLINE void raise_gain(real* gain, vreal candidates) { *gain = largest_lane(larger(*gain, fabs(candidates))); }

INLINE Gains measure_gains(const Args* args, const WeightSums* sums) {
    Gains gains = {0};
    NO_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        vreal filter_sum = 0, bounds[POINTS];
        NO_UNROLL for (int tap = 0; tap < TAPS; tap++) filter_sum += sums->taps[v][tap];
        raise_gain(&gains.filter_sum, filter_sum);
        // A point at which the taps cancel still carries the rounding of the transform itself, and of underflow.
        TRANSFORM(WEIGHTS_BOUND, TAPS, sums->taps[v], BLOCK_PITCH(TAPS, 1), POINTS, bounds, BLOCK_PITCH(POINTS, 1))
        const real underflow = piece_depth(args) * SMALLEST_NORMAL;
        NO_UNROLL for (int point = 0; point < POINTS; point++) {
            const vreal size = where(filter_sum == 0, (vreal)0, sums->points[v][point] / filter_sum);
            const vreal bound = where(filter_sum == 0, (vreal)0, (bounds[point] + underflow) / filter_sum);
            raise_gain(&gains.of_size[point], args->sum_rounding * size + args->transform_rounding * (size + bound));
            raise_gain(&gains.of_bound[point], args->transform_rounding * size);
        }
    }
    return gains;
}

INLINE Gains worst_gains(global const Gains* panels, long count) {
    Gains worst = {0};
    for (long panel = 0; panel < count; panel++)
        for (int i = 0; i < sizeof(Gains) / sizeof(real); i++)
            ((real*)&worst)[i] = larger(((real*)&worst)[i], ((global const real*)(panels + panel))[i]).s0;
    return worst;
}
