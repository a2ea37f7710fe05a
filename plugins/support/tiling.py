"""A convolution as Winograd tiles: which tilings are accurate enough, and the tables that describe one."""

import functools
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import selector_core as ks

from . import even_part, in_3d
from .integer_transforms import integer_constants, is_exact
from .pieces import MOST_PIECES, Piece, TiledAxis, axis_tilings
from .tile import Word
from .transforms import ADDITION_ROUNDOFFS, ALLOWED_ROUNDOFFS, TRANSFORM_ROUNDOFFS, transform_constants

_LARGEST_TYPICAL_GAIN = 24.0  # keeps the relative L2 error on random data well inside the contract's 1e-5
_MOST_POINTS, _MOST_OUTPUTS = 256, 64
_ROOM_OF_TRANSFORMS = 1.7
_LONGEST_FILTER = 256  # its taps wait on the stack while they are transformed


def axis_choices(params: ks.ConvParams) -> list[dict[int, TiledAxis]]:
    """Along z, y and x, the tilings by their number of points."""
    padding = in_3d([before for before, _ in params.padding], 0)
    sizes = map(in_3d, (params.output.space, params.kernel_size, params.stride, params.dilation))
    return list(map(axis_tilings, *sizes, padding, [params.transposed] * 3, strict=True))


