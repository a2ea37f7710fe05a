"""Convolution with batch norm: whichever convolution kernel wins, one pass for statistics, one to normalise."""

import dataclasses

import selector_core as ks

from .conv_bn_reference import ConvBnReference
from .support import built_in_source, even_part
from .support.jobs import worker_plan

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
        pitch = ks.round_up(output.features, width)
        pads = ((0, 0), (0, pitch - output.features), *[(0, 0)] * len(output.space))
        sums = ks.TensorDesc.padded(real, output.shape, ks.Layout.channels_last(output.rank), pads)
        # An output that has just that form can hold the sums, which halves the memory that is touched.
        buffer = "output" if output == sums and pitch == output.features else "sums"
        by_pixel = ks.TensorDesc(real, (1, output.features, pixels), ks.Layout.BYXF, (0, 1, pitch))

        block_pixels = even_part(pixels, min(_BLOCK_PIXELS, pixels // device.compute_units), width)
        blocks = ks.ceil_div(pixels, block_pixels)
        arguments = params.arguments()
        arguments |= {
            "sums": ks.Operand(buffer, by_pixel),
            "moments": ks.Pointer("moments", "VECTOR(REAL)"),
            "block_pixels": block_pixels,
        }
        plan = ks.Plan(
            [ks.Delegate(params.bare_conv(sums), {"output": buffer})],
            scratch={
                "sums": (buffer == "sums") * pixels * pitch * real.size,
                "moments": 3 * blocks * pitch * real.size,
            },
        )
        source, scratch = built_in_source("conv_bn.cl"), {"merged": (real.c_name, 3 * pitch)}
        for entry in "measure", "normalize_outputs":
            plan += worker_plan(source, device, params, blocks, params.constants(width), arguments, scratch, entry)
        return plan


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [ConvBn()]
