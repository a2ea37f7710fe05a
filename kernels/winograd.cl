// Winograd convolution in one to three dimensions, with a guard that keeps it inside the accuracy contract.
//
// A tile is OUTPUTS outputs, computed from POINTS pixels. A job, which strips.h locates, works like this:
//
//   input -> patch [z][y][x][channel] -> spectra [chunk][point][tile][CHUNK channels]   a strip at a time
//   spectra x transformed weights -> products [tile][point][PANEL_WIDTH]                for each panel
//   products -> results [z][y][x][PANEL_WIDTH] -> output                                a strip at a time
//
// Outputs that the guard rejects are computed directly before they are written. Unless KEEPS_WEIGHTS, each chunk
// of weights is transformed just before its use, which is faster where no other job would use it again.
#include "guard.h"
#include "jobs.h"
#include "strips.h"

#define STRIP_PIXELS ((WIDTH - 1) * OUTPUTS_X + POINTS_X)
#define TILE_PITCH (POINTS * TILE_VECTORS)  // of the products
#define RESULTS_ROW (WIDTH * OUTPUTS_X * TILE_VECTORS)
#define RESULTS_PITCH ((Axes){0, 0, OUTPUTS_Y * RESULTS_ROW, RESULTS_ROW, TILE_VECTORS})

// Notes each pixel's largest magnitude in `magnitudes`, which is [WIDTH tiles][point][tile].
NO_INLINE void measure_strip(global const real* patch, long row_pitch, long pixel_pitch, long depth, int first_tile,
                             int tiles, global real* magnitudes) {
    const int pixels = (tiles - 1) * OUTPUTS_X + POINTS_X;
    const long last = max(depth - WIDTH, 0L);
    NO_UNROLL for (int row = 0; row < POINTS_Z * POINTS_Y; row++, patch += row_pitch) {
        real of_row[STRIP_PIXELS + WIDTH];
        for (int x = 0; x < pixels; x += WIDTH) {
            vreal square[WIDTH];
            global const real* pixel = patch + x * pixel_pitch;
            UNROLL for (int i = 0; i < WIDTH; i++) square[i] = fabs(LOAD(pixel + i * pixel_pitch + last));
            for (long c = 0; c < last; c += WIDTH)
                UNROLL for (int i = 0; i < WIDTH; i++) square[i] = larger(square[i], fabs(LOAD(pixel + i * pixel_pitch + c)));
            REDUCE_ROWS(square, larger)
            STORE(square[0], of_row + x);
        }
        for (uint i = 0, tile = first_tile; i < tiles; i++, tile++)
            UNROLL for (int x = 0; x < POINTS_X; x++)
                magnitudes[(tile / WIDTH * POINTS + row * POINTS_X + x) * WIDTH + tile % WIDTH] = of_row[i * OUTPUTS_X + x];
    }
}

// Pitches are in vectors.
NO_INLINE void transform_input(global const vreal* patch, long row_pitch, long pixel_pitch, int tiles, long vectors,
                               global vreal* spectra, long point_pitch) {
    const Axes from_pitch = {0, 0, POINTS_Y * row_pitch, row_pitch, pixel_pitch};
    for (int tile = 0; tile < tiles; tile++, patch += OUTPUTS_X * pixel_pitch, spectra += CHUNK / WIDTH)
        for (ulong v = 0; v < vectors; v++) {
            global vreal* to = spectra + v / (CHUNK / WIDTH) * POINTS * point_pitch + v % (CHUNK / WIDTH);
            TRANSFORM(INPUT, POINTS, patch + v, from_pitch, POINTS, to, BLOCK_PITCH(POINTS, point_pitch))
        }
}

INLINE void multiply_rows(const int rows, global const real* spectra, global const vreal* weights, long channels,
                          bool is_first, global vreal* products, global const char* ahead, long ahead_step) {
    global const real* tiles[TILE_ROWS];
    UNROLL for (int row = 0; row < rows; row++) tiles[row] = spectra + row * CHUNK;
    Tile tile = zero_tile();
    multiply_tile(&tile, rows, tiles, 0, weights, channels, ahead, ahead_step);
    if (!is_first) FOR_EACH_SUM(row, v, rows) tile.sums[row][v] += products[row * TILE_PITCH + v];
    FOR_EACH_SUM(row, v, rows) products[row * TILE_PITCH + v] = tile.sums[row][v];
}

