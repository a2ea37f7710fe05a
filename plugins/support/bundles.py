"""Convolution as a matrix product on a GPU. See bundles.h and local_patch.h."""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

import selector_core as ks

from . import even_part, in_3d, phase_refusal
from .patch import Patch, box_space, patch_axes
from .threads import index_refusal, places, reciprocal

_MOST_PHASES, _MOST_ROWS = 64, 2048
_MOST_JOBS, _MOST_WEIGHTS = 2**22, 2**30
_PIXEL_MULTIPLE = 24  # three warps share a patch
_NOWHERE = 2**30, 0, 0, 0  # past any batch


def product_refusal(params: ks.ConvParams, variants: Iterator[ks.Variant]) -> str | None:
    """The variants are looked at last, as making them assumes the limits before."""
    if reason := phase_refusal(params, _MOST_PHASES) or index_refusal(params):
        return reason
    if any(variants):
        return None
    return f"has no room in local memory for a filter of {params.kernel_size}, or too many tiles or weights to count"


def bundle_sizes(params: ks.ConvParams, outputs: tuple[int, ...]) -> list[int]:
    """The most groups that divide the whole and stay within each of these numbers of features."""
    most = [max(count // params.group_outputs, 1) for count in outputs]
    return sorted({next(size for size in range(limit, 0, -1) if params.groups % size == 0) for limit in most})


class _Boxes:
    """The boxes that divide a problem's axes evenly."""

    def __init__(self, params: ks.ConvParams) -> None:
        self._batch, *self._space = box_space(params)
        # Short lines waste cache lines, unless each pixel fills those by itself.
        self._line_cost = 1 if params.input.unit_axis == params.output.unit_axis == 1 else 8
        along = []
        for axis, total in enumerate(self._space):
            sizes = {even_part(total, most) for most in range(1, min(total, _MOST_ROWS) + 1)}
            along.append([(size, patch_axes(params, (size,) * 3)[axis].size) for size in sorted(sizes)])
        # (z, y, x), and the patch's size along those.
        pairs = np.array([shape for shape in itertools.product(*along) if math.prod(n for n, _ in shape) <= _MOST_ROWS])
        self._shapes, self._patches = pairs[..., 0], pairs[..., 1].astype(float)
        self._counts = (-(-np.array(self._space) // self._shapes)).prod(axis=1, dtype=float)
        self.best = functools.cache(self._best)

    def _best(self, rows: int, most_pixels: int) -> tuple[tuple[int, ...], int] | None:
        """The (b, z, y, x) of up to `rows` pixels that wastes least, and its patch's pixels; None if none fits."""
        pixels = self._patches.prod(axis=1)
        most_images = np.minimum(np.minimum(rows // self._shapes.prod(axis=1), most_pixels // pixels), self._batch)
        along_batch = np.ceil(self._batch / np.maximum(most_images, 1))
        images = np.ceil(self._batch / along_batch)
        # Eight rows are read together, and only those of one line are sure to lie in different banks.
        costs = rows * (4 + 0.2 * (self._shapes[:, 2] % 8 > 0))
        costs += images * pixels * (1 + self._line_cost / self._patches[:, 2])
        best = np.where(most_images > 0, along_batch * self._counts * costs, np.inf).argmin()
        box = int(images[best]), *map(int, self._shapes[best])
        return (box, int(images[best] * pixels[best])) if most_images[best] else None


_boxes_of = functools.lru_cache(maxsize=16)(_Boxes)


@dataclass(frozen=True)
class Product:
    """How a kernel divides a problem among work-groups, and each one's depth into slabs."""

    params: ks.ConvParams
    rows: int
    block_features: int
    bundle_groups: int
    chunk_channels: int
    slab_chunks: int
    pixel_units: int  # how far apart pixels and chunks lie in local memory, in the units of the kernel's offsets
    chunk_units: int
    most_pixels: int  # that fit in a patch
    entry_multiple: int = 1

    @functools.cached_property
    def _box(self) -> tuple[tuple[int, ...], int] | None:
        return _boxes_of(self.params).best(self.rows, self.most_pixels // _PIXEL_MULTIPLE * _PIXEL_MULTIPLE)

    @property
    def fits(self) -> bool:
        return self._box is not None and self.jobs < _MOST_JOBS and self.packed_weights < _MOST_WEIGHTS

    @property
    def box(self) -> tuple[int, ...]:
        assert self._box
        return self._box[0]

    @property
    def patch_pixels(self) -> int:
        """Rounded up, as each count is a program."""
        assert self._box
        return ks.round_up(self._box[1], _PIXEL_MULTIPLE)

    @property
    def bundles(self) -> int:
        return self.params.groups // self.bundle_groups

    @property
    def inputs(self) -> int:
        return self.bundle_groups * self.params.group_inputs

    @property
    def outputs(self) -> int:
        return self.bundle_groups * self.params.group_outputs

    @property
    def blocks(self) -> int:
        return ks.ceil_div(self.outputs, self.block_features)

    @property
    def slabs(self) -> int:
        return ks.ceil_div(self.inputs, self.slab_chunks * self.chunk_channels)

    @property
    def phases(self) -> int:
        return math.prod(self.params.stride) if self.params.transposed else 1

    @functools.cached_property
    def entries(self) -> int:
        return ks.round_up(phase_taps(self.params) * self.slab_chunks, self.entry_multiple)

    @property
    def panels(self) -> int:
        return self.bundles * self.phases * self.blocks

    @functools.cached_property
    def jobs(self) -> int:
        return math.prod(map(ks.ceil_div, box_space(self.params), self.box, strict=True)) * self.panels

    @property
    def packed_weights(self) -> int:
        return self.panels * self.block_features * self.slabs * self.entries * self.chunk_channels

    @property
    def has_fillers(self) -> bool:
        """Whether zero weights meet real pixels: those of other groups, or in entries that stand for no tap."""
        return self.bundle_groups > 1 or self.entries * self.phases > self.params.taps * self.slab_chunks

    def weights_constants(self) -> dict[str, ks.Constant]:
        return {
            "CHUNK_CHANNELS": self.chunk_channels,
            "SLAB_CHUNKS": self.slab_chunks,
            "BLOCK_FEATURES": self.block_features,
            "PHASES": self.phases,
            "PHASE_TAPS": phase_taps(self.params),
            "ENTRIES": self.entries,
        }

    def weights_arguments(self) -> dict[str, ks.Argument]:
        sizes = {"bundles": self.bundles, "bundle_outputs": self.outputs, "blocks": self.blocks, "slabs": self.slabs}
        return {**sizes, "taps": ks.Pointer("taps", "int")}

    def constants(self, width: int, splits_floats: bool = False) -> dict[str, ks.Constant]:
        return {
            **self.params.constants(width),
            **self.weights_constants(),
            "PATCH_PIXELS": self.patch_pixels,
            "ALIGNED_RUNS": self.outputs % width == 0,
            "DOUBTS_NON_FINITE": (self.has_fillers or splits_floats) and not self.params.is_integer,
        }

    def arguments(self) -> dict[str, ks.Argument]:
        patch = Patch(self.params, self.box, 1)
        batch, *space = patch.boxes
        tables = "box_pixels", "patch_pixels", "windows", "entry_offsets", "phases"
        return {
            **self.params.arguments(),
            **self.weights_arguments(),
            **{name: value for name, value in patch.arguments(1).items() if name in ("box", "origin_step")},
            **{name: ks.Pointer(name, "int") for name in tables},
            **places((batch, self.panels, *space)),
            "blocks_reciprocal": reciprocal(self.blocks),
            "bundle_inputs": self.inputs,
        }

    def tables(self) -> Mapping[str, np.ndarray]:
        patch, count = Patch(self.params, self.box, self.pixel_units), phase_taps(self.params)
        phases, taps = zip(*patch.phases(), strict=True)
        # A filler has any offset in the patch, as its weights are zeros.
        offsets, ranks = np.transpose([real + [(0, -1)] * (count - len(real)) for real in taps], (2, 0, 1))
        entries = (offsets[..., None] + np.arange(self.slab_chunks) * self.chunk_units).reshape(self.phases, -1)
        box_pixels = _grid(*map(np.arange, self.box))
        steps = np.multiply([1, *(axis.pixel_step for axis in patch.axes)], patch.pitches)
        sources = [axis.sources(gap) for axis, gap in zip(patch.axes, in_3d(self.params.dilation), strict=True)]
        tables = {
            "taps": ranks,
            "entry_offsets": np.pad(entries, [(0, 0), (0, self.entries - entries.shape[1])]),
            "phases": [(0, *phase) for phase in phases],
            "box_pixels": _filled(box_pixels, self.rows),
            "windows": np.pad(box_pixels @ steps, (0, self.rows - len(box_pixels))),
            "patch_pixels": _filled(_grid(np.arange(self.box[0]), *sources), self.patch_pixels),
        }
        return {name: np.array(table, np.int32) for name, table in tables.items()}


@functools.lru_cache(maxsize=64)
def phase_taps(params: ks.ConvParams) -> int:
    """The most taps that an output meets."""
    return math.prod(max(map(len, axis.phases)) for axis in patch_axes(params, (1, 1, 1)))


def _grid(*along: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(*along, indexing="ij"), -1).reshape(-1, 4)


def _filled(pixels: np.ndarray, count: int) -> np.ndarray:
    return np.concatenate([pixels, np.tile(_NOWHERE, (count - len(pixels), 1))])
