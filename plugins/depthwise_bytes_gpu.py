"""Depthwise convolution of int8 and uint8 with NVIDIA's dp4a, for channels-last data."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import even_part
from .support.byte_words import (
    FILTERS,
    box_counts,
    bytes_key,
    bytes_refusal,
    column_words,
    filters_packing,
    strip_constants,
    strip_span,
)
from .support.threads import busy_seconds, index_refusal, places, stored_constants, threads_launch
from .support.warp_tiling import product_constants

_WIDTH = 4  # a word of the input. Eight take too many registers.
_OVERLAP = 3  # a work-item has so many independent sums that it waits as little as this many would


class DepthwiseBytesGpu(ks.Kernel):
    name = "depthwise_bytes_gpu"
    key = bytes_key(ks.DeviceFeature.GPU | ks.DeviceFeature.TENSOR_CORES)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if params.groups % _WIDTH:
            return f"needs a multiple of {_WIDTH} groups, got {params.groups}"
        return bytes_refusal(params) or index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        height, length = params.output.space
        strips = sorted({min(outputs, length) for outputs in (2, 4, 7)})
        for outputs, rows in itertools.product(strips, sorted({even_part(height, most) for most in (4, 7, 14)})):
            yield {"outputs": outputs, "strip_rows": rows}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        (height, length), outputs, rows = params.kernel_size, variant["outputs"], variant["strip_rows"]
        words, span = column_words(params), strip_span(params, outputs)
        stepping = (rows * params.stride[0] + height) * span * (15 * words + 3)
        instructions = stepping + rows * outputs * (2 * length * words + 77) + 60
        strips = math.prod(box_counts(params, _WIDTH, rows, outputs))
        return busy_seconds(device, instructions / _OVERLAP, _OVERLAP * strips, 1.2 * params.nbytes)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        strips = box_counts(params, _WIDTH, variant["strip_rows"], variant["outputs"])
        constants = {
            **strip_constants(params, _WIDTH, variant["outputs"]),
            **stored_constants(params.input, _WIDTH),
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
        return filters_packing(params, device, _WIDTH) + ks.Plan([launch])


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [DepthwiseBytesGpu()]
