// Depthwise and narrowly grouped convolution, with features across the lanes of a vector.
//
// A job is a box of output pixels and BLOCK_FEATURES features. Each line of the filter slides along x over
// SLIDE_OUTPUTS pixels at a time. A vector holds whole groups, and the last overlaps the one before. The box's input
// is staged as a patch; or it is read IN_PLACE, which is faster for small filters, and then the padding is dealt
// with here. With PAIRS_LINES, integers are multiplied as shorts, and a step takes a line from each half of the filter.
#include "jobs.h"
#include "patch.h"
#include "slide.h"

#define CHANNELS(features) ((ulong)(features) / GROUP_OUTPUTS * GROUP_INPUTS)
// In a patch, each of a group's channels has its own loads, which start at that channel. In place, the last of those
// would pass the end of the input, so one load serves them all.
#define LINE_CHANNELS (IN_PLACE ? GROUP_INPUTS : 1)
#define LINES (LINE_COUNT / LINE_CHANNELS)

#define PIXEL_AT(position) (sources ? sources[i * SLIDE_SPAN + position] + skipped : line + position * PIXEL_PITCH)
#if PAIRS_LINES
#define STEPS ((LINES + 1) / 2)
// An odd line out is paired with weights of zero.
#define PARTNER (window + skipped + args->line_offsets[min(i + STEPS, LINES - 1L)])
#define PIXELS(position) pair_shorts(LOAD(PIXEL_AT(position)), LOAD(PARTNER + position * PIXEL_PITCH))
#else
#define STEPS LINES
#define PIXELS(position) LOAD_PIXEL(PIXEL_AT(position))
#endif
#define SLIDE_INPUT(position, v) spread_over_groups(PIXELS(position), channel)
#define SLIDE_WEIGHT(tap) LOAD(weights + (channel * LINES * SLIDE_TAPS + (tap)) * WIDTH)
#define IS_PADDING LONG_MIN

// Each lane takes the same input channel of its own group.
INLINE voperand spread_over_groups(voperand channels, const int channel) {
#define GROUP_LANE(lane) channels[lane / GROUP_OUTPUTS * GROUP_INPUTS + channel]
    return GROUP_OUTPUTS > 1 ? (voperand)(EACH_LANE(GROUP_LANE)) : channels;
}

// `lines` has each line's offset from `window`. Where those meet padding, `sources` has each of their pixels instead.
// Both are for an earlier feature, by `skipped` channels.
INLINE void convolve_pixels(const Args* args, global const pixel* window, const long* lines,
                            global const pixel* const* sources, long skipped, Axes first, int count) {
    const long features = args->output.size.f - first.f;
    global const operand* weights = args->lines + divide_up(first.f, WIDTH) * WIDTH * LINE_COUNT * SLIDE_TAPS;
    voperand sums[SLIDE_OUTPUTS][1] = {{0}};
    UNROLL_LINES for (long i = 0; i < STEPS; i++, weights += SLIDE_TAPS * WIDTH) {
        if (IN_PLACE && lines[i] == IS_PADDING) continue;
        global const pixel* line = window + skipped + (IN_PLACE ? lines[i] : args->line_offsets[i]);
        UNROLL for (int channel = 0; channel < LINE_CHANNELS; channel++) SLIDE(sums)
    }
    if (count >= SLIDE_OUTPUTS && features >= WIDTH) {
        Terms terms = load_terms(args, features_from(first, WIDTH));
        if (can_finish_operands(terms)) {
#if OPERAND_IS_INT
            add_bias_ahead(args, &terms, sums[0], SLIDE_OUTPUTS, 1);
#endif
            UNROLL for (int i = 0; i < SLIDE_OUTPUTS; i++, first.x++)
                finish_operands(args, terms, features_from(first, WIDTH), sums[i][0]);
            return;
        }
    }
    voperand spilled[SLIDE_OUTPUTS];
    UNROLL for (int i = 0; i < SLIDE_OUTPUTS; i++) spilled[i] = sums[i][0];
    NO_UNROLL for (int i = 0; i < min(count, SLIDE_OUTPUTS); i++, first.x++)
        write_output(args, features_from(first, features), CONVERT(SUM, spilled[i]));
}

INLINE void convolve_features(const Args* args, global const pixel* window, const long* lines,
                              global const pixel* const* sources, Axes first, int count, long features) {
    for (long next = 0; next < features; next += WIDTH) {
        const long f = vector_start(next, features);
        convolve_pixels(args, window, lines, sources, CHANNELS(f),
                        (Axes){first.b, first.f + f, first.z, first.y, first.x}, count);
    }
}

// `count` pixels along x from `first`. The last ones overlap those before.
NO_INLINE void convolve_row(const Args* given, global const pixel* window, Axes first, long count, long features) {
    RECEIVE_ARGS(given);
#if IN_PLACE
    const Tensor input = args->input;
    long lines[LINES];
    global const pixel* sources[LINES * SLIDE_SPAN];
    for (int i = 0; i < LINES; i++) {
#define SOURCE_OF(axis, tap) source_index(WINDOW_INDEX(axis, first.axis, tap), input.size.axis)
        const long z = SOURCE_OF(z, i / args->weights.size.y), y = SOURCE_OF(y, i % args->weights.size.y);
        lines[i] = (z | y) < 0 ? IS_PADDING : position(input, (Axes){first.b, first.f, z, y, 0});
    }
#endif
    for (long next = 0; next < count; next += SLIDE_OUTPUTS) {
        const long x = overlapping_start(next, count, SLIDE_OUTPUTS);
        const Axes at = {first.b, first.f, first.z, first.y, first.x + x};
#if IN_PLACE
        const long start = at.x * SLIDE_STRIDE - args->padding.x;
        if (start >= 0 && start + SLIDE_SPAN <= input.size.x) {
            convolve_features(args, window + start * PIXEL_PITCH, lines, 0, at, count - x, features);
            continue;
        }
        NO_UNROLL for (int i = 0; i < SLIDE_SPAN; i++) {
            const long column = source_index(start + i, input.size.x);
            NO_UNROLL for (int line = 0; line < LINES; line++)
                sources[line * SLIDE_SPAN + i] = column < 0 || lines[line] == IS_PADDING
                                                     ? (global const pixel*)args->zeros
                                                     : window + lines[line] + column * PIXEL_PITCH;
        }
        convolve_features(args, window, lines, sources, at, count - x, features);
#else
        convolve_features(args, window + x * SLIDE_STRIDE * PIXEL_PITCH, 0, 0, at, count - x, features);
#endif
    }
}

WORKER depthwise(PARAMETERS) {
    const Args args = ARGS;
    FOR_EACH_JOB(job, &args) {
        const Box box = box_at(&args, job);
        const long begin = vector_start(box.first.f * BLOCK_FEATURES, args.output.size.f);
        const long features = min((long)BLOCK_FEATURES, args.output.size.f - begin);
        if (!IN_PLACE) stage_patch(&args, box, CHANNELS(begin), CHANNELS(features), OWN(&args, patch));
        for (long b = 0; b < box.size.b; b++)
            for (long z = 0; z < box.size.z; z++)
                for (long y = 0; y < box.size.y; y++) {
                    const Axes first = {box.first.b + b, begin, box.first.z + z, box.first.y + y, box.first.x};
                    global const pixel* window = (global const pixel*)args.input.data;
                    if (!IN_PLACE) window = (global const pixel*)OWN(&args, patch) + window_offset(&args, b, z, y, 0);
                    convolve_row(&args, window, first, box.size.x, features);
                }
    }
}
