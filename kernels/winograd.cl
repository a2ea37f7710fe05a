// Winograd convolution in one to three dimensions, with a guard that keeps it inside the accuracy contract.
//
// A tile is OUTPUTS outputs, computed from POINTS pixels; with dilation, both are that far apart. A job is a
// run of tiles and a range of one group's features. It works in strips of tiles that are neighbours along x:
//
//   input -> patch [z][y][x][channel] -> spectra [point][tile][channel]          once
//   spectra x transformed weights -> products [tile][panel][point][PANEL_WIDTH]  for each block of features
//   products -> results [z][y][x][feature] -> output
//
// Outputs that the guard rejects are computed directly, before they are written.
#include "guard.h"
#include "jobs.h"
#include "rows.h"
#include "tile.h"

#define STRIP_PIXELS ((WIDTH - 1) * OUTPUTS_X + POINTS_X)

typedef struct {
    Axes first;  // output; its f is the group
    int tiles;
} Strip;

// Where a tile starts along an axis. The tiles of each phase of the dilation follow each other.
INLINE long tile_start(long tile, long size, long dilation, const int outputs) {
    if (dilation == 1) return tile * outputs;
    const long long_phases = size % dilation, tiles_of_long = divide_up(size / dilation + 1, outputs);
    if (tile < long_phases * tiles_of_long) return tile / tiles_of_long + tile % tiles_of_long * outputs * dilation;
    const long rest = tile - long_phases * tiles_of_long, tiles_of_short = divide_up(size / dilation, outputs);
    return long_phases + rest / tiles_of_short + rest % tiles_of_short * outputs * dilation;
}

INLINE Strip strip_at(const Args* args, long group, long tile, long most) {
    const Axes at = unravel(tile, args->tiles), size = args->output.size, step = args->dilation;
    const Axes first = {at.b, group, tile_start(at.z, size.z, step.z, OUTPUTS_Z),
                        tile_start(at.y, size.y, step.y, OUTPUTS_Y), tile_start(at.x, size.x, step.x, OUTPUTS_X)};
    return (Strip){first, min(min(most, args->strip_tiles), divide_up(size.x - first.x, OUTPUTS_X * step.x))};
}

INLINE void stage_tiles(const Args* args, Strip strip, global real* patch) {
    const Axes first = strip.first, pad = args->padding, step = args->dilation, pitch = args->patch_pitch;
    NO_UNROLL for (int row = 0; row < POINTS_Z * POINTS_Y; row++) {
        const Axes at = {first.b, first.f * args->group_inputs, first.z - pad.z + row / POINTS_Y * step.z,
                         first.y - pad.y + row % POINTS_Y * step.y, first.x - pad.x};
        const int pixels = (strip.tiles - 1) * OUTPUTS_X + POINTS_X;
        stage_row(args, at, DILATED_X ? step.x : 1, pixels, args->group_inputs, patch + row * pitch.y, pitch.x);
    }
}

INLINE void judge_strip(const Args* args, const Guard* guard, Strip strip, global const real* patch, global Verdict* verdicts) {
    real magnitudes[POINTS_Z * POINTS_Y][STRIP_PIXELS];
    NO_UNROLL for (int row = 0; row < POINTS_Z * POINTS_Y; row++)
        for (int x = 0; x < (strip.tiles - 1) * OUTPUTS_X + POINTS_X; x++) {
            global const real* pixel = patch + row * args->patch_pitch.y + x * args->patch_pitch.x;
            vreal largest = 0;
            NO_UNROLL for (long c = 0; c < args->group_inputs; c += WIDTH) largest = larger(largest, fabs(LOAD(pixel + c)));
            magnitudes[row][x] = largest_lane(largest);
        }
    judge_tiles(guard, magnitudes[0], STRIP_PIXELS, strip.tiles, verdicts);
}

INLINE Axes in_vectors(Axes pitch) { return (Axes){0, 0, pitch.z / WIDTH, pitch.y / WIDTH, pitch.x / WIDTH}; }

INLINE void transform_input(const Args* args, Strip strip, global const real* patch, global real* spectra) {
    const Axes from_pitch = in_vectors(args->patch_pitch), to_pitch = BLOCK_PITCH(POINTS, args->point_pitch / WIDTH);
    for (int tile = 0; tile < strip.tiles; tile++)
        for (long c = 0; c < args->group_inputs; c += WIDTH) {
            global const vreal* from = (global const vreal*)(patch + tile * OUTPUTS_X * args->patch_pitch.x + c);
            global vreal* to = (global vreal*)(spectra + tile * args->patch_pitch.x + c);
            TRANSFORM(INPUT, POINTS, from, from_pitch, POINTS, to, to_pitch)
        }
}

