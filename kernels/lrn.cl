// Local response normalisation. A visit computes one vector, from the features `before` and `after` its own.
// `numbers` has alpha / size, beta and the bias. The usual beta is 3/4, for which roots are several times as quick.
// A KNOWN_REACH, unless it is 0, is both `before` and `after`, and spares the inner features a loop with checks.
#include "visits.h"

INLINE bool are_inside(const Args* args, long f) { return f >= 0 && f + (ALONG_X ? 1 : WIDTH) <= args->input.size.f; }
INLINE void add_square(vreal* sum, vreal value) { *sum = fma(value, value, *sum); }

// The vector at `at`, with zeros for the features that do not exist.
INLINE vreal read_neighbours(const Args* args, Axes at) {
    const long features = args->input.size.f;
    if (are_inside(args, at.f)) return read_reals(args->input, run_at(at));
    if (ALONG_X) return 0;
    const long wanted = at.f;
    at.f = clamp(wanted, 0L, features - WIDTH);
    real lanes[3 * WIDTH] = {0};
    STORE(read_reals(args->input, run_at(at)), lanes + WIDTH);
    return LOAD(lanes + WIDTH + clamp(wanted - at.f, (long)-WIDTH, (long)WIDTH));
}

INLINE void visit(const Args* args, Axes at) {
    at = vector_at(args, at, 0);
    vreal squares = 0;
    if (KNOWN_REACH && are_inside(args, at.f - KNOWN_REACH) && are_inside(args, at.f + KNOWN_REACH)) {
        UNROLL for (int i = -KNOWN_REACH; i <= KNOWN_REACH; i++)
            add_square(&squares, read_reals(args->input, run_at((Axes){at.b, at.f + i, at.z, at.y, at.x})));
    } else {
        for (long f = at.f - args->before; f <= at.f + args->after; f++)
            add_square(&squares, read_neighbours(args, (Axes){at.b, f, at.z, at.y, at.x}));
    }
    const vreal base = args->numbers[2] + args->numbers[0] * squares;
    const vreal divisor = BETA_IS_USUAL ? sqrt(base) * sqrt(sqrt(base)) : pow(base, (vreal)args->numbers[1]);
    write_reals(args->output, run_at(at), read_reals(args->input, run_at(at)) / divisor);
}

VISITOR lrn(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
