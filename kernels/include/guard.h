// Winograd's guard: which outputs of a tile the transforms cannot be trusted with.
//
// The transforms mix all pixels of a tile, so a large one drowns its small neighbours in rounding, and a NaN
// reaches them all. From each pixel's largest magnitude, and the size of the transformed weights, this
// estimates the rounding error of each output and compares it with the accuracy contract. Lanes are tiles.
#include "transform.h"

typedef struct {
    real gains[POINTS];  // rounding at each point for an input of 1, as a share of the error that is allowed
    real largest_input;  // below which nothing overflows; NaN or 0 if a weight is not finite
} Guard;

// A bit for each output of a tile.
typedef struct {
    ulong to_recompute;
    ulong zeros;  // their windows hold only zeros, so that any rounding would be too much
} Verdict;

INLINE Guard guard_for(global const real* gains, long panels) {
    Guard guard;
    vreal largest = 0;
    for (int i = 0; i <= POINTS; i++) {
        largest = 0;
        for (long panel = 0; panel < panels; panel++) largest = larger(largest, gains[panel * (POINTS + 1) + i]);
        if (i < POINTS) guard.gains[i] = largest.s0;
    }
    guard.largest_input = LARGEST_SAFE_PRODUCT / larger(largest, 1).s0;
    return guard;
}

// Judges `count` tiles, side by side along x. `magnitudes` is [z][y][x] over their pixels, in rows of `pitch`.
INLINE void judge_tiles(const Guard* guard, const real* magnitudes, const int pitch, int count, global Verdict* verdicts) {
#define PIXEL_OF_TILE(tile) magnitudes[point / POINTS_X * pitch + point % POINTS_X + min(tile, count - 1) * OUTPUTS_X]
    vreal pixels[POINTS], errors[POINTS], squared_errors[OUTPUTS], largest = 0;
    NO_UNROLL for (int point = 0; point < POINTS; point++) {
        pixels[point] = (vreal)(EACH_LANE(PIXEL_OF_TILE));
        largest = larger(largest, pixels[point]);
    }
    const vbits is_finite = largest < guard->largest_input;

    // Relative to the largest pixel, and above a floor, no square overflows or vanishes.
    const vreal unit = where(largest == 0, (vreal)1, larger(largest, SMALLEST_NORMAL)), scale = 1 / unit;
    const vreal least = larger(unit * (real)1e-12f, SMALLEST_NORMAL);
    UNROLL for (int point = 0; point < POINTS; point++) errors[point] = larger(pixels[point], least) * scale;
    TRANSFORM(INPUT_BOUND, POINTS, errors, BLOCK_PITCH(POINTS, 1), POINTS, errors, BLOCK_PITCH(POINTS, 1))
    UNROLL for (int point = 0; point < POINTS; point++) {
        errors[point] *= guard->gains[point];
        errors[point] *= errors[point];
    }
    TRANSFORM(OUTPUT_SQUARED, POINTS, errors, BLOCK_PITCH(POINTS, 1), OUTPUTS, squared_errors, BLOCK_PITCH(OUTPUTS, 1))

    vreal windows[OUTPUTS];
    TRANSFORM(WINDOW_MAXIMUM, POINTS, pixels, BLOCK_PITCH(POINTS, 1), OUTPUTS, windows, BLOCK_PITCH(OUTPUTS, 1))
    vbits passes[OUTPUTS], all_pass = is_finite;
    UNROLL for (int output = 0; output < OUTPUTS; output++) {
        const vreal allowed = windows[output] * scale;
        passes[output] = (squared_errors[output] <= allowed * allowed) | (largest == 0);
        all_pass &= passes[output];
    }

    NO_UNROLL for (int tile = 0; tile < count; tile++) {
        Verdict verdict = {0, 0};
        if (!all_pass[tile])
            NO_UNROLL for (int output = 0; output < OUTPUTS; output++) {
                if (is_finite[tile] && windows[output][tile] == 0) verdict.zeros |= 1UL << output;
                else if (!is_finite[tile] || !passes[output][tile]) verdict.to_recompute |= 1UL << output;
            }
        verdicts[tile] = verdict;
    }
}
