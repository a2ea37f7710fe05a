"""Boxes of planes, with pixels across the lanes. See planes.h."""

import itertools
import math
from collections.abc import Mapping

import numpy as np

import selector_core as ks

from . import built_in_source, in_3d
from .jobs import worker_plan
from .slide import LINE_ARGUMENTS, can_slide, lines_packing, lines_table, operand_type, slide_constants, slide_cycles


class Planes:
    """Boxes of (rows, pixels), in tiles of (rows, vectors). A row has room for `least_pixels` outputs."""

    def __init__(
        self,
        params: ks.ConvParams,
        device: ks.DeviceInfo,
        box: tuple[int, int],
        tile: tuple[int, int],
        least_pixels: int,
    ) -> None:
        self._params, self._device, self._box, self._tile = params, device, box, tile
        self.width = width = device.vector_width(params.real_type)
        (_, stride_y, stride_x), (_, window_y, window_x) = in_3d(params.stride), in_3d(params.window)
        filter_depth, filter_height, _ = in_3d(params.kernel_size)
        slides = can_slide(tile[0], filter_height, stride_y, in_3d(params.dilation)[1])
        self._sliding_taps = filter_height if slides else 1

        self.count = params.group_inputs * filter_depth
        self._staged_rows = (box[0] - 1) * stride_y + window_y
        self.staged_vectors = ks.ceil_div(box[1] + (window_x - 1) // stride_x, width)
        # The program is compiled for its pitch, so there are few; none is a power of two, which would share cache sets.
        room = max(box[1], least_pixels) + (window_x - 1) // stride_x + width
        self.row_pitch = stride_x * next(pitch for power in itertools.count(6) if (pitch := 2**power + 16) >= room)
        self._plane_pitch = self._staged_rows * self.row_pitch
        self.patch_length = self.count * self._plane_pitch + width
        sizes = (params.output.batch, params.groups, *in_3d(params.output.space))
        self._boxes = tuple(map(ks.ceil_div, sizes, (1, 1, 1, *box), strict=True))
        self.jobs = math.prod(self._boxes)

    def moving_cycles(self) -> float:
        """To stage a box, and to scatter its outputs if they are not adjacent."""
        params, stride_x = self._params, self._params.stride[-1]
        gathering = self.width * (self._apart_cycles(params.input) or stride_x > 2)
        line_cycles = 7.1 + self.staged_vectors * (gathering or 0.54 * stride_x)
        scattering = math.prod(self._box) * params.group_outputs * self._apart_cycles(params.output) / 2
        return self.count * self._staged_rows * stride_x * line_cycles + scattering

    def sliding_cycles(self, features: int) -> float:
        """So many features share what a tile loads."""
        params, (rows, vectors) = self._params, self._tile
        _, height, length = in_3d(params.output.space)
        lines = params.group_inputs * params.taps // self._sliding_taps
        of_line = slide_cycles(params, rows, vectors, self._sliding_taps, in_3d(params.stride)[1], features)
        of_tile = 0.89 * lines * of_line / features + 2.9
        is_whole = length >= vectors * self.width and height >= rows
        of_tile += rows * vectors * (1.8 + (3 + 4 * (vectors > 1)) * params.is_integer + (0 if is_whole else 9.5))
        tiles = ks.ceil_div(min(self._box[0], height), rows) * ks.ceil_div(self._box[1], vectors * self.width)
        return tiles * params.group_outputs * of_tile

    def plan(
        self,
        source: str,
        constants: Mapping[str, ks.Constant],
        arguments: Mapping[str, ks.Argument],
        scratch: Mapping[str, tuple[str, int]],
    ) -> ks.Plan:
        """The launch of a kernel that includes planes.h, given what it needs itself."""
        params, taps = self._params, self._sliding_taps
        _, height, length = in_3d(params.kernel_size)
        (_, stride_y, stride_x), (_, dilation_y, dilation_x) = in_3d(params.stride), in_3d(params.dilation)
        plane, x, y = np.ogrid[: self.count, :length, :height:taps]
        shift, phase = np.divmod(x * dilation_x, stride_x)
        offsets = plane * self._plane_pitch + y * dilation_y * self.row_pitch
        offsets = offsets + phase * self.row_pitch // stride_x + shift
        constants = {
            **params.constants(self.width),
            **slide_constants(params, *self._tile, taps, stride_y, dilation_y),
            "STRIDE_X": stride_x,
            "ROW_PITCH": self.row_pitch,
            "PLANE_FEATURES": 1,
            **constants,
        }
        geometry: dict[str, ks.Argument] = {"box": self._box, "boxes": self._boxes, "plane_pitch": self._plane_pitch}
        arguments = {**params.arguments(), **LINE_ARGUMENTS, **geometry, **arguments}
        scratch = {"patch": (operand_type(params).c_name, self.patch_length), **scratch}
        launch = worker_plan(built_in_source(source), self._device, params, self.jobs, constants, arguments, scratch)
        return lines_packing(params, self._device, 1, along_y=True) + lines_table(offsets) + launch

    def _apart_cycles(self, tensor: ks.TensorDesc) -> float:
        """To move a pixel by itself, which costs most when it has a cache line to itself. 0 if pixels are adjacent."""
        if tensor.unit_axis == tensor.rank - 1 or tensor.pitches[-1] == 1:
            return 0
        cycles = 1 + 4 * min(abs(tensor.pitches[-1]) * tensor.dtype.size / 64, 1)
        return cycles * 32 / max(self._device.vector_bytes, 32)  # a wider vector's own cycles are longer
