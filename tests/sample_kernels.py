"""A small, right kernel, and the means to break it."""

import selector_core as ks

_PROGRAM = """
#include "convolution.h"
kernel void scale(PARAMETERS) {
    const Args args = ARGS;
    const long i = get_global_id(0), count = get_global_size(0);
    global float *x = (global float*)args.input.data, *y = (global float*)args.output.data;
    const Axes at = unravel(i, args.output.size);
    float sum = 0;
    for (long c = 0; c < args.input.size.f; c++)
        sum += read_padded(&args, (Axes){at.b, c, at.z, at.y, at.x}, 1) * read_weights(&args, at.f, 1, c, (Axes){0});
    %s
}
"""


class OneTap(ks.Kernel):
    """1x1 convolution of dense float32. `ending` is the OpenCL that stores `sum` at `y[i]`."""

    key = ks.ParamsKey(
        [ks.DType.F32], [ks.DType.F32], [ks.DType.F32], [ks.Layout.BFYX], [ks.Layout.BFYX], ks.Feature.NON_BIAS
    )

    def __init__(self, name="one_tap", ending="y[i] = sum;", seconds=0.0, **launch):
        self.name, self.ending, self.seconds, self.launch = name, ending, seconds, launch

    def decline(self, params, device):
        return None if params.taps == 1 else f"needs a filter of one tap, got {params.kernel_size}"

    def cost(self, params, device, variant):
        return self.seconds

    def plan(self, params, device, variant):
        launch = {
            "source": ks.Source("one_tap.cl", _PROGRAM % self.ending),
            "entry": "scale",
            "global_size": (params.output.size,),
            "constants": params.constants(),
            "arguments": params.arguments(),
        }
        return ks.Plan([ks.Launch(**launch | self.launch)])
