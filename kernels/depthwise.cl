// Depthwise and narrowly grouped convolution, with features across the lanes of a vector.
//
// A job is a box of output pixels and BLOCK_FEATURES features. It stages the box's input as a patch, and slides
// each line of the filter along x over SLIDE_OUTPUTS pixels at a time. A vector holds whole groups.
// Meanwhile it fetches the next job's input.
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

// The input that pixels at this place, and their share of the features, have in the next job.
INLINE void fetch_pixels(const Args* args, Tensor next, Axes at) {
    if (next.unit_axis != AXIS_F || IS_BLOCKED(next) || at.f * ELEMENT_BYTES(next) % 64 >= WIDTH * ELEMENT_BYTES(next)) return;
    for (long row = 0; row < args->stride.y; row++)
        UNROLL for (int i = 0; i < SLIDE_OUTPUTS * SLIDE_STRIDE; i++)
            fetch(next, (Axes){at.b, at.f, at.z * args->stride.z, at.y * args->stride.y + row, at.x * SLIDE_STRIDE + i});
}

WORKER depthwise(PARAMETERS) {
    const Args args = ARGS;
    global operand* patch = OWN(&args, patch);
    FOR_EACH_JOB(job, &args) {
        const Box box = box_at(&args, job);
        const long begin = box.first.f * BLOCK_FEATURES, features = min((long)BLOCK_FEATURES, args.output.size.f - begin);
        stage_patch(&args, box, CHANNELS(begin), CHANNELS(features), patch);
        const Axes ahead = box_at(&args, job + 1).first, stride = args.stride;
        const Tensor next = from_position(args.input, (Axes){ahead.b, CHANNELS(ahead.f * BLOCK_FEATURES), ahead.z * stride.z,
                                                             ahead.y * stride.y, ahead.x * stride.x});
        for (long b = 0; b < box.size.b; b++)
            for (long z = 0; z < box.size.z; z++)
                for (long next_x = 0; next_x < box.size.x; next_x += SLIDE_OUTPUTS)
                    for (long y = 0; y < box.size.y; y++) {
                        const long x = max(min(next_x, box.size.x - SLIDE_OUTPUTS), 0L);  // the last pixels overlap
                        global const operand* window = patch + window_offset(&args, b, z, y, x);
                        for (long f = 0; f < features; f += WIDTH) {
                            if (FETCHES) fetch_pixels(&args, next, (Axes){b, CHANNELS(f), z, y, x});
                            const Axes first = {box.first.b + b, begin + f, box.first.z + z, box.first.y + y, box.first.x + x};
                            convolve_pixels(&args, window + CHANNELS(f), first, box.size.x - x);
                        }
                    }
    }
}
