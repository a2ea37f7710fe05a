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

INLINE voperand spread_over_groups(voperand channels) {
    return __builtin_shufflevector(channels, channels, EACH_LANE(GROUP_LANE));
}

INLINE void convolve_pixels(const Args* args, global const operand* window, Axes first, int count) {
    const long features = args->output.size.f - first.f;
    global const operand* weights = args->lines + first.f * GROUP_INPUTS * args->line_count * SLIDE_TAPS;
    voperand sums[SLIDE_OUTPUTS][1] = {{0}};
    for (int channel = 0; channel < GROUP_INPUTS; channel++)
        for (long i = 0; i < args->line_count; i++, weights += SLIDE_TAPS * WIDTH) {
            global const operand* line = window + args->line_offsets[i] + channel;
            SLIDE(sums)
        }
    if (count >= SLIDE_OUTPUTS && features >= WIDTH) {
        UNROLL for (int i = 0; i < SLIDE_OUTPUTS; i++, first.x++)
            write_output(args, features_from(first, WIDTH), CONVERT(SUM, sums[i][0]));
        return;
    }
    voperand spilled[SLIDE_OUTPUTS];
    UNROLL for (int i = 0; i < SLIDE_OUTPUTS; i++) spilled[i] = sums[i][0];
    NO_UNROLL for (int i = 0; i < min(count, SLIDE_OUTPUTS); i++, first.x++)
        write_output(args, features_from(first, features), CONVERT(SUM, spilled[i]));
}

WORKER depthwise(PARAMETERS) {
    const Args args = ARGS;
    global operand* patch = OWN(&args, patch);
    FOR_EACH_JOB(job, &args) {
        const Box box = box_at(&args, job);
        const long begin = box.first.f * BLOCK_FEATURES, features = min((long)BLOCK_FEATURES, args.output.size.f - begin);
        stage_patch(&args, box, begin / GROUP_OUTPUTS * GROUP_INPUTS, features / GROUP_OUTPUTS * GROUP_INPUTS, patch);
        for (long b = 0; b < box.size.b; b++)
            for (long z = 0; z < box.size.z; z++)
                for (long y = 0; y < box.size.y; y++)
                    for (long x = 0; x < box.size.x; x += SLIDE_OUTPUTS)
                        for (long f = 0; f < features; f += WIDTH) {
                            const Axes first = {box.first.b + b, begin + f, box.first.z + z, box.first.y + y, box.first.x + x};
                            const long window = window_offset(&args, b, z, y, x) + f / GROUP_OUTPUTS * GROUP_INPUTS;
                            convolve_pixels(&args, patch + window, first, box.size.x - x);
                        }
    }
}
