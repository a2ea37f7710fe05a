// The last step of a batch norm, once a feature's statistics are known.
#include "epilogue.h"

// The mean is kept in two parts, as one float cannot place it finely enough when the spread is far smaller.
typedef struct {
    vreal rough_mean, mean_rest, inverse_deviation;
} Statistics;

INLINE vreal inverse_deviation(vreal variance) { return 1 / sqrt(variance + EPSILON); }

INLINE vreal with_conv_bias(const Args* args, Run run, vreal value) {
#if HAS_CONV_BIAS
    value += read_reals(args->bias, run);
#endif
    return value;
}

INLINE void write_statistics(const Args* args, Run features, Statistics statistics) {
#if TRAINING
    write_reals(args->mean, features, with_conv_bias(args, features, statistics.rough_mean + statistics.mean_rest));
    write_reals(args->inverse_deviation, features, statistics.inverse_deviation);
#endif
}

// `sum` is the convolution without its bias.
INLINE void write_normalized(const Args* args, Run run, vreal sum, Statistics statistics) {
    const vreal normalized = (sum - statistics.rough_mean - statistics.mean_rest) * statistics.inverse_deviation;
#if TRAINING
    write_reals(args->conv_output, run, with_conv_bias(args, run, sum));
    write_reals(args->normalized, run, normalized);
#endif
    vreal scaled = normalized * read_reals(args->scale, run);
#if HAS_SHIFT
    scaled += read_reals(args->shift, run);
#endif
    write_output(args, run, scaled);
}
