// Large filters over planes with few channels to a group: a Fourier transform along y, and a plain sum along x.
//
// A job is OUTPUTS_Y rows of a box, staged as planes.h lays it out. All rows below have the pitch ROW_PITCH:
//
//   patch [plane][PIXELS_Y] -> spectra [plane][POINTS_Y]
//   spectra x filters [feature][plane][POINTS_Y][FILTER_PITCH] -> products [TILE_FEATURES][POINTS_Y]
//   products -> results [OUTPUTS_Y]
//
// The transform mixes the pixels of a column, so outputs are computed again, directly, wherever that holds a value
// that is not finite, or one that is many times larger than any in an output's own window.
#include "magnitudes.h"
#include "planes.h"

#define ROW_VECTORS (ROW_PITCH / WIDTH)
#define FILTER_PITCH ((FILTER_WIDTH + WIDTH - 1) / WIDTH * WIDTH)
// So many neighbouring rows of outputs have windows that share about half of their rows.
#define ROWS_JUDGED_TOGETHER (TAPS_Y / 2)

// For each column: its largest magnitude, and one that each of its windows reaches.
typedef struct {
    vreal largest[ROW_VECTORS], reached[ROW_VECTORS];
} Magnitudes;

INLINE void measure_columns(global const vreal* column, int rows, global vreal* largest, global vreal* reached) {
    vreal of_column = *largest, of_windows = INFINITY;
    UNROLL for (int y = 0; y < PIXELS_Y; y++) of_column = larger(of_column, fabs(column[y * ROW_VECTORS]));
    NO_UNROLL for (int first = 0; first < rows;
                   first += ROWS_JUDGED_TOGETHER, column += ROWS_JUDGED_TOGETHER * ROW_VECTORS) {
        const int last = min(rows - first, ROWS_JUDGED_TOGETHER) - 1;
        vreal shared = 0;
        UNROLL for (int y = 0; y <= TAPS_Y - ROWS_JUDGED_TOGETHER; y++)
            shared = larger(shared, fabs(column[(last + y) * ROW_VECTORS]));
        of_windows = smaller(of_windows, shared);
    }
    *largest = of_column, *reached = larger(*reached, of_windows);
}

// Leaves in `magnitudes` those of all the columns that each column of outputs reads.
NO_INLINE void transform_planes(global const vreal* patch, int rows, int pixels, global vreal* spectra,
                                global Magnitudes* magnitudes) {
    const int vectors = divide_up(pixels + FILTER_WIDTH - 1, WIDTH);
    for (int v = 0; v < vectors; v++) magnitudes->largest[v] = magnitudes->reached[v] = 0;
    NO_UNROLL for (int plane = 0; plane < PLANES; plane++) {
        NO_UNROLL for (int v = 0; v < vectors; v++)
            measure_columns(patch + v, rows, magnitudes->largest + v, magnitudes->reached + v);
        NO_UNROLL for (int v = 0; v < vectors; v++) INPUT_Y(patch + v, ROW_VECTORS, spectra + v, ROW_VECTORS)
        patch += PIXELS_Y * ROW_VECTORS, spectra += POINTS_Y * ROW_VECTORS;
    }
    for (int v = 0; v * WIDTH < pixels; v++) {
        vreal largest = 0, reached = 0;
        for (int tap = 0; tap < FILTER_WIDTH; tap++) {
            largest = larger(largest, LOAD((global real*)(magnitudes->largest + v) + tap));
            reached = larger(reached, LOAD((global real*)(magnitudes->reached + v) + tap));
        }
        magnitudes->largest[v] = where(LANE_NUMBERS(REAL_BITS) < (vbits)(pixels - v * WIDTH), largest, (vreal)0);
        magnitudes->reached[v] = reached;
    }
}

