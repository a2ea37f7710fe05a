// A formula for each element. A visit computes its vectors one by one.
//
// The axes have been sorted and merged so that the lanes lie along x, and an operand has pitch 0 along those that it
// repeats along. DECLARE_OPERANDS reads a vector named like each, and FORMULA leaves its result in `v`.
// Where the output has a few INTERLEAVED rows, as after a shuffle of channels, a visit takes them all, as one along x.
#include "transpose.h"
#include "visits.h"

#define VARYING(name) read_reals(args->name, run)
#define UNIFORM(name) read_reals(args->name, element_at(run.first))
#define NUMBER(index) ((vreal)(JOIN(as_, REAL)((REAL_BITS)args->number##index)))

#if !COPIES_INTEGERS
INLINE vreal result_of(const Args* args, Run run) {
#pragma OPENCL FP_CONTRACT OFF
    vreal v;
    DECLARE_OPERANDS
    FORMULA
    return v;
}
#endif

INLINE void visit(const Args* args, Axes at) {
    UNROLL for (int v = 0; v < VECTORS; v++) {
        const Axes first = vector_at(args, at, v);
#if COPIES_INTEGERS
        write_ints(args->output, run_at(first), read_ints(args->a, run_at(first)));
#elif INTERLEAVED
        vreal rows[INTERLEAVED];
        UNROLL for (int y = 0; y < INTERLEAVED; y++)
            rows[y] = result_of(args, run_at((Axes){first.b, first.f, first.z, y, first.x}));
        INTERLEAVE(real, INTERLEAVED, rows)
        UNROLL for (int i = 0; i < INTERLEAVED; i++)
            write_reals(args->output, run_at((Axes){first.b, first.f, first.z, 0, first.x * INTERLEAVED + i * WIDTH}),
                        rows[i]);
#else
        write_reals(args->output, run_at(first), result_of(args, run_at(first)));
#endif
    }
}

VISITOR elementwise(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