// Summing channels a chunk at a time keeps small the rounding that the output transform magnifies.
NO_INLINE void multiply_chunk(global const real* spectra, long point_pitch, int tiles, global const vreal* weights,
                              long channels, bool is_first, global vreal* products, FetchList* lists) {
    // The tiles are dealt evenly over the passes, and each pass fetches its share of the weights to come.
    const int passes = divide_up(tiles, TILE_ROWS), fewest = tiles / passes, longer = tiles % passes;
    const long ahead_step = KEEPS_WEIGHTS ? max(divide_up(TILE_VECTORS * sizeof(vreal), passes), 1L) : 0;
    for (int point = 0; point < POINTS; point++, weights += channels * TILE_VECTORS) {
        global const char* ahead = (global const char*)(weights + CHUNK * TILE_VECTORS);
        for (int pass = 0, done = 0; done < tiles; pass++, ahead += channels * ahead_step) {
            const int rows = max(fewest + (pass < longer), TILE_ROWS - 2);
            global const real* from = spectra + point * point_pitch + done * CHUNK;
            global vreal* to = products + done * TILE_PITCH + point * TILE_VECTORS;
            fetch_some(&lists[0]);
            fetch_some(&lists[1]);
            if (rows == TILE_ROWS) multiply_rows(TILE_ROWS, from, weights, channels, is_first, to, ahead, ahead_step);
            else if (rows == TILE_ROWS - 1) multiply_rows(TILE_ROWS - 1, from, weights, channels, is_first, to, ahead, ahead_step);
            else multiply_rows(TILE_ROWS - 2, from, weights, channels, is_first, to, ahead, ahead_step);
            done += rows;
        }
    }
}

NO_INLINE void transform_output(global const vreal* products, int tiles, global vreal* results) {
    for (int tile = 0; tile < tiles; tile++, products += TILE_PITCH, results += OUTPUTS_X * TILE_VECTORS)
        NO_UNROLL for (int v = 0; v < TILE_VECTORS; v++)
            TRANSFORM(OUTPUT, POINTS, products + v, BLOCK_PITCH(POINTS, TILE_VECTORS), OUTPUTS, results + v, RESULTS_PITCH)
}

// The offset of the output whose bit is the lowest one set.
INLINE long output_offset(ulong outputs, Axes pitch) {
    const Axes at = unravel(63 - clz(outputs & -outputs), (Axes){1, 1, OUTPUTS_Z, OUTPUTS_Y, OUTPUTS_X});
    return at.z * pitch.z + at.y * pitch.y + at.x * pitch.x;
}

// Replaces one tile's rejected results. `patch` starts at the tile.
INLINE void repair_tile(const Args* args, Job job, Verdict verdict, global const real* patch, global const vreal* panel,
                        global vreal* results) {
    const Phase phase = ((global const Phase*)args->phases)[job.phase];
    for (ulong left = verdict.zeros; left; left &= left - 1)
        UNROLL for (int v = 0; v < TILE_VECTORS; v++) results[output_offset(left, RESULTS_PITCH) + v] = 0;
    for (ulong left = verdict.to_recompute; left;) {
        long places[TILE_ROWS];
        global const real* windows[TILE_ROWS];
        NO_UNROLL for (int row = 0; row < TILE_ROWS; row++, left &= left - 1) {
            places[row] = left ? output_offset(left, RESULTS_PITCH) : places[0];
            windows[row] = left ? patch + output_offset(left, args->patch_pitch) : windows[0];
        }
        const Tile tile = convolve_tile(windows, (global const Stretch*)args->stretches + phase.first_stretch, phase.stretches,
                                        args->group_inputs, panel);
        FOR_EACH_SUM(row, v, TILE_ROWS) results[places[row] + v] = tile.sums[row][v];
    }
}

INLINE void transform_strips(const Args* args, Job job, int count) {
    global const Strip* strips = (global const Strip*)OWN(args, strips);
    global real *patch = OWN(args, patch), *magnitudes = OWN(args, magnitudes);
    const long depth = args->piece_count * args->group_inputs;
    const Axes pitch = args->patch_pitch;
    // The guard takes whole vectors of tiles, and finds nothing wrong with zeros.
    for (int point = 0; point < POINTS; point++) STORE((vreal)0, magnitudes + ((job.tiles - 1) / WIDTH * POINTS + point) * WIDTH);
    for (int i = 0, done = 0; i < count; done += strips[i++].tiles) {
        stage_strip(args, job, strips[i], patch);
        measure_strip(patch, pitch.y, pitch.x, depth, done, strips[i].tiles, magnitudes);
        transform_input((global const vreal*)patch, pitch.y / WIDTH, pitch.x / WIDTH, strips[i].tiles, divide_up(depth, WIDTH),
                        (global vreal*)(OWN(args, spectra) + done * CHUNK), args->point_pitch / WIDTH);
    }
}