@dataclass(frozen=True)
class Tiling:
    axes: tuple[TiledAxis, ...]  # z, y and x
    words: int  # of one piece
    width: int
    is_integer: bool
    longest_chunk: int = 128

    @classmethod
    def of(cls, params: ks.ConvParams, axes: tuple[TiledAxis, ...], width: int) -> Tiling:
        return cls(axes, Word.of(params).depth(params), width, params.is_integer)

    @classmethod
    @functools.lru_cache(maxsize=4)
    def accurate_ones(cls, params: ks.ConvParams, width: int) -> list[Tiling]:
        choices = [list(along.values()) for along in axis_choices(params)] if params.taps <= _LONGEST_FILTER else [[]]
        tilings = (cls.of(params, axes, width) for axes in itertools.product(*choices))
        return [tiling for tiling in tilings if tiling._is_small() and tiling._is_accurate(params)]

    def _is_small(self) -> bool:
        return 1 < self.points <= _MOST_POINTS and self.outputs <= _MOST_OUTPUTS and self.pieces <= MOST_PIECES

    def _is_accurate(self, params: ks.ConvParams) -> bool:
        if self.is_integer:
            return is_exact([axis.transform for axis in self.axes], params.group_inputs * params.taps)
        return math.prod(axis.error_gains[0] for axis in self.axes) <= _LARGEST_TYPICAL_GAIN and self.chunk > 0

    @functools.cached_property
    def shape(self) -> tuple[int, ...]:
        """The points along each axis."""
        return tuple(axis.transform.points for axis in self.axes)

    @property
    def points(self) -> int:
        return math.prod(self.shape)

    @property
    def pixels(self) -> int:
        return math.prod(axis.transform.pixels for axis in self.axes)

    @property
    def taps(self) -> int:
        """Of a piece."""
        return math.prod(axis.transform.taps for axis in self.axes)

    @property
    def tiles(self) -> int:
        """Of one image."""
        return math.prod(axis.tiles for axis in self.axes)

    @property
    def outputs(self) -> int:
        return math.prod(axis.transform.outputs for axis in self.axes)

    @functools.cached_property
    def pieces(self) -> int:
        return math.prod(axis.pieces for axis in self.axes)

    @property
    def phases(self) -> int:
        return math.prod(axis.spread for axis in self.axes)

    @property
    def needed_share(self) -> float:
        """Of the products. A piece that is shorter than the transform has zeros at some points."""
        return math.prod(axis.needed_points for axis in self.axes) / (self.points * self.pieces * self.phases)

    @property
    def depth(self) -> int:
        return self.pieces * self.words

    @functools.cached_property
    def chunk(self) -> int:
        """The most words to sum in one go that leave the guard room for uneven data; 0 if none do."""
        if self.is_integer:
            return even_part(self.depth, min(self.longest_chunk, 128), self.width)
        gain = math.prod(axis.error_gains[1] for axis in self.axes)
        for most, room in (128, 2.0), (64, 1.4), (32, 0.7):
            chunk = even_part(self.depth, min(self.longest_chunk, most), self.width)
            of_sum, of_transform = self.rounding_shares(chunk)
            if gain * (of_sum * room + of_transform * _ROOM_OF_TRANSFORMS * (1 + (self.words < 8))) <= 1:
                return chunk
        return 0

    @property
    def chunks(self) -> int:
        return ks.ceil_div(self.depth, self.chunk)

    def rounding_shares(self, chunk: int) -> tuple[float, float]:
        """The rounding of the sum over channels, and of a transform, as shares of what the contract allows.

        At worst every addition rounds the same way, as when all channels are equal.
        """
        additions = min(chunk, self.depth) + ks.ceil_div(self.depth, chunk)
        return ADDITION_ROUNDOFFS * additions / ALLOWED_ROUNDOFFS, TRANSFORM_ROUNDOFFS / ALLOWED_ROUNDOFFS

    def constants(self, params: ks.ConvParams) -> dict[str, ks.Constant]:
        """What weight_transform.h needs."""
        if self.is_integer:
            macros = integer_constants(tuple(axis.transform for axis in self.axes))
        else:
            macros = transform_constants(
                tuple((axis.transform, axis.sure_taps) for axis in self.axes), params.real_type
            )
        return macros | {"CHUNK": self.chunk, "FILTER_TAPS": params.taps, "GUARDED": not self.is_integer}

    def arguments(self) -> dict[str, ks.Argument]:
        """What weight_transform.h needs."""
        sum_rounding, transform_rounding = self.rounding_shares(self.chunk)
        return {
            "pieces": ks.Pointer("pieces", "int"),
            "piece_count": self.pieces,
            "phase_count": self.phases,
            "sum_rounding": sum_rounding,
            "transform_rounding": transform_rounding,
        }

    def tables(self, params: ks.ConvParams, patch_pitches: tuple[int, ...]) -> dict[str, np.ndarray]:
        """The pieces and their spans; and for computing outputs directly, each phase's real taps in a patch."""
        filter_size, pieces, phases, stretches = in_3d(params.kernel_size), [], [], list[tuple[int, int]]()
        spans = []
        for phase in np.ndindex(*(axis.spread for axis in self.axes)):
            first = len(stretches)
            along = (axis.phases[index] for axis, index in zip(self.axes, phase, strict=True))
            ordered = list(_back_and_forth(*along))
            spans.append(self._spans(ordered))
            for number, parts in enumerate(ordered):
                taps = list(_taps(parts, filter_size, patch_pitches))
                pieces.append([*(part.origin for part in parts), *(rank for _, rank in taps)])
                real_taps = [(offset, rank) for offset, rank in taps if rank < params.taps]
                stretches += [(offset + number * self.words, rank * self.words) for offset, rank in real_taps]
            phases.append([*phase, first, len(stretches) - first])
        tables = {"pieces": pieces, "phases": phases, "stretches": stretches, "spans": spans}
        return {name: np.array(rows, np.int32) for name, rows in tables.items()}

    def _spans(self, pieces: list[tuple[Piece, ...]]) -> np.ndarray:
        """For each point, the words from the first piece that needs it to the end of the last."""
        transforms = [axis.transform for axis in self.axes]
        reached = [[t.points_reached(p.real_taps) for t, p in zip(transforms, parts, strict=True)] for parts in pieces]
        is_needed = np.array([functools.reduce(np.logical_and.outer, along).ravel() for along in reached])
        ends = (len(pieces) - is_needed[::-1].argmax(axis=0)) * is_needed.any(axis=0)
        return np.transpose([is_needed.argmax(axis=0), ends]) * self.words


def _back_and_forth(*along: tuple[Piece, ...]) -> Iterator[tuple[Piece, ...]]:
    """Every combination of pieces, in an order that keeps together those that need the same points."""
    for row, outer in enumerate(itertools.product(*along[:-1])):
        yield from ((*outer, piece) for piece in along[-1][:: 1 if row % 2 else -1])


def _taps(
    parts: tuple[Piece, ...], filter_size: tuple[int, ...], pitches: tuple[int, ...]
) -> Iterator[tuple[int, int]]:
    """Each tap of a piece: its offset in a patch, and its rank in the filter, or one past the last for a zero."""
    planes, height, width = filter_size
    for (z, kz), (y, ky), (x, kx) in itertools.product(*(enumerate(part.taps) for part in parts)):
        is_zero = kz is None or ky is None or kx is None
        rank = planes * height * width if is_zero else (kz * height + ky) * width + kx  # type: ignore[operator]
        yield z * pitches[0] + y * pitches[1] + x * pitches[2], rank
