"""Depthwise convolution of int8 and uint8 with x86's VNNI, for channels-last data."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import built_in_source, even_part
from .support.byte_words import Strips, bytes_key, bytes_refusal
from .support.jobs import worker_plan, worker_seconds

_REGISTERS = 26  # that the epilogue leaves


class DepthwiseBytes(ks.Kernel):
    name = "depthwise_bytes"
    key = bytes_key(ks.DeviceFeature.CPU | ks.DeviceFeature.BYTE_PRODUCTS)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        return bytes_refusal(params, device.vector_width(params.real_type))

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        (height, length), width = params.output.space, device.vector_width(params.real_type)
        strips = {min(outputs, length) for outputs in (4, 7, 8)}
        rows = {even_part(height, most) for most in (14, 28, 56)}
        features = {even_part(params.groups, most, width) for most in (64, 1024)}
        for sizes in itertools.product(*map(sorted, (strips, rows, features))):
            yield dict(zip(("outputs", "box_rows", "box_features"), sizes, strict=True))

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        (height, length), outputs, rows = params.kernel_size, variant["outputs"], variant["box_rows"]
        strips = _strips(params, device, variant)
        words, span, boxes = strips.column_words, strips.span, strips.boxes
        spilled = max(span * words + outputs - _REGISTERS, 0)
        stepping = ((rows - 1) * params.stride[0] + height) * (span * (0.5 + 0.75 * words) + 1.2 * spilled + 3)
        of_strip = stepping + rows * outputs * (0.5 * length * words + 3.5) + 50
        vectors = ks.ceil_div(params.groups, device.vector_width(params.real_type)) / boxes[1]
        sharing = 1.3 if boxes[1] > 1 else 1  # cores that write parts of one pixel take its cache lines from each other
        return worker_seconds(device, params, math.prod(boxes), sharing * vectors * of_strip + 100)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        strips, width = _strips(params, device, variant), device.vector_width(params.real_type)
        box = variant["box_features"], 1, variant["box_rows"], variant["outputs"]
        constants = strips.constants() | {"BYTE_WORDS": True}
        arguments = strips.arguments() | {"box": box, "boxes": strips.boxes}
        source, scratch = built_in_source("depthwise_bytes.cl"), {"padding_pixel": ("uchar", width)}
        launch = worker_plan(source, device, params, math.prod(strips.boxes), constants, arguments, scratch)
        return strips.packing(device) + launch


def _strips(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> Strips:
    width = device.vector_width(params.real_type)
    return Strips(params, width, variant["box_features"], variant["box_rows"], variant["outputs"])


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [DepthwiseBytes()]
