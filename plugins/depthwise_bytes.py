"""Depthwise convolution of int8 and uint8 with x86's VNNI, for channels-last data."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import built_in_source, even_part, staged_key
from .support.jobs import worker_plan, worker_seconds
from .support.patch import can_be_patch
from .support.slide import LINES, lines_packing, operand_type

_LARGEST_WINDOW = 8
_REGISTERS = 26  # that the epilogue leaves


class DepthwiseBytes(ks.Kernel):
    name = "depthwise_bytes"
    key = staged_key(
        ks.Feature.QUANTIZED,
        output_layouts=[ks.Layout.BYXF, ks.Layout.BYXF_AF32],
        weights_types=[ks.DType.I8, ks.DType.U8],
        device=ks.DeviceFeature.CPU | ks.DeviceFeature.BYTE_PRODUCTS,
    )

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        x, width = params.input, device.vector_width(params.real_type)
        if not params.is_integer or not can_be_patch(x):
            return f"needs bytes with adjacent features, got {x.dtype} in {x.layout}"
        if (params.group_inputs, params.group_outputs) != (1, 1) or params.groups < width:
            return f"needs at least {width} groups of one feature, got weights of {params.weights.shape}"
        if x.rank != 4 or params.dilation[0] > 1 or max(*params.window, *params.stride) > _LARGEST_WINDOW:
            geometry = f"a filter of {params.kernel_size}, stride {params.stride} and dilation {params.dilation}"
            return f"needs two dimensions, no dilation along y, and at most {_LARGEST_WINDOW} pixels, got {geometry}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        (height, length), width = params.output.space, device.vector_width(params.real_type)
        strips = {min(outputs, length) for outputs in (4, 7, 8)}
        rows = {even_part(height, most) for most in (14, 28, 56)}
        features = {even_part(params.groups, most, width) for most in (64, 1024)}
        for sizes in itertools.product(*map(sorted, (strips, rows, features))):
            yield dict(zip(("outputs", "box_rows", "box_features"), sizes, strict=True))

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        (height, length), outputs, rows = params.kernel_size, variant["outputs"], variant["box_rows"]
        words, span = ks.ceil_div(height, 4), (outputs - 1) * params.stride[1] + params.window[1]
        spilled = max(span * words + outputs - _REGISTERS, 0)
        stepping = ((rows - 1) * params.stride[0] + height) * (span * (0.5 + 0.75 * words) + 1.2 * spilled + 3)
        of_strip = stepping + rows * outputs * (0.5 * length * words + 3.5) + 4 * params.taps + 40
        jobs = math.prod(boxes := _boxes(params, variant))
        vectors = ks.ceil_div(params.groups, device.vector_width(params.real_type)) / boxes[1]
        return worker_seconds(device, params, jobs, vectors * of_strip + 100)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        width, boxes = device.vector_width(params.real_type), _boxes(params, variant)
        constants = {
            **params.constants(width),
            "BYTE_WORDS": True,
            "OPERAND": operand_type(params).c_name,
            "OUTPUTS": variant["outputs"],
            "FILTER_HEIGHT": params.kernel_size[0],
            "FILTER_WIDTH": params.kernel_size[1],
            "STRIDE_X": params.stride[1],
            "DILATION_X": params.dilation[1],
            "MOST_PASSES": 3 if "weight_zero_points" in params.parameters or params.weights.dtype is ks.DType.U8 else 1,
        }
        arguments = params.arguments()
        arguments |= {"lines": LINES, "box": _box(variant), "boxes": boxes}
        source, scratch = built_in_source("depthwise_bytes.cl"), {"padding_pixel": ("uchar", width)}
        launch = worker_plan(source, device, params, math.prod(boxes), constants, arguments, scratch)
        return lines_packing(params, device, width, along_y=False) + launch


def _box(variant: ks.Variant) -> tuple[int, ...]:
    return 1, variant["box_features"], 1, variant["box_rows"], variant["outputs"]


def _boxes(params: ks.ConvParams, variant: ks.Variant) -> tuple[int, ...]:
    return tuple(map(ks.ceil_div, (params.output.batch, params.groups, 1, *params.output.space), _box(variant)))


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [DepthwiseBytes()]