// Channels are summed in chunks, which keeps the rounding that the output transform magnifies small.
INLINE void multiply_rows(const Args* args, const int rows, int count, global const real* spectra,
                          global const vreal* panel, global vreal* products, global const char* ahead, long ahead_step) {
    global const real* tiles[TILE_ROWS];
    UNROLL for (int row = 0; row < rows; row++) tiles[row] = spectra + min(row, count - 1) * args->patch_pitch.x;
    const long tile_pitch = args->block_panels * POINTS * TILE_VECTORS;
    for (long first = 0; first < args->group_inputs; first += args->chunk) {
        Tile tile = zero_tile();
        multiply_tile(&tile, rows, tiles, first, panel + first * TILE_VECTORS, min(args->chunk, args->group_inputs - first),
                      ahead + first * ahead_step, ahead_step);
        if (first > 0) FOR_EACH_SUM(row, v, rows) tile.sums[row][v] += products[row * tile_pitch + v];
        FOR_EACH_SUM(row, v, rows) products[row * tile_pitch + v] = tile.sums[row][v];
    }
}

INLINE void multiply_block(const Args* args, int tiles, int panels, global const real* spectra,
                           global const vreal* weights, global vreal* products) {
    const long panel_vectors = args->group_inputs * TILE_VECTORS, tile_pitch = args->block_panels * POINTS * TILE_VECTORS;
    // The tiles are dealt evenly over the passes, and each pass fetches its share of a later panel.
    const int passes = divide_up(tiles, TILE_ROWS), fewest = tiles / passes, longer = tiles % passes;
    const long ahead_step = divide_up(TILE_VECTORS * sizeof(vreal), passes);
    for (int point = 0; point < POINTS; point++)
        for (int panel = 0; panel < panels; panel++, weights += panel_vectors) {
            global const real* from = spectra + point * args->point_pitch;
            global vreal* to = products + (panel * POINTS + point) * TILE_VECTORS;
            global const char* ahead = (global const char*)(weights + panel_vectors);
            for (int pass = 0; pass < passes; pass++) {
                const int count = fewest + (pass < longer);
                if (count == TILE_ROWS) multiply_rows(args, TILE_ROWS, TILE_ROWS, from, weights, to, ahead, ahead_step);
                else if (count == TILE_ROWS - 1) multiply_rows(args, TILE_ROWS - 1, count, from, weights, to, ahead, ahead_step);
                else multiply_rows(args, TILE_ROWS - 2, count, from, weights, to, ahead, ahead_step);
                from += count * args->patch_pitch.x;
                to += count * tile_pitch;
                ahead += args->group_inputs * ahead_step;
            }
        }
}

INLINE void transform_output(const Args* args, int features, global const vreal* products, global real* results) {
    const Axes to_pitch = in_vectors(args->results_pitch);
    for (int v = 0; v * WIDTH < features; v++) {
        global const vreal* from = products + v / TILE_VECTORS * POINTS * TILE_VECTORS + v % TILE_VECTORS;
        TRANSFORM(OUTPUT, POINTS, from, BLOCK_PITCH(POINTS, TILE_VECTORS), OUTPUTS, (global vreal*)results + v, to_pitch)
    }
}

INLINE long output_offset(int output, Axes pitch) {
    const Axes at = unravel(output, (Axes){1, 1, OUTPUTS_Z, OUTPUTS_Y, OUTPUTS_X});
    return at.z * pitch.z + at.y * pitch.y + at.x * pitch.x;
}

INLINE int lowest_bit(ulong bits) { return 63 - clz(bits & -bits); }

