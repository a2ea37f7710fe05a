// Winograd convolution in one to three dimensions.
//
// A tile is OUTPUTS outputs, computed from PIXELS pixels by POINTS products. A job, which strips.h locates, transforms
// its tiles' input once, and then for each panel of features multiplies, transforms back and writes; spectra.h has the
// layouts. Unless KEEPS_POINTS, each chunk of weights is transformed just before its use, which for few tiles is
// quicker than fetching it. Integers are exact. Floats are GUARDED, which keeps them inside the accuracy contract.
#include "jobs.h"
#include "spectra.h"
#include "strips.h"
#if GUARDED
#include "repair.h"
#endif

INLINE void transform_strips(const Args* args, Job job, global const Strip* strips, int count) {
    const Axes pitch = args->patch_pitch;
    const long vector = WIDTH * CHANNELS_PER_WORD;
    for (int i = 0, done = 0; i < count; done += strips[i++].tiles) {
        stage_strip(args, job, strips[i], OWN(args, patch));
#if GUARDED
        measure_strip(OWN(args, patch), pitch.y, pitch.x, piece_depth(args), done, strips[i].tiles,
                      (global Magnitudes*)OWN(args, magnitudes));
#endif
        transform_input((global const vspectrum*)OWN(args, patch), pitch.y / vector, pitch.x / vector, strips[i].tiles,
                        divide_up(piece_depth(args), WIDTH), (global vspectrum*)(OWN(args, spectra) + done * CHUNK),
                        args->point_pitch / WIDTH);
    }
}

INLINE void multiply_panel(const Args* args, Job job, long panel) {
    const long depth = piece_depth(args);
    const long rank = (job.group * args->phase_count + job.phase) * panels_per_group(args) + panel;
    global const Span* spans = (global const Span*)args->spans + job.phase * POINTS;
    WeightSums sums;
    if (KEEPS_NOTHING) clear_weight_sums(&sums);
    for (long first = 0; first < depth; first += CHUNK) {
        const long end = min(first + CHUNK, depth);
        global const vword* kept = 0;
#if !KEEPS_NOTHING
        kept = args->kept + rank * kept_offset(depth) + kept_offset(first);
#endif
#if KEEPS_POINTS
        global const vword* weights = kept;
#else
        global vword* weights = (global vword*)OWN(args, transformed);
        if (KEEPS_TAPS) transform_taps((global const vspectrum*)kept, end - first, (global vspectrum*)weights);
        else transform_weights(args, job.group, job.phase, panel, first, end, weights, &sums);
#endif
        multiply_chunk(OWN(args, spectra) + first / CHUNK * POINTS * args->point_pitch, args->point_pitch, job.tiles,
                       weights, (Span){first, end}, spans, (global vaccum*)OWN(args, products),
                       kept + kept_offset(end - first));
    }

#if GUARDED && !KEEPS_NOTHING
    if (panel > job.first_panel) return;  // the worst of the job's panels stands for them all
    const Gains gains = worst_gains((global const Gains*)args->gains + rank, job.end_panel - panel);
    judge_job(args, job, &gains);
#elif GUARDED
    const Gains gains = measure_gains(args, &sums);
    judge_job(args, job, &gains);
#endif
}

INLINE void write_panel(const Args* args, Job job, long panel, global const Strip* strips, int count) {
    global vaccum* results = (global vaccum*)OWN(args, results);
    bool is_packed = false;
    for (int i = 0, done = 0; i < count; done += strips[i++].tiles) {
        transform_output((global const vaccum*)OWN(args, products) + done * TILE_PITCH, strips[i].tiles, results);
#if GUARDED
        repair_strip(args, job, strips[i], done, panel, &is_packed, results);
#endif
        write_strip(args, job, strips[i], panel, (global const accum*)results, RESULTS_ROW * WIDTH);
    }
}

WORKER winograd(PARAMETERS) {
    const Args args = ARGS;
    global Strip* strips = (global Strip*)OWN(&args, strips);
    FOR_EACH_JOB(index, &args) {
        const Job job = job_at(&args, index);
        const int count = list_strips(&args, job, strips);
        transform_strips(&args, job, strips, count);
        for (long panel = job.first_panel; panel < job.end_panel; panel++) {
            multiply_panel(&args, job, panel);
            write_panel(&args, job, panel, strips, count);
        }
    }
}
