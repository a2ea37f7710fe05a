// A formula for each element. A visit computes one vector.
//
// The axes have been sorted and merged so that the lanes lie along x, and an operand has pitch 0 along those that it
// repeats along. READ_OPERANDS declares a vector named like each, and FORMULA leaves its result in `v`.
#include "visits.h"

#define VARYING(name) read_reals(args->name, run)
#define UNIFORM(name) read_reals(args->name, element_at(run.first))
#define NUMBER(rank) ((vreal)(args->numbers[rank]))

INLINE void visit(const Args* args, Axes at) {
#pragma OPENCL FP_CONTRACT OFF
    const Run run = run_at(vector_at(args, at, 0));
#if COPIES_INTEGERS
    write_ints(args->output, run, read_ints(args->a, run));
#else
    vreal v;
    READ_OPERANDS
    FORMULA
    write_reals(args->output, run, v);
#endif
}

VISITOR elementwise(PARAMETERS) {
    const Args args = ARGS;
    visit_all(&args);
}
