"""Winograd's transforms, computed from their interpolation points and written as macros. See transform.h."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

import selector_core as ks

Matrix = list[list[Fraction]]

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
POINT_COUNTS = (1, *_POINTS)


@dataclass(frozen=True)
class Transform:
    """F(outputs, taps) along one axis: `output @ ((weights @ w) * (input @ x))` is the correlation."""

    outputs: int
    taps: int

    @property
    def points(self) -> int:
        return self.outputs + self.taps - 1

    @property
    def matrices(self) -> dict[str, Matrix]:
        return _matrices(self.outputs, self.taps)

    def error_gains(self, used: int) -> tuple[float, float]:
        """How much it magnifies rounding in its first outputs: on normal random data, and by the guard's estimate."""
        return _error_gains(self.outputs, self.taps, min(used, self.outputs))


@functools.cache
def _matrices(outputs: int, taps: int) -> dict[str, Matrix]:
    count = outputs + taps - 1
    if count == 1:
        return {name: [[Fraction(1)]] for name in ("INPUT", "WEIGHTS", "OUTPUT")}
    finite = [Fraction(0)] * (1 - count % 2) + [sign * Fraction(p) for p in _POINTS[count].split() for sign in (1, -1)]
    others = [[other for other in finite if other != point] for point in finite]
    weights = [
        [point**k / math.prod((point - other for other in rest), start=Fraction(1)) for k in range(taps)]
        for point, rest in zip(finite, others, strict=True)
    ]
    return {
        "INPUT": [*([*_polynomial(rest), Fraction(0)] for rest in others), _polynomial(finite)],
        "WEIGHTS": [*weights, [Fraction(k == taps - 1) for k in range(taps)]],
        "OUTPUT": [[*(point**k for point in finite), Fraction(k == outputs - 1)] for k in range(outputs)],
    }


@functools.cache
def _error_gains(outputs: int, taps: int, used: int) -> tuple[float, float]:
    into, weights, out = (np.array(matrix, float) for matrix in _matrices(outputs, taps).values())
    weight_squares = (weights**2).mean(axis=1)
    typical = np.sqrt((out**2 @ (weight_squares * (into**2).sum(axis=1)))[:used].mean())
    estimated = np.sqrt((out**2 @ (weight_squares / taps * np.abs(into).sum(axis=1) ** 2)).max())
    return float(typical), float(estimated)


def _polynomial(roots: Sequence[Fraction]) -> list[Fraction]:
    """The coefficients of the product of (x - root), lowest first."""
    coefficients = [Fraction(1)]
    for root in roots:
        coefficients = [
            a - root * b for a, b in zip([Fraction(0), *coefficients], [*coefficients, Fraction(0)], strict=True)
        ]
    return coefficients


@functools.cache
def transform_constants(axes: tuple[tuple[Transform, int], ...], real: ks.DType) -> dict[str, ks.Constant]:
    """The macros for the transforms along z, y and x, each given with its number of taps that are sure to be real."""
    limits = np.finfo(real.numpy)
    norms = [max(sum(map(abs, row)) for row in matrix) for axis, _ in axes for matrix in axis.matrices.values()]
    constants: dict[str, ks.Constant] = {
        **size_constants([axis for axis, _ in axes]),
        "REAL_BITS": "long" if real is ks.DType.F64 else "int",
        "SMALLEST_NORMAL": limits.smallest_normal,
        "LARGEST_SAFE_PRODUCT": limits.max / real.numpy.type(2 * math.prod(norms)),
    }
    writer = _MacroWriter(real)
    for letter, (axis, sure_taps) in zip("ZYX", axes, strict=True):
        into, weights, out = axis.matrices.values()
        bodies = {
            "INPUT": writer.product(into),
            "WEIGHTS": writer.product(weights),
            "OUTPUT": writer.product(out),
            "INPUT_BOUND": writer.product(_each(abs, into)),
            "WEIGHTS_BOUND": writer.product(_each(abs, weights)),
            "OUTPUT_SQUARED": writer.product(_each(lambda value: value**2, out)),
            "WINDOW_MAXIMUM": _window_maximum(axis, axis.taps),
            "SURE_MAXIMUM": _window_maximum(axis, sure_taps),
        }
        constants |= {f"{name}_{letter}(from, from_step, to, to_step)": body for name, body in bodies.items()}
    return constants


def size_constants(transforms: Sequence[Transform]) -> dict[str, ks.Constant]:
    sizes = itertools.product(zip("ZYX", transforms, strict=True), ("taps", "points", "outputs"))
    return {f"{size.upper()}_{letter}": getattr(axis, size) for (letter, axis), size in sizes}


def _each(function: Callable[[Fraction], Fraction], matrix: Matrix) -> Matrix:
    return [list(map(function, row)) for row in matrix]


def _window_maximum(axis: Transform, taps: int) -> str:
    windows = [[f"d{first + k}" for k in range(taps)] for first in range(axis.outputs)]
    return macro(axis.points, [functools.reduce("larger({}, {})".format, window) for window in windows])


def macro(inputs: int, results: Sequence[str]) -> str:
    """The body of a macro that stores expressions in its inputs, which are named d0, d1 and so on."""
    loads = ", ".join(f"d{i} = (from)[{i} * (from_step)]" for i in range(inputs))
    stores = " ".join(f"(to)[{i} * (to_step)] = {result};" for i, result in enumerate(results))
    return f"{{ const __typeof__(+*(from)) {loads}; {stores} }}"


class _MacroWriter:
    """Writes matrix products so that the points p and -p share subexpressions, which the compiler then merges."""

    def __init__(self, real: ks.DType) -> None:
        self._number = real.numpy.type

    def product(self, matrix: Matrix) -> str:
        write = self._paired_columns if len(matrix) < len(matrix[0]) else self._even_and_odd
        return macro(len(matrix[0]), [write(row) for row in matrix])

    def _even_and_odd(self, row: Sequence[Fraction]) -> str:
        """The rows of p and -p differ only in the sign of their odd terms."""
        even, odd = ([(c, f"d{i}") for i, c in enumerate(row) if c and i % 2 == parity] for parity in (0, 1))
        if not (even and odd):
            return self._sum(even + odd)
        factor = odd[-1][0]
        return self._sum([(Fraction(1), self._sum(even)), (factor, self._sum([(c / factor, d) for c, d in odd]))])

    def _paired_columns(self, row: Sequence[Fraction]) -> str:
        """The columns of p and -p are equal or opposite."""
        first, last = 1 - len(row) % 2, len(row) - 1
        pairs = [(row[i], f"(d{i} {'+' if row[i] == row[i + 1] else '-'} d{i + 1})") for i in range(first, last, 2)]
        return self._sum([(c, d) for c, d in [*[(row[0], "d0")] * first, *pairs, (row[last], f"d{last}")] if c])

    def _sum(self, terms: Sequence[tuple[Fraction, str]]) -> str:
        (coefficient, total), *rest = sorted(terms, key=lambda term: term[0] != 1)
        if coefficient != 1:
            total = f"({self._literal(coefficient)} * {total})"
        for coefficient, value in rest:
            if abs(coefficient) == 1:
                total = f"({total} {'+' if coefficient > 0 else '-'} {value})"
            else:
                total = f"fma({self._literal(coefficient)}, {value}, {total})"
        return total

    def _literal(self, value: Fraction) -> str:
        return f"(vreal)({ks.c_literal(self._number(value))})"
