// Softmax over the features. A visit takes all the features of WIDTH pixels if ALONG_X, and else of one pixel.
// Unless it is 0, KEPT_RUNS is room for all of a visit's exponentials, which are then computed only once.
#include "long_sum.h"
#include "visits.h"

#define FEATURE_STEP (ALONG_X ? 1 : WIDTH)
#define FOR_EACH_RUN(next) for (long next = 0; next < args->input.size.f; next += FEATURE_STEP)

INLINE Run features_at(const Args* args, Axes at, long next) {
    at = vector_at(args, at, 0);
    at.f = ALONG_X ? next : vector_start(next, args->input.size.f);
    return run_at(at);
}

// Where the lanes are one pixel's, gives each the largest of them, or their sum.
INLINE vreal over_lanes(vreal value, const bool takes_largest) {
    if (ALONG_X) return value;
    real lanes[WIDTH];
    STORE(value, lanes);
    UNROLL for (int i = 1; i < WIDTH; i++) lanes[0] = takes_largest ? fmax(lanes[0], lanes[i]) : lanes[0] + lanes[i];
    return lanes[0];
}

INLINE void visit(const Args* args, Axes at) {
    vreal largest = -INFINITY;
    FOR_EACH_RUN(next) {
        const vreal value = read_reals(args->input, features_at(args, at, next));
        largest = where(value > largest, value, largest);
    }
    largest = over_lanes(largest, true);
    // The largest values add 1 each. Apart from those, the rest keeps its precision for the logarithm.
    LongSum ones = {0}, rest = {0};
    vreal kept[KEPT_RUNS + 1];
    FOR_EACH_RUN(next) {
        const Run run = features_at(args, at, next);
        const vreal shifted = read_reals(args->input, run) - largest, power = exponential(shifted);
        const vreal counted = where(LANE_NUMBERS(REAL) < (real)(next - run.first.f), (vreal)0, power);
        rest = plus(rest, where(shifted == 0, (vreal)0, counted));
        ones = plus(ones, where(shifted == 0, counted, (vreal)0));
        if (KEPT_RUNS) kept[(ulong)next / FEATURE_STEP] = power;
    }
    const vreal excess = over_lanes(ones.value, false) - 1 + over_lanes(rest.value, false);
    const vreal scale = TAKES_LOGARITHM ? log1p(excess) : 1 / (1 + excess);
    FOR_EACH_RUN(next) {
        const Run run = features_at(args, at, next);
        const vreal shifted = read_reals(args->input, run) - largest;
        const vreal power = KEPT_RUNS ? kept[(ulong)next / FEATURE_STEP] : exponential(shifted);
        write_reals(args->output, run, TAKES_LOGARITHM ? shifted - scale : power * scale);
    }
}

VISITOR softmax(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
