// The plain convolution. A work-item computes one output, reading every tensor where it lies.
#include "epilogue.h"
#include "plain_sum.h"

kernel void reference(PARAMETERS) {
    const Args args = ARGS;
    const Axes output = unravel(get_global_id(0), args.output.size);
    write_output(&args, element_at(output), plain_sum(&args, output));
}
