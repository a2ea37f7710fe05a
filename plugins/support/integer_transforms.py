"""Winograd's transforms for 8-bit data, which are exact.

Transformed inputs and weights are whole numbers that fit 16 bits. All divisions are left to the output transform,
which works modulo 2^32: there, dividing by an odd number is a multiplication, and each factor of two costs one
bit of range. These points leave one such factor for each axis.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

import selector_core as ks

from .macros import macro
from .transforms import Transform, size_constants

_FINITE_POINTS, _INFINITY = ((0, 1), (1, 1), (-1, 1), (2, 1), (1, 2)), (1, 0)  # as fractions
_SPAN = 255  # of 8-bit values less their zero point; it includes 0


def is_exact(transforms: Sequence[Transform], terms: int) -> bool:
    """Whether every transformed value fits 16 bits, and every sum survives the loss of its top bits."""
    if any(axis.points > len(_FINITE_POINTS) + 1 for axis in transforms):
        return False
    return _largest_gain(tuple(transforms)) * _SPAN < 2**15 and terms * _SPAN**2 << _twos(_divisor(transforms)) < 2**31


@functools.cache
def integer_constants(transforms: tuple[Transform, ...]) -> dict[str, ks.Constant]:
    """The macros for the transforms along z, y and x. The last one divides."""
    divisor, constants = _divisor(transforms), size_constants(transforms)
    inverse = np.uint32(pow(divisor >> _twos(divisor), -1, 2**32)).astype(np.int32)
    for letter, axis in zip("ZYX", transforms, strict=True):
        for name, matrix in zip(("INPUT", "WEIGHTS", "OUTPUT"), _matrices(axis)[1:], strict=True):
            c_type = "int" if name == "OUTPUT" else "short"
            rows = [" + ".join(f"d{i} * ({c_type}){c}" for i, c in enumerate(row) if c) for row in matrix]
            if (name, letter) == ("OUTPUT", "Y"):
                rows = [f"({row}) * {inverse} >> {_twos(divisor)}" for row in rows]
            constants[f"{name}_{letter}(from, from_step, to, to_step)"] = macro(matrix.shape[1], rows)
    return constants


@functools.cache
def _matrices(transform: Transform) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The factor by which the results are too large, then the input, weights and output matrices."""
    points = [*_FINITE_POINTS[: transform.points - 1], _INFINITY]  # the ends are those of `points_reached`
    others = [[other for other in points if other != point] for point in points]
    into = [functools.reduce(np.convolve, [[-a, b] for a, b in rest], np.ones(1, int)) for rest in others]
    divisors = [math.prod(a * d - b * c for c, d in rest) for (a, b), rest in zip(points, others, strict=True)]

    def powers(count: int) -> np.ndarray:
        return np.array([[a**k * b ** (count - 1 - k) for k in range(count)] for a, b in points])

    common = math.lcm(*divisors)
    return common, np.array(into), powers(transform.taps), powers(transform.outputs).T * (common // np.array(divisors))


@functools.cache
def _largest_gain(transforms: tuple[Transform, ...]) -> int:
    """Over the input and weights transforms, the largest sum of a row's positive or of its negative coefficients."""
    wholes = [functools.reduce(np.kron, [_matrices(axis)[index] for axis in transforms]) for index in (1, 2)]
    return max(int(np.maximum(sign * whole, 0).sum(axis=1).max()) for whole in wholes for sign in (1, -1))


def _divisor(transforms: Sequence[Transform]) -> int:
    return math.prod(_matrices(axis)[0] for axis in transforms)


def _twos(number: int) -> int:
    return (number & -number).bit_length() - 1
