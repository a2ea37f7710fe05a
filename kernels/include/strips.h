// Where Winograd's tiles lie in the input and the output, and the strips of neighbours along x that they form.
//
// Tiles cover a grid of positions, `gap` apart within a tile. Position p is output `phase + p * spread` and has
// each piece's window at input `piece + p * input_scale`. That one form holds stride, dilation and transposition.
#include "rows.h"
#include "tile.h"
#include "weight_transform.h"

typedef struct {
    Axes first;  // position
    int tiles;
} Strip;  // the plugin makes room for it by _STRIP_LONGS

// Some consecutive tiles, for one phase of one group and a range of its panels.
typedef struct {
    long group, phase, first_tile, first_panel, end_panel;
    int tiles;
} Job;

INLINE Job job_at(const Args* args, long index) {
    const Axes at = unravel(index, (Axes){1, args->groups, args->phase_count, args->feature_jobs, args->tile_jobs});
    const long tiles = args->tiles.b * args->tiles.z * args->tiles.y * args->tiles.x;
    const long first = at.x * tiles / args->tile_jobs;
    const long panels = panels_per_group(args);
    return (Job){at.f, at.z, first, at.y * panels / args->feature_jobs, (at.y + 1) * panels / args->feature_jobs,
                 (at.x + 1) * tiles / args->tile_jobs - first};
}

// The tiles of positions with the same remainder by the gap follow each other.
INLINE long tile_start(long tile, long size, long gap, const int outputs) {
    if (gap == 1) return tile * outputs;
    const long long_ones = size % gap, tiles_of_long = divide_up(size / gap + 1, outputs);
    if (tile < long_ones * tiles_of_long) return tile / tiles_of_long + tile % tiles_of_long * outputs * gap;
    const long rest = tile - long_ones * tiles_of_long, tiles_of_short = divide_up(size / gap, outputs);
    return long_ones + rest / tiles_of_short + rest % tiles_of_short * outputs * gap;
}

// Returns how many strips the job's tiles form.
INLINE int list_strips(const Args* args, Job job, global Strip* strips) {
    const Axes grid = args->grid, gap = args->gap;
    int count = 0;
    for (long done = 0; done < job.tiles; done += strips[count++].tiles) {
        const Axes at = unravel(job.first_tile + done, args->tiles);
        const Axes first = {at.b, 0, tile_start(at.z, grid.z, gap.z, OUTPUTS_Z),
                            tile_start(at.y, grid.y, gap.y, OUTPUTS_Y), tile_start(at.x, grid.x, gap.x, OUTPUTS_X)};
        const long left_in_row = divide_up(grid.x - first.x, OUTPUTS_X * gap.x);
        strips[count] = (Strip){first, min(min(job.tiles - done, args->strip_tiles), left_in_row)};
    }
    return count;
}

INLINE long input_step(const Args* args) { return INPUT_IS_SPACED ? args->gap.x * args->input_scale.x : 1; }
INLINE long output_step(const Args* args) { return OUTPUT_IS_SPACED ? args->gap.x * args->spread.x : 1; }
INLINE int input_pixels(int tiles) { return (tiles - 1) * OUTPUTS_X + PIXELS_X; }

// The first pixel that a piece reads for one of a strip's PIXELS_Z x PIXELS_Y rows.
INLINE Axes input_row(const Args* args, Job job, Strip strip, long piece, int row) {
    global const Piece* origin = pieces_of(args, job.phase) + piece;
    const Axes first = strip.first, gap = args->gap, scale = args->input_scale;
    return (Axes){first.b, job.group * args->group_inputs, origin->z + (first.z + row / PIXELS_Y * gap.z) * scale.z,
                  origin->y + (first.y + row % PIXELS_Y * gap.y) * scale.y, origin->x + first.x * scale.x};
}

// The first output of one of a strip's OUTPUTS_Z x OUTPUTS_Y rows.
INLINE Axes output_row(const Args* args, Job job, Strip strip, long panel, int row) {
    global const Phase* origin = (global const Phase*)args->phases + job.phase;
    const Axes first = strip.first, gap = args->gap, spread = args->spread;
    return (Axes){first.b, job.group * args->group_outputs + panel * PANEL_WIDTH,
                  origin->z + (first.z + row / OUTPUTS_Y * gap.z) * spread.z,
                  origin->y + (first.y + row % OUTPUTS_Y * gap.y) * spread.y, origin->x + first.x * spread.x};
}

// Stages a strip as [z][y][x][piece][channel].
INLINE void stage_strip(const Args* args, Job job, Strip strip, global operand* patch) {
    const Axes pitch = args->patch_pitch;
    for (long piece = 0; piece < args->piece_count; piece++, patch += panel_depth(args) * CHANNELS_PER_WORD)
        NO_UNROLL for (int row = 0; row < PIXELS_Z * PIXELS_Y; row++)
            stage_row(args, input_row(args, job, strip, piece, row), input_step(args), input_pixels(strip.tiles),
                      args->group_inputs, patch + row * pitch.y, pitch.x);
}

// Writes a strip's results, which are [z][y][x][PANEL_WIDTH] in rows of `row_pitch`.
INLINE void write_strip(const Args* args, Job job, Strip strip, long panel, global const accum* results,
                        long row_pitch) {
    const Axes size = args->output.size;
    const int features = min((long)PANEL_WIDTH, args->group_outputs - panel * PANEL_WIDTH);
    NO_UNROLL for (int row = 0; row < OUTPUTS_Z * OUTPUTS_Y; row++) {
        const Axes first = output_row(args, job, strip, panel, row);
        if (first.z >= size.z || first.y >= size.y || first.x >= size.x) continue;
        const int pixels = min((long)strip.tiles * OUTPUTS_X, divide_up(size.x - first.x, output_step(args)));
        write_row(args, first, output_step(args), pixels, features, results + row * row_pitch, PANEL_WIDTH);
    }
}