// A tile that overhangs the features repeats the last one.
NO_INLINE void multiply_spectra(global const real* spectra, global const real* filters, int features, int pixels,
                                global vreal* products) {
    for (int point = 0; point < POINTS_Y; point++)
        for (int first = 0; first * WIDTH < pixels; first += TILE_VECTORS) {
            vreal sums[TILE_FEATURES][TILE_VECTORS] = {{0}};
            NO_UNROLL for (int row = point; row < PLANES * POINTS_Y; row += POINTS_Y) {
                global const real* from = spectra + row * ROW_PITCH + first * WIDTH;
                // Taps that lie a vector apart follow each other, as they share their loads.
                UNROLL for (int lane = 0; lane < WIDTH; lane++)
                    UNROLL for (int tap = lane; tap < FILTER_WIDTH; tap += WIDTH)
                        UNROLL for (int f = 0; f < TILE_FEATURES; f++) {
                            const long filter = min(f, features - 1) * PLANES * POINTS_Y;
                            const vreal weight = (filters + (filter + row) * FILTER_PITCH)[tap];
                            UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                                sums[f][v] = fma(LOAD(from + tap + v * WIDTH), weight, sums[f][v]);
                        }
            }
            UNROLL for (int f = 0; f < TILE_FEATURES; f++) UNROLL for (int v = 0; v < TILE_VECTORS; v++)
                products[(f * POINTS_Y + point) * ROW_VECTORS + first + v] = sums[f][v];
        }
}

NO_INLINE void transform_products(global const vreal* products, int pixels, global vreal* results) {
    NO_UNROLL for (int v = 0; v * WIDTH < pixels; v++) OUTPUT_Y(products + v, ROW_VECTORS, results + v, ROW_VECTORS)
}

NO_INLINE void write_results(const Args* given, Axes first, int rows, int pixels, global const real* results) {
    RECEIVE_ARGS(given);
    const Terms terms = load_terms(args, pixels_from((Axes){.f = first.f}, 1, WIDTH));
    for (int row = 0; row < rows; row++, first.y++, results += ROW_PITCH) {
        Axes at = first;
        int x = 0;
        for (; x + WIDTH <= pixels; x += WIDTH, at.x += WIDTH)
            finish(args, terms, pixels_from(at, 1, WIDTH), LOAD(results + x));
        if (x < pixels) finish(args, terms, pixels_from(at, 1, pixels - x), LOAD(results + x));
    }
}

INLINE bool can_be_trusted(const Args* args, vreal largest, vreal reached, real filter_sum) {
    // A weight that is not finite makes this limit 0 or NaN.
    const vbits is_finite = largest < LARGEST_SAFE_PRODUCT / larger(filter_sum, 1);
    const vbits is_normal = smaller(reached, 1) * smaller(filter_sum, 1) >= SMALLEST_NORMAL * (1 << 20);
    return all(is_finite & ((largest == 0) | (is_normal & (largest <= reached * args->largest_step))));
}

INLINE void finish_feature(const Args* args, Box box, global const vreal* products) {
    global const Magnitudes* magnitudes = (global const Magnitudes*)OWN(args, magnitudes);
    transform_products(products, box.pixels, (global vreal*)OWN(args, results));
    write_results(args, box.corner, box.rows, box.pixels, OWN(args, results));
    for (int v = 0, x = 0; x < box.pixels; v++, x += WIDTH, box.corner.x += WIDTH)
        if (!can_be_trusted(args, magnitudes->largest[v], magnitudes->reached[v], args->filter_sums[box.corner.f]))
            convolve_plane(args, OWN(args, patch) + x, box.corner, box.rows, min(box.pixels - x, WIDTH));
}

WORKER spectral(PARAMETERS) {
    const Args args = ARGS;
    global vreal* products = (global vreal*)OWN(&args, products);
    FOR_EACH_JOB(job, &args) {
        Box box = box_at(&args, job);
        stage_planes(&args, box.corner, OUTPUTS_Y, box.pixels, OWN(&args, patch));
        transform_planes((global const vreal*)OWN(&args, patch), box.rows, box.pixels,
                         (global vreal*)OWN(&args, spectra), (global Magnitudes*)OWN(&args, magnitudes));
        box.corner.f *= args.group_outputs;
        for (long left = args.group_outputs; left > 0; left -= TILE_FEATURES) {
            const int features = min(left, (long)TILE_FEATURES);
            global const real* filters = args.filters + box.corner.f * PLANES * POINTS_Y * FILTER_PITCH;
            multiply_spectra(OWN(&args, spectra), filters, features, box.pixels, products);
            for (int f = 0; f < features; f++, box.corner.f++)
                finish_feature(&args, box, products + f * POINTS_Y * ROW_VECTORS);
        }
    }
}
