"""Cutting any filter into dense pieces for Winograd, one axis at a time. See strips.h."""

import functools
import math
from dataclasses import dataclass

import selector_core as ks

from .fourier import Fourier
from .toom_cook import ToomCook
from .transforms import Transform

MOST_PIECES = 64
_LEAST_FOURIER_TAPS = 5  # below that, it has more points for each output than Winograd's transforms


@dataclass(frozen=True)
class Piece:
    origin: int  # the input index at which its window starts, for position 0
    taps: tuple[int | None, ...]  # their ranks in the filter; None is a zero

    @property
    def real_taps(self) -> tuple[bool, ...]:
        return tuple(tap is not None for tap in self.taps)


@dataclass(frozen=True)
class TiledAxis:
    """Tiles cover `size` positions, `gap` apart within a tile.

    Position p stands for output `phase + p * spread`, and moves each piece's window by `p * input_scale`.
    """

    transform: Transform
    size: int
    gap: int
    input_scale: int
    phases: tuple[tuple[Piece, ...], ...]
    sure_taps: int  # how many of every piece's first taps lie in the filter's real window

    @property
    def spread(self) -> int:
        return len(self.phases)

    @property
    def pieces(self) -> int:
        return len(self.phases[0])

    @functools.cached_property
    def tiles(self) -> int:
        """Positions with the same remainder by the gap are tiled by themselves."""
        short, long_ones = divmod(self.size, self.gap)
        of_long, of_short = (ks.ceil_div(count, self.transform.outputs) for count in (short + 1, short))
        return long_ones * of_long + (self.gap - long_ones) * of_short

    @functools.cached_property
    def error_gains(self) -> tuple[float, float]:
        return self.transform.error_gains(ks.ceil_div(self.size, self.gap))

    @functools.cached_property
    def needed_points(self) -> int:
        """Of all the pieces."""
        return sum(int(self.transform.points_reached(piece.real_taps).sum()) for piece in sum(self.phases, ()))

    @functools.cached_property
    def multiplications(self) -> int:
        return self.tiles * self.needed_points


@functools.lru_cache(maxsize=1024)
def axis_tilings(
    outputs: int, taps: int, stride: int, dilation: int, padding: int, transposed: bool
) -> dict[int, TiledAxis]:
    """For each number of points, the tiling with the fewest multiplications; and the one with none saved, as 1."""
    if transposed and (dilation > 1 or taps < stride):
        return {}
    longest = ks.ceil_div(taps * (1 if transposed else math.gcd(stride, dilation)), stride)
    transforms: list[Transform] = [ToomCook(1, 1)]
    for kind, least in (ToomCook, 2), (Fourier, _LEAST_FOURIER_TAPS):
        for pixels in kind.PIXEL_COUNTS:
            counts = range(max(least, pixels // 6), min(longest, pixels - 1) + 1)
            transforms += [kind(pixels - count + 1, count) for count in counts]
    best: dict[int, TiledAxis] = {}
    for transform in transforms:
        if taps <= transform.taps * MOST_PIECES:
            tiling = _tiling(transform, outputs, taps, stride, dilation, padding, transposed)
            best[transform.points] = min(best.get(transform.points, tiling), tiling, key=lambda t: t.multiplications)
    return best


def _tiling(
    transform: Transform, outputs: int, taps: int, stride: int, dilation: int, padding: int, transposed: bool
) -> TiledAxis:
    count = transform.taps
    if transposed:
        # Output `phase + p * stride` takes input `p + (phase + padding - k) / stride` through tap k.
        runs = [list(range((phase + padding) % stride, taps, stride))[::-1] for phase in range(stride)]
        pieces = ks.ceil_div(max(map(len, runs)), count)
        phases = tuple(
            _cut(run, count, pieces, (phase + padding - run[0]) // stride, 1) for phase, run in enumerate(runs)
        )
        return TiledAxis(transform, ks.ceil_div(outputs, stride), 1, 1, phases, min(count, *map(len, runs)))
    # The taps of a piece lie as far apart in the input as the windows of a tile's outputs do.
    shared = math.gcd(stride, dilation)
    runs = [list(range(first, taps, stride // shared)) for first in range(min(stride // shared, taps))]
    step = math.lcm(stride, dilation)
    cuts = [_cut(run, count, ks.ceil_div(len(run), count), run[0] * dilation - padding, step) for run in runs]
    return TiledAxis(transform, outputs, dilation // shared, stride, (sum(cuts, ()),), min(count, *map(len, runs)))


def _cut(run: list[int], count: int, pieces: int, origin: int, step: int) -> tuple[Piece, ...]:
    """The last piece overlaps the one before instead of overhanging, so that it reads no pixel outside the window."""
    starts = [max(min(index * count, len(run) - count), 0) for index in range(pieces)]
    return tuple(
        Piece(
            origin + start * step,
            tuple(run[i] if index * count <= i < len(run) else None for i in range(start, start + count)),
        )
        for index, start in enumerate(starts)
    )
