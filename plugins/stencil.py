"""Image filters and depthwise convolution with pixels across the lanes: for channels-first data."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

import selector_core as ks

from .support import built_in_source, even_part, in_3d, staged_key
from .support.jobs import LARGEST_SCRATCH_BYTES, worker_plan, worker_seconds
from .support.slide import (
    LINE_ARGUMENTS,
    can_slide,
    lines_packing,
    lines_table,
    operand_type,
    slide_constants,
    slide_cycles,
)

_LARGEST_STRIDE = 4
_WIDEST_BOX = 1024


class Stencil(ks.Kernel):
    name = "stencil"
    key = staged_key(ks.Feature.QUANTIZED, output_layouts=[ks.Layout.BFYX, ks.Layout.BFZYX])

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if max(params.stride[-2:]) > _LARGEST_STRIDE:
            return f"takes strides up to {_LARGEST_STRIDE}, got {params.stride}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        height = in_3d(params.output.space)[1]
        tiles = [(1, 8), (1, 2)] if height == 1 else [(4, 2), (7, 1), (3, 3)]
        for (rows, vectors), box_rows in itertools.product(tiles, sorted({min(n, height) for n in (12, 28, 84)})):
            variant = {"tile_rows": rows, "tile_vectors": vectors, "box_rows": box_rows}
            if _Blocking(params, device, variant).patch_bytes <= LARGEST_SCRATCH_BYTES:
                yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        blocking = _Blocking(params, device, variant)
        return worker_seconds(device, params, math.prod(blocking.boxes), blocking.job_cycles)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        blocking = _Blocking(params, device, variant)
        depth, height, length = in_3d(params.kernel_size)
        (_, stride_y, stride_x), (_, dilation_y, dilation_x) = in_3d(params.stride), in_3d(params.dilation)
        taps = blocking.sliding_taps
        plane, x, y = np.ogrid[: params.group_inputs * depth, :length, :height:taps]
        shift, phase = np.divmod(x * dilation_x, stride_x)
        offsets = plane * blocking.plane_pitch + y * dilation_y * blocking.row_pitch
        offsets = offsets + phase * blocking.row_pitch // stride_x + shift
        constants = {
            **params.constants(blocking.width),
            **slide_constants(params, variant["tile_rows"], variant["tile_vectors"], taps, stride_y, dilation_y),
            "STRIDE_X": stride_x,
            "ROW_PITCH": blocking.row_pitch,
        }
        arguments = params.arguments() | LINE_ARGUMENTS
        arguments |= {
            "box": (blocking.box_rows, blocking.box_pixels),
            "boxes": blocking.boxes,
            "plane_pitch": blocking.plane_pitch,
        }
        scratch = {"patch": (operand_type(params).c_name, blocking.patch_length)}
        launch = worker_plan(
            built_in_source("stencil.cl"), device, params, math.prod(blocking.boxes), constants, arguments, scratch
        )
        return lines_packing(params, device, 1, along_y=True) + lines_table(offsets) + launch


class _Blocking:
    """How a variant divides a problem into jobs, and what one group of a job takes."""

    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self.width = width = device.vector_width(params.real_type)
        rows, vectors = variant["tile_rows"], variant["tile_vectors"]
        depth, height, length = in_3d(params.output.space)
        (_, stride_y, stride_x), (_, window_y, window_x) = in_3d(params.stride), in_3d(params.window)
        filter_depth, filter_height, _ = in_3d(params.kernel_size)
        slides = can_slide(rows, filter_height, stride_y, in_3d(params.dilation)[1])
        self.sliding_taps = filter_height if slides else 1

        self.box_rows = even_part(height, variant["box_rows"], rows)
        self.box_pixels = min(even_part(length, max(_WIDEST_BOX, 4 * window_x), vectors * width), length)
        staged_rows = (self.box_rows - 1) * stride_y + window_y
        staged_pixels = self.box_pixels + (window_x - 1) // stride_x
        # The program is compiled for its pitch, so there are few; none is a power of two, which would share cache sets.
        room = max(staged_pixels, vectors * width + (window_x - 1) // stride_x) + width
        self.row_pitch = stride_x * next(pitch for power in itertools.count(6) if (pitch := 2**power + 16) >= room)
        self.plane_pitch = staged_rows * self.row_pitch
        planes = params.group_inputs * filter_depth
        self.patch_length = planes * self.plane_pitch + width
        self.patch_bytes = self.patch_length * params.sum_type.size

        lines = params.group_inputs * params.taps // self.sliding_taps
        tile_cycles = 0.89 * lines * slide_cycles(params, rows, vectors, self.sliding_taps, stride_y) + 2.9
        is_whole = length >= vectors * width and height >= rows
        tile_cycles += rows * vectors * (1.8 + 7.2 * params.is_integer + (0 if is_whole else 9.5))
        tiles = (
            ks.ceil_div(min(self.box_rows, height), rows)
            * ks.ceil_div(self.box_pixels, vectors * width)
            * params.group_outputs
        )
        is_adjacent = params.input.unit_axis == params.input.rank - 1 and stride_x <= 2
        # A gathered pixel costs most when it has a cache line to itself.
        gathering = width * (1 + 4 * min(abs(params.input.pitches[-1]) * params.input.dtype.size / 64, 1))
        line_cycles = 7.1 + ks.ceil_div(staged_pixels, width) * (0.54 * stride_x if is_adjacent else gathering)
        self.job_cycles = tiles * tile_cycles + planes * staged_rows * stride_x * line_cycles + 16
        self.job_cycles *= 1 + 0.086 * (self.patch_bytes > 32 << 10) + (self.patch_bytes > device.cache_bytes)

        sizes = (params.output.batch, params.groups, depth, height, length)
        self.boxes = tuple(map(ks.ceil_div, sizes, (1, 1, 1, self.box_rows, self.box_pixels)))


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Stencil()]
