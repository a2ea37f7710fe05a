// Transforming a panel's weights for Winograd, and measuring them for its guard.
//
// A filter is cut into pieces of TAPS taps, and each piece of each channel counts as a channel of its own.
// A transformed panel is [chunk of CHUNK channels][point][channel][PANEL_WIDTH]: the order in which it is read.
#include "panel.h"
#include "transform.h"

typedef struct {
    int z, y, x;     // where its window starts in the input, for the first output
    int taps[TAPS];  // their ranks in the filter; FILTER_TAPS where it has a zero
} Piece;

// Sums of magnitudes over a panel's channels.
typedef struct {
    vreal taps[TILE_VECTORS][TAPS], points[TILE_VECTORS][POINTS];
} WeightSums;

INLINE global const Piece* pieces_of(const Args* args, long phase) {
    return (global const Piece*)args->pieces + phase * args->piece_count;
}

INLINE void clear_weight_sums(WeightSums* sums) {
    NO_UNROLL for (int i = 0; i < TILE_VECTORS * (TAPS + POINTS); i++) ((vreal*)sums)[i] = 0;
}

NO_INLINE void transform_piece(const vreal* filter, global const Piece* piece, global vreal* to, long point_pitch,
                               vreal* tap_sums, vreal* point_sums) {
    vreal taps[TAPS];
    UNROLL for (int tap = 0; tap < TAPS; tap++) {
        taps[tap] = piece->taps[tap] < FILTER_TAPS ? filter[piece->taps[tap]] : 0;
        tap_sums[tap] += fabs(taps[tap]);
    }
#define KEEP_POINT(index, value) (to[(index) * point_pitch] = (value), point_sums[index] += fabs(value))
    TRANSFORM_INTO(WEIGHTS, TAPS, taps, BLOCK_PITCH(TAPS, 1), POINTS, KEEP_POINT)
}

// Transforms the channels from `begin` to `end`. `to` is where the chunk with channel `begin` starts.
NO_INLINE void transform_weights(const Args* given, long group, long phase, long panel, long begin, long end,
                              global vreal* to, WeightSums* sums) {
    RECEIVE_ARGS(given);
    const long depth = args->piece_count * args->group_inputs;
    for (long first = begin; first < end; first += WIDTH)
        for (int v = 0; v < TILE_VECTORS; v++) {
            vreal filters[WIDTH * FILTER_TAPS];
            NO_UNROLL for (int i = 0; i < WIDTH * FILTER_TAPS; i += WIDTH)
                read_filters(args, group, panel * PANEL_WIDTH + v * WIDTH, first * FILTER_TAPS + i, filters + i);
            for (long piece = 0; piece < args->piece_count; piece++)
                for (long c = first; c < min(first + WIDTH, end); c++) {
                    const ulong channel = piece * args->group_inputs + c, chunk = channel - channel % CHUNK;
                    transform_piece(filters + (c - first) * FILTER_TAPS, pieces_of(args, phase) + piece,
                                    to + ((chunk - begin) * POINTS + channel % CHUNK) * TILE_VECTORS + v,
                                    min((long)CHUNK, depth - (long)chunk) * TILE_VECTORS, sums->taps[v], sums->points[v]);
                }
        }
}

// The rounding at each point, as a share of the error that is allowed, for the worst filter of some panels.
typedef struct {
    real of_size[POINTS];   // for each unit of the transformed input
    real of_bound[POINTS];  // for each unit that it could have had without cancellation
    real filter_sum;        // the largest sum of a filter's magnitudes
} Gains;

#define GAIN_COUNT (2 * POINTS + 1)

INLINE void raise_gain(real* gain, vreal candidates) { *gain = largest_lane(larger(*gain, fabs(candidates))); }

INLINE void measure_gains(const Args* args, const WeightSums* sums, Gains* gains) {
    *gains = (Gains){0};
    NO_UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
        vreal filter_sum = 0, bounds[POINTS];
        NO_UNROLL for (int tap = 0; tap < TAPS; tap++) filter_sum += sums->taps[v][tap];
        raise_gain(&gains->filter_sum, filter_sum);
        // A point at which the taps cancel still carries the rounding of the transform itself, and of underflow.
        TRANSFORM(WEIGHTS_BOUND, TAPS, sums->taps[v], BLOCK_PITCH(TAPS, 1), POINTS, bounds, BLOCK_PITCH(POINTS, 1))
        const real underflow = args->piece_count * args->group_inputs * SMALLEST_NORMAL;
        NO_UNROLL for (int point = 0; point < POINTS; point++) {
            const vreal size = where(filter_sum == 0, (vreal)0, sums->points[v][point] / filter_sum);
            const vreal bound = where(filter_sum == 0, (vreal)0, (bounds[point] + underflow) / filter_sum);
            raise_gain(&gains->of_size[point], args->sum_rounding * size + args->transform_rounding * (size + bound));
            raise_gain(&gains->of_bound[point], args->transform_rounding * size);
        }
    }
}
