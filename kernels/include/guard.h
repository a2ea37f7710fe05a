// Winograd's guard: which outputs of a tile the transforms cannot be trusted with.
//
// The transforms mix all pixels of a tile, so a large one drowns its small neighbours in rounding, and a NaN
// reaches them all. From each pixel's largest magnitude, and the size of the transformed weights, this
// estimates the rounding error of each output and compares it with the accuracy contract. Lanes are tiles.
#include "gains.h"

// A bit for each output of a tile.
typedef struct {
    ulong to_recompute;
    ulong zeros;  // their windows hold only zeros, so that any rounding would be too much
} Verdict;  // the plugin makes room for it by _VERDICT_LONGS

// The largest magnitudes over the channels, for WIDTH tiles.
typedef struct {
    vreal pixels[PIXELS];
    vreal points[POINTS];  // of the transformed input; measured only when it is needed
    vreal has_points;
} Magnitudes;

// Some tiles' transformed input, as spectra.h lays it out.
typedef struct {
    global const real* first;
    long point_pitch, depth;
} Spectra;

// The largest magnitude over the channels, for one point of WIDTH tiles.
INLINE vreal largest_at(Spectra spectra, int point) {
    vreal square[WIDTH] = {0};
    for (ulong c = 0; c < spectra.depth; c += WIDTH) {
        global const real* from = spectra.first + (c / CHUNK * POINTS + point) * spectra.point_pitch + c % CHUNK;
        const vbits is_channel = LANE_NUMBERS(REAL_BITS) < (vbits)(spectra.depth - c);
        UNROLL for (int i = 0; i < WIDTH; i++)
            square[i] = larger(square[i], where(is_channel, fabs(LOAD(from + i * CHUNK)), (vreal)0));
    }
    REDUCE_ROWS(square, larger)
    return square[0];
}

// Judges WIDTH tiles by their pixels' magnitudes.
NO_INLINE void judge_tiles(const Gains* gains, global Magnitudes* magnitudes, Spectra spectra,
                           global Verdict* verdicts) {
    global const vreal* pixels = magnitudes->pixels;
    vreal bounds[POINTS], errors[POINTS], squared_errors[OUTPUTS], windows[OUTPUTS], largest = 0;
    for (int pixel = 0; pixel < PIXELS; pixel++) largest = larger(largest, pixels[pixel]);
    // Nothing overflows below this limit. A weight that is not finite makes it 0 or NaN.
    const vbits is_finite = largest < LARGEST_SAFE_PRODUCT / larger(gains->filter_sum, 1);

    // Relative to the largest pixel, and above a floor, no square overflows or vanishes.
    const vreal unit = where(largest == 0, (vreal)1, larger(largest, SMALLEST_NORMAL)), scale = 1 / unit;
    const vreal least = larger(unit * (real)1e-12f, SMALLEST_NORMAL);
    for (int pixel = 0; pixel < PIXELS; pixel++) bounds[pixel] = larger(pixels[pixel], least) * scale;
    TRANSFORM(INPUT_BOUND, PIXELS, bounds, BLOCK_PITCH(PIXELS, 1), POINTS, bounds, BLOCK_PITCH(POINTS, 1))
    TRANSFORM(SURE_MAXIMUM, PIXELS, pixels, BLOCK_PITCH(PIXELS, 1), OUTPUTS, windows, BLOCK_PITCH(OUTPUTS, 1))

    // The bound on the transformed input settles most tiles. If it does not, its real size is measured.
    vbits passes[OUTPUTS], all_pass = 0;
    NO_UNROLL for (int measures = magnitudes->has_points.s0; measures < 2 && !all(all_pass); measures++) {
        if (measures && !magnitudes->has_points.s0)
            NO_UNROLL for (int point = 0; point < POINTS; point++)
                magnitudes->points[point] = largest_at(spectra, point);
        magnitudes->has_points = measures;
        NO_UNROLL for (int point = 0; point < POINTS; point++) {
            const vreal size = measures ? magnitudes->points[point] * scale : bounds[point];
            const vreal error = gains->of_size[point] * size + gains->of_bound[point] * bounds[point];
            errors[point] = error * error;
        }
        TRANSFORM(OUTPUT_SQUARED, POINTS, errors, BLOCK_PITCH(POINTS, 1), OUTPUTS, squared_errors,
                  BLOCK_PITCH(OUTPUTS, 1))
        all_pass = -1;
        for (int output = 0; output < OUTPUTS; output++) {
            const vreal allowed = windows[output] * scale;
            all_pass &= passes[output] = is_finite & ((squared_errors[output] <= allowed * allowed) | (largest == 0));
        }
    }
    for (int tile = 0; tile < WIDTH; tile++) verdicts[tile] = (Verdict){0, 0};
    if (all(all_pass)) return;

    TRANSFORM(WINDOW_MAXIMUM, PIXELS, pixels, BLOCK_PITCH(PIXELS, 1), OUTPUTS, windows, BLOCK_PITCH(OUTPUTS, 1))
    NO_UNROLL for (int tile = 0; tile < WIDTH; tile++)
        NO_UNROLL for (int output = 0; output < OUTPUTS && !all_pass[tile]; output++) {
            if (passes[output][tile]) continue;
            if (is_finite[tile] && windows[output][tile] == 0) verdicts[tile].zeros |= 1UL << output;
            else verdicts[tile].to_recompute |= 1UL << output;
        }
}
