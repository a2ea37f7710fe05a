"""Depthwise convolution of int8 and uint8 with NVIDIA's dp4a, for channels-last data."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import even_part
from .support.byte_words import Strips, bytes_key, bytes_refusal
from .support.ptx import product_constants
from .support.threads import busy_seconds, index_refusal, places, stored_constants, threads_launch

_WIDTH = 4  # a word of the input. Eight take too many registers.
_OVERLAP = 3  # a work-item has so many independent sums that it waits as little as this many would


class DepthwiseBytesGpu(ks.Kernel):
    name = "depthwise_bytes_gpu"
    key = bytes_key(ks.DeviceFeature.GPU | ks.DeviceFeature.TENSOR_CORES)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        return bytes_refusal(params, _WIDTH) or index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        height, length = params.output.space
        strips = sorted({min(outputs, length) for outputs in (2, 4, 7)})
        for outputs, rows in itertools.product(strips, sorted({even_part(height, most) for most in (4, 7, 14)})):
            yield {"outputs": outputs, "strip_rows": rows}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        (height, length), outputs, rows = params.kernel_size, variant["outputs"], variant["strip_rows"]
        strips = _strips(params, variant)
        words, span = strips.column_words, strips.span
        is_bytewise = params.input.alignment < _WIDTH
        stepping = (rows * params.stride[0] + height) * span * (16 * words + 3)
        instructions = stepping + rows * outputs * (1.8 * length * words + 77 + 110 * is_bytewise) + 60
        # With more registers, fewer work-items are there to run while others wait.
        registers = span * (height + _WIDTH * words) * (1 + is_bytewise)
        instructions *= 1 + (registers / 365) ** 2
        return busy_seconds(device, instructions / _OVERLAP, _OVERLAP * math.prod(strips.boxes), 1.2 * params.nbytes)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        strips = _strips(params, variant)
        constants = {
            **strips.constants(),
            **stored_constants(params.input, _WIDTH),
            **product_constants("u8.s8"),
            "OPERAND": "int",
            "OPERAND_IS_INT": True,
            "ALIGNED_RUNS": params.groups % _WIDTH == 0,
            "PIXEL_PITCH": params.input.pitches[-1],
            "STRIDE_Y": params.stride[0],
        }
        arguments = strips.arguments() | places(strips.boxes) | {"strip_rows": variant["strip_rows"]}
        launch = threads_launch("depthwise_bytes_gpu.cl", math.prod(strips.boxes), constants, arguments)
        return strips.packing(device) + ks.Plan([launch])


def _strips(params: ks.ConvParams, variant: ks.Variant) -> Strips:
    return Strips(params, _WIDTH, _WIDTH, variant["strip_rows"], variant["outputs"])


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [DepthwiseBytesGpu()]
