"""Boxes of output pixels and the patches of input that they read. See patch.h."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import selector_core as ks

from . import even_part, in_3d


@dataclass(frozen=True)
class PatchAxis:
    """How a box's pixels, and the filter's taps, map to a patch along one axis."""

    box: int
    # For each phase of the output, its taps: their rank in the filter, and their place in a pixel's window.
    phases: tuple[tuple[tuple[int, int], ...], ...]
    origin: int  # the input index at which the first box's patch starts
    origin_step: int  # how far that moves for each pixel of a box
    pixel_step: int  # between the windows of neighbouring pixels, in the patch
    source_step: int = 1  # between neighbours of the patch, in the input
    copies: int = 1
    reach: int = 0  # of a window, past its first pixel

    @property
    def stretch(self) -> int:
        return (self.box - 1) * self.pixel_step + self.reach + 1

    @property
    def size(self) -> int:
        return self.copies * self.stretch

    def sources(self, dilation: int) -> np.ndarray:
        """The input index of each of the first box's pixels."""
        copy, index = np.divmod(np.arange(self.size), self.stretch)
        return self.origin + copy * dilation + index * self.source_step


@functools.lru_cache(maxsize=4096)
def _plain_axis(box: int, taps: int, stride: int, dilation: int, padding: int, may_copy: bool = True) -> PatchAxis:
    reach = (taps - 1) * dilation
    if may_copy and taps * box < (box - 1) * stride + reach + 1:
        return PatchAxis(box, (tuple((k, k * box) for k in range(taps)),), -padding, stride, 1, stride, taps)
    return PatchAxis(box, (tuple((k, k * dilation) for k in range(taps)),), -padding, stride, stride, reach=reach)


@functools.lru_cache(maxsize=4096)
def _transposed_axis(box: int, taps: int, stride: int, dilation: int, padding: int) -> PatchAxis:
    # Output q x stride + phase takes input q + shift through each tap for which the shift is whole.
    meetings = [divmod(k * dilation - padding, stride) for k in range(taps)]
    shifts = [-back for back, _ in meetings]
    phases = tuple(
        tuple((k, shifts[k] - min(shifts)) for k in range(taps) if meetings[k][1] == phase) for phase in range(stride)
    )
    return PatchAxis(box, phases, min(shifts), 1, 1, reach=max(shifts) - min(shifts))


def patch_axes(params: ks.ConvParams, box: tuple[int, ...]) -> list[PatchAxis]:
    """For a box of (z, y, x) pixels."""
    padding = in_3d([before for before, _ in params.padding], 0)
    geometry = in_3d(params.kernel_size), in_3d(params.stride), in_3d(params.dilation), padding
    return list(map(_transposed_axis if params.transposed else _plain_axis, box, *geometry, strict=True))


def box_space(params: ks.ConvParams) -> tuple[int, ...]:
    """The (b, z, y, x) that boxes divide. Transposed, a pixel of it stands for an output of each phase."""
    spread = params.stride if params.transposed else (1,) * len(params.stride)
    return params.output.batch, *in_3d([ks.ceil_div(*axis) for axis in zip(params.output.space, spread, strict=True)])


def can_be_patch(x: ks.TensorDesc) -> bool:
    """Whether an input has a patch's form: each pixel's features adjacent, and offsets that fit 32 bits."""
    return x.unit_axis == 1 and x.layout.feature_block == 1 and len(x.span) < 2**31


class Patch:
    """The patch for a box of (b, z, y, x) pixels, with `pixel_pitch` elements from one pixel to the next."""

    def __init__(self, params: ks.ConvParams, box: tuple[int, ...], pixel_pitch: int) -> None:
        self.axes = patch_axes(params, box[1:])
        self.box, self.space, self.filter_size = box, box_space(params), in_3d(params.kernel_size)
        self.boxes = tuple(map(ks.ceil_div, self.space, box, strict=True))
        z, y, x = (axis.size for axis in self.axes)
        self.pitches = tuple(pixel_pitch * pixels for pixels in (z * y * x, y * x, x, 1))
        self.length = box[0] * self.pitches[0]
        self.rows = box[0] * z * y * self.axes[2].copies

    @classmethod
    def holding(cls, params: ks.ConvParams, pixels: int, pixel_pitch: int, x_multiple: int = 1) -> Patch:
        """The patch for a box of about that many pixels, shaped to keep rows long and the halo small."""
        space, window = box_space(params), in_3d(params.window)
        widest = max(pixels // min(space[2], 2 * window[1] - 1), 2 * window[2], 8)
        x = min(even_part(space[3], min(widest, pixels), x_multiple), ks.round_up(space[3], x_multiple))
        rows = max(pixels // x, 1)
        y = even_part(space[2], rows if window[0] == 1 else max(math.isqrt(rows), rows // space[1]))
        z = even_part(space[1], rows // y)
        return cls(params, (even_part(space[0], rows // (y * z)), z, y, x), pixel_pitch)

    def use_in_place(self, params: ks.ConvParams) -> None:
        """Let the input itself be the patch. The kernel then sees to any padding."""
        sizes = zip(self.box[1:], self.filter_size, in_3d(params.stride), in_3d(params.dilation), strict=True)
        if not params.transposed:
            self.axes = [_plain_axis(*axis, padding=0, may_copy=False) for axis in sizes]
        self.pitches = (params.input.pitches[0], *in_3d(params.input.pitches[2:], 0))
        self.rows = 0

    def phases(self) -> Iterator[tuple[tuple[int, ...], list[tuple[int, int]]]]:
        """Each phase's (z, y, x), and its taps: their offset from a window's start, and their rank in the filter."""
        _, height, width = self.filter_size
        for phase in itertools.product(*(range(len(axis.phases)) for axis in self.axes)):
            along = [axis.phases[index] for axis, index in zip(self.axes, phase, strict=True)]
            taps = [
                (z * self.pitches[1] + y * self.pitches[2] + x * self.pitches[3], (kz * height + ky) * width + kx)
                for (kz, z), (ky, y), (kx, x) in itertools.product(*along)
            ]
            yield phase, taps

    def arguments(self, feature_jobs: int) -> dict[str, ks.Argument]:
        def with_features(sizes: tuple[int, ...], features: int) -> tuple[int, ...]:
            return sizes[0], features, *sizes[1:]

        per_axis = "origin", "origin_step", "pixel_step", "source_step", "copies", "reach"
        return {
            "box": with_features(self.box, 1),
            "boxes": with_features(self.boxes, feature_jobs),
            "box_space": with_features(self.space, 1),
            "patch_pitch": with_features(self.pitches, 1),
            **{name: tuple(getattr(axis, name) for axis in self.axes) for name in per_axis},
        }