// Replaces the results of one tile's rejected outputs.
INLINE void repair_tile(const Args* args, Strip tile, Verdict verdict, long first_feature, int features,
                        global real* patch, global real* results) {
    for (ulong left = verdict.zeros; left; left &= left - 1)
        for (int f = 0; f < features; f += WIDTH)
            STORE((vreal)0, results + output_offset(lowest_bit(left), args->results_pitch) + f);
    if (verdict.to_recompute) stage_tiles(args, tile, patch);
    for (ulong left = verdict.to_recompute; left;) {
        int outputs[TILE_ROWS];
        global const real* windows[TILE_ROWS];
        UNROLL for (int row = 0; row < TILE_ROWS; row++, left &= left - 1) {
            outputs[row] = left ? lowest_bit(left) : outputs[0];
            windows[row] = patch + output_offset(outputs[row], args->patch_pitch);
        }
        for (int f = 0; f < features; f += PANEL_WIDTH) {
            const long panel = tile.first.f * panels_per_group(args) + (first_feature + f) / PANEL_WIDTH;
            const Tile sums = convolve_tile(args, windows, (global const Tap*)args->taps, TAPS,
                                            args->panels + panel * TAPS * args->group_inputs * TILE_VECTORS);
            FOR_EACH_SUM(row, v, TILE_ROWS)
                STORE(sums.sums[row][v], results + output_offset(outputs[row], args->results_pitch) + f + v * WIDTH);
        }
    }
}

INLINE void write_strip(const Args* args, Strip strip, long first_feature, int features, global const real* results) {
    const Axes first = strip.first, size = args->output.size, step = args->dilation, pitch = args->results_pitch;
    const int pixels = min((long)strip.tiles * OUTPUTS_X, divide_up(size.x - first.x, DILATED_X ? step.x : 1));
    NO_UNROLL for (int row = 0; row < OUTPUTS_Z * OUTPUTS_Y; row++) {
        const Axes at = {first.b, first.f * args->group_outputs + first_feature, first.z + row / OUTPUTS_Y * step.z,
                         first.y + row % OUTPUTS_Y * step.y, first.x};
        if (at.z < size.z && at.y < size.y)
            write_row(args, at, DILATED_X ? step.x : 1, pixels, features, results + row * pitch.y, pitch.x);
    }
}

WORKER winograd(PARAMETERS) {
    const Args args = ARGS;
    global real *patch = OWN(&args, patch), *spectra = OWN(&args, spectra), *results = OWN(&args, results);
    global vreal* products = (global vreal*)OWN(&args, products);
    global Verdict* verdicts = (global Verdict*)OWN(&args, verdicts);
    const long panels = panels_per_group(&args), all_tiles = args.tiles.b * args.tiles.z * args.tiles.y * args.tiles.x;

    FOR_EACH_JOB(job, &args) {
        const Axes at = unravel(job, (Axes){1, 1, args.groups, args.tile_jobs, args.feature_jobs});
        const long group = at.z, first_tile = at.y * all_tiles / args.tile_jobs;
        const int tiles = (at.y + 1) * all_tiles / args.tile_jobs - first_tile;
        const long first_panel = at.x * args.job_panels, end_panel = min(first_panel + args.job_panels, panels);
        const Guard guard = guard_for(args.gains + (group * panels + first_panel) * (POINTS + 1), end_panel - first_panel);

        for (int done = 0; done < tiles;) {
            const Strip strip = strip_at(&args, group, first_tile + done, tiles - done);
            stage_tiles(&args, strip, patch);
            judge_strip(&args, &guard, strip, patch, verdicts + done);
            transform_input(&args, strip, patch, spectra + done * args.patch_pitch.x);
            done += strip.tiles;
        }

        for (long panel = first_panel; panel < end_panel; panel += args.block_panels) {
            const long feature = panel * PANEL_WIDTH;
            const int features = min(args.block_panels * PANEL_WIDTH, args.group_outputs - feature);
            multiply_block(&args, tiles, min(args.block_panels, panels - panel), spectra,
                           args.transformed + (group * panels + panel) * POINTS * args.group_inputs * TILE_VECTORS, products);
            for (int done = 0; done < tiles;) {
                const Strip strip = strip_at(&args, group, first_tile + done, tiles - done);
                for (int i = 0; i < strip.tiles; i++, done++) {
                    global real* tile_results = results + i * OUTPUTS_X * args.results_pitch.x;
                    transform_output(&args, features, products + done * args.block_panels * POINTS * TILE_VECTORS, tile_results);
                    if (verdicts[done].zeros | verdicts[done].to_recompute) {
                        Strip tile = {strip.first, 1};
                        tile.first.x += i * OUTPUTS_X * args.dilation.x;
                        repair_tile(&args, tile, verdicts[done], feature, features, patch, tile_results);
                    }
                }
                write_strip(&args, strip, feature, features, results);
            }
        }
    }
}
