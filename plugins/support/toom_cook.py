"""Winograd's transforms, computed from their interpolation points: the fewest multiplications, for short filters."""

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from .macros import MacroWriter
from .transforms import Matrices, Transform

type Matrix = list[list[Fraction]]

# For each count: infinity, these values and their negatives, and 0 if the count is even. They minimise the growth
# of rounding errors among fractions short enough for the input and output transforms to have exact coefficients.
_POINTS = {
    3: "11/16",
    4: "1",
    5: "7/16 21/16",
    6: "11/16 23/16",
    7: "5/16 7/8 27/16",
    8: "1/2 1 2",
    9: "1/4 3/4 9/8 15/8",
    10: "1/2 3/4 5/4 5/2",
}


class ToomCook(Transform):
    PIXEL_COUNTS = tuple(_POINTS)

    @property
    def points(self) -> int:
        return self.pixels

    @property
    def cycles_per_point(self) -> float:
        return 0.16 * self.points * (self.points > 1)

    def matrices(self) -> Matrices:
        return Matrices(*(np.array(matrix, float) for matrix in _matrices(self.outputs, self.taps)))

    def points_reached(self, taps: Sequence[bool]) -> np.ndarray:
        """The point 0 takes only the first tap, and infinity only the last."""
        return np.array([taps[0] or self.points % 2, *[True] * (self.points - 2), taps[-1]][: self.points], bool)

    def macros(self, writer: MacroWriter) -> dict[str, str]:
        into, weights, out = _matrices(self.outputs, self.taps)
        matrices = {
            "INPUT": into,
            "WEIGHTS": weights,
            "OUTPUT": out,
            "INPUT_BOUND": [list(map(abs, row)) for row in into],
            "WEIGHTS_BOUND": [list(map(abs, row)) for row in weights],
            "OUTPUT_SQUARED": [[value**2 for value in row] for row in out],
        }
        return {name: writer.product(matrix) for name, matrix in matrices.items()}


@functools.cache
def _matrices(outputs: int, taps: int) -> tuple[Matrix, Matrix, Matrix]:
    """float64 holds these points' products and polynomials exactly."""
    count = outputs + taps - 1
    if count == 1:
        return ([[Fraction(1)]],) * 3
    finite = [0.0] * (1 - count % 2) + [sign * float(Fraction(p)) for p in _POINTS[count].split() for sign in (1, -1)]
    others = [[other for other in finite if other != point] for point in finite]
    weights = [
        [Fraction(point**k) / Fraction(math.prod(point - other for other in rest)) for k in range(taps)]
        for point, rest in zip(finite, others, strict=True)
    ]
    return (
        [*([*_polynomial(rest), Fraction(0)] for rest in others), _polynomial(finite)],
        [*weights, [Fraction(k == taps - 1) for k in range(taps)]],
        [[*(Fraction(point**k) for point in finite), Fraction(k == outputs - 1)] for k in range(outputs)],
    )


def _polynomial(roots: Sequence[float]) -> list[Fraction]:
    """The coefficients of the product of (x - root), lowest first."""
    return list(map(Fraction, np.poly(roots)[::-1]))
