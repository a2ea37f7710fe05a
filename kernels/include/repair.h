// Applying the guard to a Winograd job: measuring its input, and computing directly the outputs that are rejected.
#include "guard.h"
#include "jobs.h"
#include "spectra.h"
#include "strips.h"

#define STRIP_PIXELS ((WIDTH - 1) * OUTPUTS_X + PIXELS_X)

// Notes each pixel's largest magnitude.
NO_INLINE void measure_strip(global const real* patch, long row_pitch, long pixel_pitch, long depth, uint first_tile,
                             int tiles, global Magnitudes* magnitudes) {
    const int pixels = input_pixels(tiles);
    const long last = max(depth - WIDTH, 0L);
    // The guard takes whole vectors of tiles, and finds nothing wrong with zeros.
    for (long i = divide_up(first_tile, WIDTH); i * WIDTH < first_tile + tiles; i++) {
        magnitudes[i].has_points = 0;
        for (int pixel = 0; pixel < PIXELS; pixel++) magnitudes[i].pixels[pixel] = 0;
    }
    NO_UNROLL for (int row = 0; row < PIXELS_Z * PIXELS_Y; row++, patch += row_pitch) {
        real of_row[STRIP_PIXELS + WIDTH];
        for (int x = 0; x < pixels; x += WIDTH) {
            vreal square[WIDTH];
            global const real* pixel = patch + x * pixel_pitch;
            UNROLL for (int i = 0; i < WIDTH; i++)
                square[i] =
                    where(LANE_NUMBERS(REAL) < (real)depth, fabs(LOAD(pixel + i * pixel_pitch + last)), (vreal)0);
            for (long c = 0; c < last; c += WIDTH)
                UNROLL for (int i = 0; i < WIDTH; i++)
                    square[i] = larger(square[i], fabs(LOAD(pixel + i * pixel_pitch + c)));
            REDUCE_ROWS(square, larger)
            STORE(square[0], of_row + x);
        }
        for (uint i = 0, tile = first_tile; i < tiles; i++, tile++)
            UNROLL for (int x = 0; x < PIXELS_X; x++) {
                global real* lanes = (global real*)&magnitudes[tile / WIDTH].pixels[row * PIXELS_X + x];
                lanes[tile % WIDTH] = of_row[i * OUTPUTS_X + x];
            }
    }
}

INLINE void judge_job(const Args* args, Job job, const Gains* gains) {
    for (int tile = 0; tile < job.tiles; tile += WIDTH) {
        const Spectra spectra = {OWN(args, spectra) + tile * CHUNK, args->point_pitch, piece_depth(args)};
        judge_tiles(gains, (global Magnitudes*)OWN(args, magnitudes) + tile / WIDTH, spectra,
                    (global Verdict*)OWN(args, verdicts) + tile);
    }
}

// The offset in a strip of that output of a tile whose bit is the lowest one set.
INLINE long output_offset(int tile, ulong outputs, Axes pitch) {
    const Axes at = unravel(63 - clz(outputs & -outputs), (Axes){1, 1, OUTPUTS_Z, OUTPUTS_Y, OUTPUTS_X});
    return at.z * pitch.z + at.y * pitch.y + (tile * OUTPUTS_X + at.x) * pitch.x;
}

// The rejected outputs of a strip that was staged anew. `verdicts` and `results` start at its first tile.
NO_INLINE void recompute(const Args* given, long phase_index, int tiles, global const Verdict* verdicts,
                         global vreal* results) {
    RECEIVE_ARGS(given);
    const Phase phase = ((global const Phase*)args->phases)[phase_index];
    int tile = 0;
    for (ulong outputs = verdicts->to_recompute; outputs;) {
        long places[TILE_ROWS];
        global const real* windows[TILE_ROWS];
        NO_UNROLL for (int row = 0; row < TILE_ROWS; row++) {
            places[row] = outputs ? output_offset(tile, outputs, RESULTS_PITCH) : places[0];
            windows[row] = outputs ? OWN(args, patch) + output_offset(tile, outputs, args->patch_pitch) : windows[0];
            for (outputs &= outputs - 1; !outputs && tile + 1 < tiles;) outputs = verdicts[++tile].to_recompute;
        }
        const Tile sums = convolve_tile(zero_tile(), TILE_VECTORS, windows,
                                        (global const Stretch*)args->stretches + phase.first_stretch, phase.stretches,
                                        args->group_inputs, (global const vreal*)OWN(args, plain_panel), 0, 0);
        FOR_EACH_SUM(row, v, TILE_ROWS) results[places[row] + v] = sums.sums[row][v];
    }
}

// Replaces a strip's rejected results. The plain weights of the panel are packed when they are first needed.
INLINE void repair_strip(const Args* args, Job job, Strip strip, int first_tile, long panel, bool* is_packed,
                         global vreal* results) {
    global const Verdict* verdicts = (global const Verdict*)OWN(args, verdicts) + first_tile;
    int begin = strip.tiles, end = 0;
    for (int tile = 0; tile < strip.tiles; tile++) {
        for (ulong left = verdicts[tile].zeros; left; left &= left - 1)
            UNROLL for (int v = 0; v < TILE_VECTORS; v++) results[output_offset(tile, left, RESULTS_PITCH) + v] = 0;
        if (verdicts[tile].to_recompute) begin = min(begin, tile), end = tile + 1;
    }
    if (begin >= end) return;
    if (!*is_packed) pack_panel(args, job.group, panel, (global vreal*)OWN(args, plain_panel));
    *is_packed = true;
    strip.first.x += begin * OUTPUTS_X * args->gap.x, strip.tiles = end - begin;
    stage_strip(args, job, strip, OWN(args, patch));
    recompute(args, job.phase, strip.tiles, verdicts + begin, results + begin * OUTPUTS_X * TILE_VECTORS);
}
