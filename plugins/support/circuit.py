"""Linear maps as straight-line code, in which each step is a short sum of earlier values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

_ROUNDING = 1e-14  # of sines and cosines, which leaves some that should be 0 or 1 a little off


class Value(NamedTuple):
    """A multiple of a step's result. The factor is put off, as the sum that uses it can multiply for free."""

    factor: float
    step: int

    def times(self, factor: float) -> Value:
        return Value(self.factor * factor, self.step)


ZERO = Value(0, 0)


class Circuit:
    """The first steps are the inputs. Each other one is a sum whose first term has the factor 1."""

    def __init__(self, inputs: int) -> None:
        self.inputs = [Value(1, step) for step in range(inputs)]
        self.steps: list[list[Value]] = [[] for _ in self.inputs]
        self.results: list[Value] = []

    def sum(self, terms: Iterable[Value]) -> Value:
        kept = [term for term in terms if abs(term.factor) > _ROUNDING]
        if len(kept) < 2:
            return kept[0] if kept else ZERO
        first, *rest = sorted(kept, key=lambda term: (_tidy(abs(term.factor)) != 1, -_tidy(abs(term.factor))))
        self.steps.append([Value(_tidy(factor / first.factor), step) for factor, step in [first, *rest]])
        return Value(_tidy(first.factor), len(self.steps) - 1)

    def transposed(self) -> Circuit:
        """The circuit of the transposed matrix, which is this one run backwards."""
        other, uses = Circuit(len(self.results)), defaultdict[int, list[Value]](list)
        for result, given in zip(self.results, other.inputs, strict=True):
            uses[result.step].append(given.times(result.factor))
        for step in reversed(range(len(self.inputs), len(self.steps))):
            total = other.sum(uses[step])
            for term in self.steps[step]:
                uses[term.step].append(total.times(term.factor))
        other.results = [other.sum(uses[value.step]) for value in self.inputs]
        return other

    def matrix(self) -> np.ndarray:
        rows = list(np.eye(len(self.inputs)))
        for terms in self.steps[len(rows) :]:
            rows.append(np.sum([factor * rows[step] for factor, step in terms], axis=0))
        return np.array([factor * rows[step] for factor, step in self.results])


def real_dft(circuit: Circuit, values: Sequence[Value]) -> list[tuple[Value, Value]]:
    """The real and imaginary parts of the frequencies up to half the length. The others are their conjugates."""
    count = len(values)
    turns = np.exp(-2j * np.pi * np.arange(count) / count)
    if count % 2:
        rows = [turns[np.arange(count) * k % count] for k in range(count // 2 + 1)]
        parts = [
            [circuit.sum(map(Value.times, values, part, strict=True)) for part in (row.real, row.imag)] for row in rows
        ]
        return [(real, imaginary) for real, imaginary in parts]
    even, odd = real_dft(circuit, values[::2]), real_dft(circuit, values[1::2])
    spectrum = {}
    for k, ((even_real, even_imaginary), (a, b)) in enumerate(zip(even, odd, strict=True)):
        cosine, sine = turns[k].real, turns[k].imag
        real, imaginary = circuit.sum([a.times(cosine), b.times(-sine)]), circuit.sum([a.times(sine), b.times(cosine)])
        spectrum[k] = circuit.sum([even_real, real]), circuit.sum([even_imaginary, imaginary])
        if 4 * k < count:
            mirrored = circuit.sum([even_real, real.times(-1)]), circuit.sum([even_imaginary.times(-1), imaginary])
            spectrum[count // 2 - k] = mirrored
    return [spectrum[k] for k in sorted(spectrum)]


def _tidy(factor: float) -> float:
    return float(round(factor)) if abs(abs(factor) - 1) < _ROUNDING else float(factor)
