"""Depthwise and narrowly grouped convolution on any GPU, with features across the lanes: float or int8."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import conv_key, in_3d, in_5d
from .support.slide import LINES, can_slide, lines_packing, slide_constants
from .support.threads import busy_seconds, index_refusal, places, stored_constants, threads_launch

_MOST_SUMS = 64
_MOST_UNROLLED_PRODUCTS = 800  # of vectors
_MOST_UNROLLED_ROWS = 32


class DepthwiseGpu(ks.Kernel):
    name = "depthwise_gpu"
    key = conv_key(ks.Feature.QUANTIZED, device=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        return index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        _, height, length = in_3d(params.output.space)
        together = params.output.features if _lanes_are_groups(params) else params.group_outputs
        widths = [width for width in (8, 4, 2, 1) if together % width == 0 and width * params.output.dtype.size <= 16][
            :3
        ]
        for width, rows, columns in itertools.product(widths, (1, 2, 4), (1, 2, 4, 7, 8, 14)):
            variant = {"width": width, "rows": rows, "columns": columns}
            fits = rows * columns * width <= _MOST_SUMS and rows < 2 * height and columns < 2 * length
            if fits and can_slide(columns, 1, params.stride[-1], 1) and (rows == 1 or _is_unrolled(params, variant)):
                yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        width, rows, columns, x = variant["width"], variant["rows"], variant["columns"], params.input
        (depth, height, length), stride_x = in_3d(params.kernel_size), params.stride[-1]
        input_columns = columns * length
        if _sliding_taps(params, columns) > 1:
            input_columns = min((columns - 1) * stride_x + params.window[-1], input_columns)
        pixels, taps = min(_row_span(params, rows), rows * height) * input_columns, height * length
        lanes = width if _lanes_are_groups(params) else 1
        # The cache serves a warp 128 bytes in the time of four instructions.
        if x.unit_axis == 1:
            load_bytes = lanes * x.dtype.size if _lanes_are_groups(params) else 8
        else:
            load_bytes = lanes * min(columns * stride_x * abs(x.pitches[-1]) * x.dtype.size, 32)
        conversions = (x.dtype.size < 4) + 2.2 * params.is_integer
        arithmetic = taps * (rows * columns * width + 1) + pixels * (5 + lanes * conversions)
        loading = 0.35 * pixels * max(load_bytes, 4) + 5 * taps * (width if params.output.unit_axis == 1 else 1)
        storing = 12 + width * (24 + 8 * params.is_integer) + 7 * width * columns * (params.output.unit_axis != 1)
        instructions = (
            params.group_inputs * depth * (math.hypot(arithmetic, loading) + 40) + rows * columns * storing + 80
        )
        # With more registers, fewer work-items are there to run while others wait.
        registers = rows * columns * width + min(pixels * lanes * x.dtype.size / 4, 100)
        instructions *= (2 if params.sum_type is ks.DType.F64 else 1) * 0.85 * (1 + (registers / 400) ** 2)
        instructions *= 1.6 if params.group_inputs > 1 else 1  # each channel's loads wait for the one before
        # Memory keeps up best with wide loads, few of them repeated, and many work-items.
        repeats = pixels / (rows * columns * math.prod(params.stride[-2:]))
        slowness = 0.75 + 0.12 * math.log2(max(repeats, 1)) + 0.1 * 4 / (lanes * x.dtype.size) + 0.15 * registers / 100
        return busy_seconds(device, instructions, math.prod(_tiles(params, variant)), slowness * params.nbytes)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        (depth, height, length), tiles, x = in_3d(params.kernel_size), _tiles(params, variant), params.input
        (_, stride_y, stride_x), (_, dilation_y, dilation_x) = in_3d(params.stride), in_3d(params.dilation)
        columns = variant["columns"]
        constants = {
            **params.constants(variant["width"]),
            **slide_constants(params, columns, 1, _sliding_taps(params, columns), stride_x, dilation_x),
            "ALIGNED_RUNS": True,
            **stored_constants(x, variant["width"]),
            "PIXEL_PITCH": x.pitches[-1],
            "LANES_ARE_GROUPS": _lanes_are_groups(params),
            "GROUP_INPUTS": params.group_inputs,
            "GROUP_OUTPUTS": params.group_outputs,
            "FILTER_DEPTH": depth,
            "FILTER_HEIGHT": height,
            "FILTER_WIDTH": length,
            "ROWS": variant["rows"],
            "STRIDE_Y": stride_y,
            "DILATION_Y": dilation_y,
            "DILATION_X": dilation_x,
            "UNROLL_ROWS": "UNROLL" if _is_unrolled(params, variant) else "NO_UNROLL",
        }
        arguments = params.arguments() | places(tiles) | {"lines": LINES}
        launch = threads_launch("depthwise_gpu.cl", math.prod(tiles), constants, arguments)
        return lines_packing(params, device, variant["width"], along_y=False) + ks.Plan([launch])


def _lanes_are_groups(params: ks.ConvParams) -> bool:
    return params.group_inputs == params.group_outputs == 1


def _sliding_taps(params: ks.ConvParams, columns: int) -> int:
    taps = params.kernel_size[-1]
    return taps if can_slide(columns, taps, params.stride[-1], params.dilation[-1]) else 1


def _row_span(params: ks.ConvParams, rows: int) -> int:
    return (rows - 1) * in_3d(params.stride)[1] + in_3d(params.window)[1]


def _is_unrolled(params: ks.ConvParams, variant: ks.Variant) -> bool:
    products = math.prod(params.kernel_size[-2:]) * variant["rows"] * variant["columns"]
    return products <= _MOST_UNROLLED_PRODUCTS and _row_span(params, variant["rows"]) <= _MOST_UNROLLED_ROWS


def _tiles(params: ks.ConvParams, variant: ks.Variant) -> tuple[int, ...]:
    sizes = in_5d(params.output.shape)
    return tuple(map(ks.ceil_div, sizes, (1, variant["width"], 1, variant["rows"], variant["columns"]), strict=True))


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [DepthwiseGpu()]
