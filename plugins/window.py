"""Depthwise, narrowly grouped and image filters on any GPU, in any layout, float or int8."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import in_3d, staged_key
from .support.slide import LINES, can_slide, lines_packing, slide_constants
from .support.threads import busy_seconds, index_refusal, threads_launch

_TILES = (1, 1), (1, 2), (1, 4), (1, 8), (2, 2), (2, 4), (4, 1), (4, 2), (4, 4), (7, 1), (7, 2), (8, 1), (14, 1), (16, 1), (16, 2)
_MOST_SUMS = 64
_MOST_UNROLLED_PRODUCTS = 800


class Window(ks.Kernel):
    name = "window"
    key = staged_key(ks.Feature.QUANTIZED, device=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if not can_slide(1, *(in_3d(sizes)[1] for sizes in (params.kernel_size, params.stride, params.dilation))):
            return f"needs a window of under 96 rows, got {params.window}"
        return index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        _, height, length = in_3d(params.output.space)
        along_y = [in_3d(sizes)[1] for sizes in (params.kernel_size, params.stride, params.dilation)]
        together = params.output.features if _lanes_are_groups(params) else params.group_outputs
        widths = [width for width in (8, 4, 2, 1) if together % width == 0][:3]
        for width, (rows, columns) in itertools.product(widths, _TILES):
            fits = rows * columns * width <= _MOST_SUMS and rows < 2 * height and columns < 2 * length
            if fits and can_slide(rows, *along_y):
                yield {"width": width, "rows": rows, "columns": columns}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        width, rows, columns, x = variant["width"], variant["rows"], variant["columns"], params.input
        (depth, height, length), (_, stride_y, stride_x) = in_3d(params.kernel_size), in_3d(params.stride)
        input_rows = min((rows - 1) * stride_y + in_3d(params.window)[1], rows * height)
        input_columns = columns * length
        if _unrolls_columns(params, variant):
            input_columns = min((columns - 1) * stride_x + params.window[-1], input_columns)
        lanes = width if _lanes_are_groups(params) else 1
        # The cache serves a warp 128 bytes in the time of four instructions.
        if x.unit_axis == 1:
            load_bytes = lanes * x.dtype.size if _lanes_are_groups(params) else 8
        else:
            load_bytes = lanes * min(columns * stride_x * abs(x.pitches[-1]) * x.dtype.size, 32)
        pixels, taps = input_rows * input_columns, height * length
        arithmetic = taps * rows * columns * width + pixels * (3 + lanes * (1 + (x.dtype.size < 4) + params.is_integer))
        loading = pixels * max(load_bytes, 4) + taps * (4 * width if params.output.unit_axis == 1 else 4)
        storing = 10 + width * (3 + 7 * params.is_integer) + (params.output.unit_axis != 1) * width * 4 * columns
        instructions = params.group_inputs * depth * (math.hypot(arithmetic + taps, loading) + 20)
        instructions += rows * columns * storing + 4 * input_rows + 150
        instructions *= 2 if params.sum_type is ks.DType.F64 else 1
        return busy_seconds(device, instructions, math.prod(_tiles(params, variant)), params.nbytes)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        (depth, height, length), tiles = in_3d(params.kernel_size), _tiles(params, variant)
        (_, stride_y, stride_x), (_, dilation_y, dilation_x) = in_3d(params.stride), in_3d(params.dilation)
        constants = {
            **params.constants(variant["width"]),
            **slide_constants(params, variant["rows"], variant["columns"], height, stride_y, dilation_y),
            "ALIGNED_RUNS": True,
            "LANES_ARE_GROUPS": _lanes_are_groups(params),
            "GROUP_INPUTS": params.group_inputs,
            "GROUP_OUTPUTS": params.group_outputs,
            "FILTER_DEPTH": depth,
            "FILTER_WIDTH": length,
            "STRIDE_X": stride_x,
            "DILATION_X": dilation_x,
            "UNROLL_COLUMNS": "UNROLL" if _unrolls_columns(params, variant) else "NO_UNROLL",
        }
        arguments = params.arguments() | {"tiles": tiles, "lines": LINES}
        launch = threads_launch("window.cl", math.prod(tiles), constants, arguments)
        return lines_packing(params, device, variant["width"], along_y=True) + ks.Plan([launch])


def _lanes_are_groups(params: ks.ConvParams) -> bool:
    return params.group_inputs == params.group_outputs == 1


def _unrolls_columns(params: ks.ConvParams, variant: ks.Variant) -> bool:
    """Then neighbouring columns of outputs share their loads."""
    return math.prod(params.kernel_size[-2:]) * variant["rows"] * variant["columns"] <= _MOST_UNROLLED_PRODUCTS


def _tiles(params: ks.ConvParams, variant: ks.Variant) -> tuple[int, ...]:
    sizes = (*params.output.shape[:2], *in_3d(params.output.space))
    return tuple(map(ks.ceil_div, sizes, (1, variant["width"], 1, variant["rows"], variant["columns"])))


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Window()]