// Leaves the products and, where they differ from the last panel's, the verdicts.
INLINE void multiply_panel(const Args* args, Job job, long panel, FetchList* lists) {
    const long depth = args->piece_count * args->group_inputs;
    Gains gains;
#if KEEPS_WEIGHTS
    const long rank = (job.group * args->phase_count + job.phase) * panels_per_group(args) + panel;
#else
    WeightSums sums;
    clear_weight_sums(&sums);
#endif
    for (long first = 0; first < depth; first += CHUNK) {
        const long channels = min((long)CHUNK, depth - first);
#if KEEPS_WEIGHTS
        global const vreal* weights = args->transformed + (rank * depth + first) * TILE_PITCH;
#else
        global vreal* weights = (global vreal*)OWN(args, transformed);
        transform_weights(args, job.group, job.phase, panel, first, first + channels, weights, &sums);
#endif
        multiply_chunk(OWN(args, spectra) + first / CHUNK * POINTS * args->point_pitch, args->point_pitch, job.tiles, weights,
                       channels, first == 0, (global vreal*)OWN(args, products), lists);
    }

#if KEEPS_WEIGHTS
    if (panel > job.first_panel) return;
    for (int i = 0; i < GAIN_COUNT; i++) {  // the worst of the job's panels stands for them all
        vreal worst = 0;
        for (long n = 0; n < job.end_panel - panel; n++) worst = larger(worst, args->gains[(rank + n) * GAIN_COUNT + i]);
        ((real*)&gains)[i] = worst.s0;
    }
#else
    measure_gains(args, &sums, &gains);
#endif
    for (int tile = 0; tile < job.tiles; tile += WIDTH)
        judge_tiles(&gains, (global const vreal*)(OWN(args, magnitudes) + tile * POINTS),
                    (Spectra){OWN(args, spectra) + tile * CHUNK, args->point_pitch, depth}, (global Verdict*)OWN(args, verdicts) + tile);
}

INLINE void write_panel(const Args* args, Job job, long panel, int count) {
    global const Strip* strips = (global const Strip*)OWN(args, strips);
    global const Verdict* verdicts = (global const Verdict*)OWN(args, verdicts);
    global vreal *results = (global vreal*)OWN(args, results), *plain_panel = (global vreal*)OWN(args, plain_panel);
    bool is_packed = false;
    for (int i = 0, done = 0; i < count; done += strips[i++].tiles) {
        transform_output((global const vreal*)OWN(args, products) + done * TILE_PITCH, strips[i].tiles, results);
        for (int tile = 0; tile < strips[i].tiles; tile++) {
            const Verdict verdict = verdicts[done + tile];
            if (!(verdict.to_recompute | verdict.zeros)) continue;
            if (verdict.to_recompute) {
                Strip alone = {strips[i].first, 1};
                alone.first.x += tile * OUTPUTS_X * args->gap.x;
                stage_strip(args, job, alone, OWN(args, patch));
                if (!is_packed) pack_panel(args, job.group, panel, plain_panel);
                is_packed = true;
            }
            repair_tile(args, job, verdict, OWN(args, patch), plain_panel, results + tile * OUTPUTS_X * TILE_VECTORS);
        }
        write_strip(args, job, strips[i], panel, (global const real*)results, RESULTS_ROW * WIDTH);
    }
}

WORKER winograd(PARAMETERS) {
    const Args args = ARGS;
    global Strip* strips = (global Strip*)OWN(&args, strips);
    global long *input_lines = OWN(&args, lines), *output_lines = input_lines + args.input_lines;
    FOR_EACH_JOB(index, &args) {
        const Job job = job_at(&args, index), next = job_at(&args, index + 1);
        const long steps = divide_up(args.piece_count * args.group_inputs, CHUNK) * POINTS * divide_up(job.tiles, TILE_ROWS);
        const int next_count = index + 1 < jobs.end ? list_strips(&args, next, strips) : 0;
        global const long* input_end = list_input_lines(&args, next, strips, next_count, input_lines);
        const int count = list_strips(&args, job, strips);
        global const long* output_end = list_output_lines(&args, job, strips, count, output_lines);
        FetchList lists[2] = {fetch_list(args.input.data, input_lines, input_end, steps * (job.end_panel - job.first_panel))};

        transform_strips(&args, job, count);
        for (long panel = job.first_panel; panel < job.end_panel; panel++) {
            const Tensor output = from_position(args.output, (Axes){.f = (panel - job.first_panel) * PANEL_WIDTH});
            lists[1] = fetch_list(output.data, output_lines, output_end, steps);
            multiply_panel(&args, job, panel, lists);
            write_panel(&args, job, panel, count);
        }
    }
}
