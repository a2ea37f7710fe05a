// One output's sum, by the definition of the convolution.
#include "input.h"

// The input index that reaches `output` through `tap`. Transposed, it may fall between two inputs.
#if TRANSPOSED
#define SCALED(axis) (output.axis + args->padding.axis - tap.axis * args->dilation.axis)
#define MEETS_INPUT(axis) (SCALED(axis) % args->stride.axis == 0)
#define INPUT_INDEX(axis) (SCALED(axis) / args->stride.axis)
#else
#define MEETS_INPUT(axis) true
#define INPUT_INDEX(axis) WINDOW_INDEX(axis, output.axis, tap.axis)
#endif

INLINE vaccum plain_sum(const Args* args, Axes output) {
    const Axes filter = filter_size(args);
    Args own_filter = *args;
#if LOCAL_FILTERS
    const Axes pitch = args->position_pitch;
    const long offset = output.z * pitch.z + output.y * pitch.y + output.x * pitch.x;
    own_filter.weights.data += offset * ELEMENT_BYTES(args->weights);
#endif

    const long first_channel = output.f / args->group_outputs * args->group_inputs;
    vaccum total = 0;
    for (Axes tap = {0}; tap.z < filter.z; tap.z++)
        for (tap.y = 0; tap.y < filter.y; tap.y++)
            for (tap.x = 0; tap.x < filter.x; tap.x++) {
                if (!(MEETS_INPUT(z) && MEETS_INPUT(y) && MEETS_INPUT(x))) continue;
                vaccum sum = 0;  // summing each tap apart keeps the rounding of long sums small
                for (long channel = 0; channel < args->group_inputs; channel++) {
                    const Axes at = {output.b, first_channel + channel, INPUT_INDEX(z), INPUT_INDEX(y), INPUT_INDEX(x)};
                    sum += read_padded(args, at, 1) * read_weights(&own_filter, output.f, 1, channel, tap);
                }
                total += sum;
            }
    return total;
}
