"""Fourier transforms in the same form as Winograd's: half as many points again, but accurate at any length.

Each complex product (a + bi)(c + di) of a weight and an input takes three real ones:
its real part is a(c + d) - (a + b)d, and its imaginary part a(c + d) + (b - a)c.
"""

import functools
import math
from collections.abc import Callable, Iterable

import numpy as np

from .circuit import ZERO, Circuit, Value, real_dft
from .macros import MacroWriter
from .transforms import Matrices, Transform

# The factors of the real and the imaginary part in each of the three points of a frequency.
_OF_INPUT = (1, 1), (0, 1), (1, 0)
_OF_WEIGHTS = (1, 0), (1, -1), (-1, -1)  # of the weights' conjugate, as this is a correlation
_OF_OUTPUT = (1, 1), (-1, 0), (0, 1)


class Fourier(Transform):
    PIXEL_COUNTS = (12, 16, 20, 24, 32, 40, 48, 64)

    @property
    def points(self) -> int:
        return 3 * self.pixels // 2 - 1

    @property
    def cycles_per_point(self) -> float:
        return 0.4 * math.log2(self.pixels)

    def matrices(self) -> Matrices:
        return _matrices(self.outputs, self.taps)

    def bounds(self) -> Matrices:
        """A butterfly's rounding reaches every point, whatever the matrix has there."""
        return Matrices(*(np.outer(*factors) for factors in self._bound_factors()))

    def macros(self, writer: MacroWriter) -> dict[str, str]:
        into, weights, (column, row) = self._bound_factors()
        circuits = zip(("INPUT", "WEIGHTS", "OUTPUT"), _circuits(self.outputs, self.taps), strict=True)
        return {name: writer.circuit(circuit) for name, circuit in circuits} | {
            "INPUT_BOUND": writer.outer_product(*into),
            "WEIGHTS_BOUND": writer.outer_product(*weights),
            "OUTPUT_SQUARED": writer.outer_product(column, np.square(row).round(12).tolist()),
        }

    def _bound_factors(self) -> list[tuple[list[float], list[float]]]:
        def sizes(factors: Iterable[tuple[int, int]], scale: float = 1, ends: float = 1) -> list[float]:
            return [ends, *[scale * math.hypot(*pair) for pair in factors] * (self.pixels // 2 - 1), ends]

        return [
            (sizes(_OF_INPUT), [1] * self.pixels),
            (sizes(_OF_WEIGHTS, 2 / self.pixels, 1 / self.pixels), [1] * self.taps),
            ([1] * self.outputs, sizes(_OF_OUTPUT)),
        ]


@functools.cache
def _circuits(outputs: int, taps: int) -> tuple[Circuit, Circuit, Circuit]:
    pixels = outputs + taps - 1

    def forward(
        inputs: int, factors: Iterable[tuple[int, int]], scaled: Callable[[Value, int], Value] = lambda v, _: v
    ) -> Circuit:
        circuit = Circuit(inputs)
        (first, _), *middle, (last, _) = real_dft(circuit, circuit.inputs + [ZERO] * (pixels - inputs))
        points = [circuit.sum(map(Value.times, parts, pair, strict=True)) for parts in middle for pair in factors]
        circuit.results = [scaled(first, 1), *(scaled(point, 2) for point in points), scaled(last, 1)]
        return circuit

    # The weights carry the inverse's scale, and count a frequency twice for its conjugate.
    weights = forward(taps, _OF_WEIGHTS, lambda value, count: value.times(count / pixels))
    return forward(pixels, _OF_INPUT), weights, forward(outputs, _OF_OUTPUT).transposed()


@functools.cache
def _matrices(outputs: int, taps: int) -> Matrices:
    return Matrices(*(circuit.matrix() for circuit in _circuits(outputs, taps)))
