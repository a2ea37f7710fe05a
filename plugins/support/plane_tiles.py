"""Tiles of planes in a GPU's local memory. See plane_tiles.h."""

import math
from collections.abc import Sequence

import selector_core as ks

from . import in_3d, in_5d
from .threads import USUAL_THREADS, places, stored_constants, threads_launch

_SECTOR_BYTES = 32
WIDTH = 4
_MOST_STAGED_VECTORS = 40  # by one work-item


def counts_for(total: int, options: Sequence[int], most: int = 2) -> list[int]:
    """The largest options that are not far above the total."""
    return [count for count in options if count < 2 * total][-most:] or [options[0]]


def moved_bytes(params: ks.ConvParams) -> int:
    """Where pixels are not adjacent, each takes a whole sector of memory."""
    planes = params.input, params.output
    return sum(t.nbytes if t.pitches[-1] == 1 else t.size * _SECTOR_BYTES for t in planes) + params.weights.nbytes


def has_whole_vectors(params: ks.ConvParams) -> bool:
    return params.input.space[-1] % WIDTH == 0 and params.padding_mode == "zeros"


def lead(params: ks.ConvParams) -> int:
    return -params.padding[-1][0] % WIDTH * has_whole_vectors(params)


class PlaneTiles:
    """Tiles of (features, rows, pixels), each for `threads` work-items.

    A row of the patch has a multiple of `vector_multiple` vectors, and then `gap` unused ones. `room` counts the
    vectors that a work-group may hold.
    """

    def __init__(
        self,
        params: ks.ConvParams,
        device: ks.DeviceInfo,
        size: tuple[int, int, int],
        threads: int,
        room: int,
        vector_multiple: int = 1,
        gap: int = 0,
    ) -> None:
        self._params, self._size, self._tile_threads, self._gap = params, size, threads, gap
        (_, stride_y, stride_x), (_, window_y, window_x) = in_3d(params.stride), in_3d(params.window)
        features, rows, pixels = size
        self._patch_rows = (rows - 1) * stride_y + window_y
        stretch = lead(params) + (pixels - 1) * stride_x + window_x
        self._patch_vectors = ks.round_up(ks.ceil_div(stretch, WIDTH), vector_multiple)
        rows_at_once = max(threads // self._patch_vectors, 1)
        self.staged_vectors = ks.ceil_div(self._patch_rows, rows_at_once) * ks.ceil_div(self._patch_vectors, threads)

        together = max(min(USUAL_THREADS, device.max_work_group_size) // threads, 1)
        self._planes = min(together, room // (self._patch_rows * (self._patch_vectors + gap)))
        self.fits = self._planes > 0 and self.staged_vectors <= _MOST_STAGED_VECTORS
        self.threads = self._planes * threads
        self._counts = tuple(map(ks.ceil_div, in_5d(params.output.shape), (1, features, 1, rows, pixels), strict=True))
        self.groups = ks.ceil_div(math.prod(self._counts), max(self._planes, 1))

    def launch(self, source: str, constants: dict[str, ks.Constant], arguments: dict[str, ks.Argument]) -> ks.Launch:
        params = self._params
        shared: dict[str, ks.Constant] = {
            **params.constants(WIDTH),
            **dict(zip(("FEATURES", "TILE_ROWS", "TILE_PIXELS"), self._size, strict=True)),
            **dict(zip(("FILTER_DEPTH", "FILTER_HEIGHT", "FILTER_WIDTH"), in_3d(params.kernel_size), strict=True)),
            **dict(zip(("STRIDE_Y", "STRIDE_X"), in_3d(params.stride)[1:], strict=True)),
            "ALIGNED_RUNS": True,
            **stored_constants(params.input, WIDTH),
            "GROUP_INPUTS": params.group_inputs,
            "GROUP_OUTPUTS": params.group_outputs,
            "TILE_THREADS": self._tile_threads,
            "LEAD": lead(params),
            "GROUP_TILES": self._planes,
            "PATCH_ROWS": self._patch_rows,
            "PATCH_VECTORS": self._patch_vectors,
            "PATCH_PITCH": self._patch_vectors + self._gap,
            "HAS_WHOLE_VECTORS": has_whole_vectors(params),
            "HAS_WHOLE_OUTPUTS": params.output.space[-1] % WIDTH == 0,
        }
        arguments = params.arguments() | places(self._counts) | arguments
        return threads_launch(source, self.groups * self.threads, shared | constants, arguments, self.threads)
