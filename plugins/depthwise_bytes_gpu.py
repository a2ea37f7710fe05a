"""Depthwise convolution of int8 and uint8 with NVIDIA's dp4a, for channels-last data."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import even_part
from .support.byte_words import (
    FILTERS,
    bytes_key,
    bytes_refusal,
    column_words,
    filters_packing,
    strip_constants,
    strip_span,
)
from .support.threads import busy_seconds, index_refusal, places, stored_constants, threads_launch
from .support.warp_tiling import product_constants


class DepthwiseBytesGpu(ks.Kernel):
    name = "depthwise_bytes_gpu"
    key = bytes_key(ks.DeviceFeature.GPU | ks.DeviceFeature.TENSOR_CORES)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if params.groups % 4:
            return f"needs a multiple of 4 groups, got {params.groups}"
        return bytes_refusal(params) or index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        height, length = params.output.space
        widths = [width for width in (4, 8) if params.groups % width == 0]
        strips = sorted({min(outputs, length) for outputs in (2, 4, 7)})
        rows = sorted({even_part(height, most) for most in (4, 7, 14, 28)})
        for sizes in itertools.product(widths, strips, rows):
            yield dict(zip(("width", "outputs", "strip_rows"), sizes, strict=True))

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        width, outputs, rows = variant["width"], variant["outputs"], variant["strip_rows"]
        (height, length), words, span = params.kernel_size, column_words(params), strip_span(params, outputs)
        stepping = (rows * params.stride[0] + height) * span * (2 * width * words + 4)
        instructions = stepping + rows * outputs * (width * (2 * length * words + 14) + 6) + 150
        return busy_seconds(device, instructions, math.prod(_strips(params, variant)), params.nbytes)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        width, strips = variant["width"], _strips(params, variant)
        constants = {
            **strip_constants(params, width, variant["outputs"]),
            **stored_constants(params.input, width),
            **product_constants("u8.s8"),
            "OPERAND": "int",
            "OPERAND_IS_INT": True,
            "ALIGNED_RUNS": True,
            "PIXEL_PITCH": params.input.pitches[-1],
            "STRIDE_Y": params.stride[0],
        }
        arguments = params.arguments() | places(strips)
        arguments |= {"filters": FILTERS, "strip_rows": variant["strip_rows"]}
        launch = threads_launch("depthwise_bytes_gpu.cl", math.prod(strips), constants, arguments)
        return filters_packing(params, device, width) + ks.Plan([launch])


def _strips(params: ks.ConvParams, variant: ks.Variant) -> tuple[int, ...]:
    sizes = 1, variant["width"], 1, variant["strip_rows"], variant["outputs"]
    return tuple(map(ks.ceil_div, (params.output.batch, params.groups, 1, *params.output.space), sizes))


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [DepthwiseBytesGpu()]
