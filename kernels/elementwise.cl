// A formula for each element. A visit computes its vectors one by one.
//
// The axes have been sorted and merged so that the lanes lie along x, and an operand has pitch 0 along those that it
// repeats along. READ_OPERANDS declares a vector named like each, and FORMULA leaves its result in `v`.
#include "visits.h"

#define VARYING(name) read_reals(args->name, run)
#define UNIFORM(name) read_reals(args->name, element_at(run.first))
#define NUMBER(rank) ((vreal)(JOIN(as_, REAL)((REAL_BITS)args->number##rank)))

INLINE void apply(const Args* args, Run run) {
#pragma OPENCL FP_CONTRACT OFF
#if COPIES_INTEGERS
    write_ints(args->output, run, read_ints(args->a, run));
#else
    vreal v;
    READ_OPERANDS
    FORMULA
    write_reals(args->output, run, v);
#endif
}

INLINE void visit(const Args* args, Axes at) {
    UNROLL for (int v = 0; v < VECTORS; v++) apply(args, run_at(vector_at(args, at, v)));
}

VISITOR elementwise(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
