"""Fast algorithms for a correlation along one axis, and the constants that describe one to transform.h."""

import functools
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import selector_core as ks

from .macros import MacroWriter, window_maximum

ALLOWED_ROUNDOFFS = 1e-4 * 2**24  # the accuracy contract's limit
# The most rounding to expect of one transform, and of each addition in a sum. With these, a search for the worst data
# (equal channels, one-tap filters, steps just below what the guard rejects) reached 0.6 of the limit.
TRANSFORM_ROUNDOFFS, ADDITION_ROUNDOFFS = 3.5, 0.7


class Matrices(NamedTuple):
    input: np.ndarray
    weights: np.ndarray
    output: np.ndarray


@dataclass(frozen=True)
class Transform(ABC):
    """F(outputs, taps): `output @ ((weights @ w) * (input @ x))` is the correlation."""

    outputs: int
    taps: int

    @property
    def pixels(self) -> int:
        return self.outputs + self.taps - 1

    @property
    @abstractmethod
    def points(self) -> int:
        """The multiplications."""

    @abstractmethod
    def matrices(self) -> Matrices: ...

    def bounds(self) -> Matrices:
        """What each matrix makes of its inputs' magnitudes, for the guard."""
        return Matrices(*map(np.abs, self.matrices()))

    @abstractmethod
    def macros(self, writer: MacroWriter) -> dict[str, str]:
        """INPUT, WEIGHTS and OUTPUT; and INPUT_BOUND, WEIGHTS_BOUND and OUTPUT_SQUARED from the bounds."""

    @property
    @abstractmethod
    def cycles_per_point(self) -> float:
        """Of the input transform."""

    def points_reached(self, taps: Sequence[bool]) -> np.ndarray:
        """Which of the transformed weights can be other than zero, if only these taps can."""
        return np.ones(self.points, bool)

    def error_gains(self, used: int) -> tuple[float, float]:
        """How much it magnifies rounding in its first outputs: on normal random data, and by the guard's estimate."""
        return _error_gains(self, min(used, self.outputs))


@functools.cache
def _error_gains(transform: Transform, used: int) -> tuple[float, float]:
    into, weights, out = transform.matrices()
    weight_squares = (weights**2).mean(axis=1)
    typical = np.sqrt((out**2 @ (weight_squares * (into**2).sum(axis=1)))[:used].mean())
    estimated = np.sqrt((out**2 @ (weight_squares / transform.taps * np.abs(into).sum(axis=1) ** 2)).max())
    return float(typical), float(estimated)


@functools.cache
def transform_constants(axes: tuple[tuple[Transform, int], ...], real: ks.DType) -> dict[str, ks.Constant]:
    """The macros for the transforms along z, y and x, each given with its number of taps that are sure to be real."""
    limits = np.finfo(real.numpy)
    norms = [max(bound.sum(axis=1).max(), 1) for axis, _ in axes for bound in axis.bounds()]
    constants: dict[str, ks.Constant] = {
        **size_constants([axis for axis, _ in axes]),
        "SMALLEST_NORMAL": limits.smallest_normal,
        "LARGEST_SAFE_PRODUCT": limits.max / real.numpy.type(2 * math.prod(norms)),
    }
    for letter, (axis, sure_taps) in zip("ZYX", axes, strict=True):
        bodies = axis.macros(MacroWriter(real)) | {
            "WINDOW_MAXIMUM": window_maximum(axis.pixels, axis.outputs, axis.taps),
            "SURE_MAXIMUM": window_maximum(axis.pixels, axis.outputs, sure_taps),
        }
        constants |= {f"{name}_{letter}(from, from_step, to, to_step)": body for name, body in bodies.items()}
    return constants


def size_constants(transforms: Sequence[Transform]) -> dict[str, ks.Constant]:
    sizes = itertools.product(zip("ZYX", transforms, strict=True), ("taps", "pixels", "points", "outputs"))
    return {f"{size.upper()}_{letter}": getattr(axis, size) for (letter, axis), size in sizes}
