// Depthwise and narrowly grouped convolution, with features across the lanes of a vector.
//
// A job is a box of output pixels and BLOCK_FEATURES features. It stages the box's input as a patch, and slides
// each line of the filter along x over SLIDE_OUTPUTS pixels at a time. A vector holds whole groups.
#include "jobs.h"
#include "patch.h"
#include "slide.h"

// Each lane takes the same input channel of its own group.
#define GROUP_LANE(lane) lane / GROUP_OUTPUTS * GROUP_INPUTS
#define SLIDE_INPUT(position, v) spread_over_groups(LOAD(line + (position) * PIXEL_PITCH))
#define SLIDE_WEIGHT(tap) LOAD(weights + (tap) * WIDTH)
#define CHANNELS(features) ((ulong)(features) / GROUP_OUTPUTS * GROUP_INPUTS)

INLINE voperand spread_over_groups(voperand channels) {
    return __builtin_shufflevector(channels, channels, EACH_LANE(GROUP_LANE));
}

INLINE void convolve_pixels(const Args* args, global const operand* window, Axes first, int count) {
    const long features = args->output.size.f - first.f;
    global const operand* weights = args->lines + first.f * LINE_COUNT * SLIDE_TAPS;
    voperand sums[SLIDE_OUTPUTS][1] = {{0}};
    UNROLL_LINES for (long i = 0; i < LINE_COUNT; i++, weights += SLIDE_TAPS * WIDTH) {
        global const operand* line = window + args->line_offsets[i];
        SLIDE(sums)
    }
    if (count >= SLIDE_OUTPUTS && features >= WIDTH) {
        const Terms terms = load_terms(args, features_from(first, WIDTH));
        UNROLL for (int i = 0; i < SLIDE_OUTPUTS; i++, first.x++) finish(args, terms, features_from(first, WIDTH), CONVERT(SUM, sums[i][0]));
        return;
    }
    voperand spilled[SLIDE_OUTPUTS];
    UNROLL for (int i = 0; i < SLIDE_OUTPUTS; i++) spilled[i] = sums[i][0];
    NO_UNROLL for (int i = 0; i < min(count, SLIDE_OUTPUTS); i++, first.x++)
        write_output(args, features_from(first, features), CONVERT(SUM, spilled[i]));
}

// `count` pixels along x from `first`. The last ones overlap those before.
NO_INLINE void convolve_row(const Args* given, global const operand* window, Axes first, long count, long features) {
    RECEIVE_ARGS(given);
    for (long next = 0; next < count; next += SLIDE_OUTPUTS) {
        const long x = max(min(next, count - SLIDE_OUTPUTS), 0L);
        for (long f = 0; f < features; f += WIDTH)
            convolve_pixels(args, window + x * SLIDE_STRIDE * PIXEL_PITCH + CHANNELS(f),
                            (Axes){first.b, first.f + f, first.z, first.y, first.x + x}, count - x);
    }
}

WORKER depthwise(PARAMETERS) {
    const Args args = ARGS;
    global operand* patch = OWN(&args, patch);
    FOR_EACH_JOB(job, &args) {
        const Box box = box_at(&args, job);
        const long begin = box.first.f * BLOCK_FEATURES, features = min((long)BLOCK_FEATURES, args.output.size.f - begin);
        stage_patch(&args, box, CHANNELS(begin), CHANNELS(features), patch);
        for (long b = 0; b < box.size.b; b++)
            for (long z = 0; z < box.size.z; z++)
                for (long y = 0; y < box.size.y; y++) {
                    const Axes first = {box.first.b + b, begin, box.first.z + z, box.first.y + y, box.first.x};
                    convolve_row(&args, patch + window_offset(&args, b, z, y, 0), first, box.size.x, features);
                }
    }
}
