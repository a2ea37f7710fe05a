// The plain convolution with batch norm. A work-item computes one feature of every pixel of the batch:
// the sums, which it keeps in `sums` as [feature][pixel], then their mean, their variance and the outputs.
#include "normalize.h"
#include "plain_sum.h"

// The mean of (value - centre), or of its square, by compensated summation.
INLINE real mean_about(global const real* values, long count, real centre, real centre_rest, bool squared) {
    real total = 0, lost = 0;
    for (long i = 0; i < count; i++) {
        const real distance = values[i] - centre - centre_rest;
        const real term = (squared ? distance * distance : distance) - lost, next = total + term;
        lost = next - total - term;
        total = next;
    }
    return total / count;
}

kernel void conv_bn_reference(PARAMETERS) {
    const Args args = ARGS;
    const long feature = get_global_id(0);
    const Axes size = args.output.size, pixels = {size.b, 1, size.z, size.y, size.x};
    const long count = size.b * size.z * size.y * size.x;
    global real* sums = args.sums + feature * count;
    for (long i = 0; i < count; i++) {
        Axes at = unravel(i, pixels);
        at.f = feature;
        sums[i] = plain_sum(&args, at);
    }

    const real rough_mean = mean_about(sums, count, 0, 0, false);
    const real mean_rest = mean_about(sums, count, rough_mean, 0, false);
    const real variance = mean_about(sums, count, rough_mean, mean_rest, true);
    const Statistics statistics = {rough_mean, mean_rest, inverse_deviation(variance)};
    write_statistics(&args, element_at((Axes){.f = feature}), statistics);
    for (long i = 0; i < count; i++) {
        Axes at = unravel(i, pixels);
        at.f = feature;
        write_normalized(&args, element_at(at), sums[i], statistics);
    }
}
