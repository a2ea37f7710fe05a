"""Convolution with batch norm on a CPU: whichever convolution kernel wins, then statistics, then normalisation."""

import dataclasses

import selector_core as ks

from .conv_bn_reference import ConvBnReference
from .support import built_in_source, even_part
from .support.jobs import worker_plan
from .support.moments import sums_plan

_BLOCK_PIXELS = 256  # a block's moments are taken about its first value, which bounds the rounding for so few


class ConvBn(ks.Kernel):
    name = "conv_bn"
    operation = "conv_bn_scale"
    key = dataclasses.replace(ConvBnReference.key, device_features=ks.DeviceFeature.CPU)

    def cost(self, params: ks.ConvBnParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        output = params.conv.output
        return 2 * ks.estimate_seconds(device, 16 * output.size, 1.5 * output.nbytes)

    def plan(self, params: ks.ConvBnParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        output, real = params.conv.output, params.real_type
        width, pixels = device.vector_width(real), output.size // output.features
        block_pixels = even_part(pixels, min(_BLOCK_PIXELS, pixels // device.compute_units), width)
        blocks, pitch = ks.ceil_div(pixels, block_pixels), ks.round_up(output.features, width)
        plan, arguments = sums_plan(params, width, block_pixels)
        source, scratch = built_in_source("conv_bn.cl"), {"merged": (real.c_name, 3 * pitch)}
        for entry in "measure", "normalize_outputs":
            plan += worker_plan(source, device, params, blocks, params.constants(width), arguments, scratch, entry)
        return plan


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [ConvBn()]
