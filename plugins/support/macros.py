"""Writing a transform along one axis as the body of a macro. See transform.h."""

import functools
from collections.abc import Sequence
from fractions import Fraction

import selector_core as ks

from .circuit import Circuit

type Number = Fraction | float


def macro(inputs: int, results: Sequence[str], steps: Sequence[str] = ()) -> str:
    """Stores expressions in d0, d1 and so on, which name the inputs and then the steps."""
    values = [*(f"(from)[{i} * (from_step)]" for i in range(inputs)), *steps]
    names = ", ".join(f"d{i} = {value}" for i, value in enumerate(values))
    stores = " ".join(f"(to)[{i} * (to_step)] = {result};" for i, result in enumerate(results))
    return f"{{ const __typeof__(+*(from)) {names}; {stores} }}"


def window_maximum(inputs: int, outputs: int, taps: int) -> str:
    windows = [[f"d{first + k}" for k in range(taps)] for first in range(outputs)]
    return macro(inputs, [functools.reduce("larger({}, {})".format, window) for window in windows])


class MacroWriter:
    def __init__(self, real: ks.DType) -> None:
        self._number = real.numpy.type

    def product(self, matrix: Sequence[Sequence[Fraction]]) -> str:
        """Written so that the points p and -p share subexpressions, which the compiler then merges."""
        write = self._paired_columns if len(matrix) < len(matrix[0]) else self._even_and_odd
        return macro(len(matrix[0]), [write(row) for row in matrix])

    def circuit(self, circuit: Circuit) -> str:
        inputs = len(circuit.inputs)
        steps = [self._sum([(factor, f"d{step}") for factor, step in terms]) for terms in circuit.steps[inputs:]]
        return macro(inputs, [self._sum([(factor, f"d{step}")]) for factor, step in circuit.results], steps)

    def outer_product(self, column: Sequence[float], row: Sequence[float]) -> str:
        total = self._sum([(factor, f"d{i}") for i, factor in enumerate(row)])
        return macro(len(row), [self._sum([(factor, f"d{len(row)}")]) for factor in column], [total])

    def _even_and_odd(self, row: Sequence[Fraction]) -> str:
        """The rows of p and -p differ only in the sign of their odd terms."""
        even, odd = ([(c, f"d{i}") for i, c in enumerate(row) if c and i % 2 == parity] for parity in (0, 1))
        if not (even and odd):
            return self._sum(even + odd)
        # One half is a multiple of the other, and with that factor taken out they share their coefficients.
        plain, scaled = (odd, even) if odd[-1][0] == 1 else (even, odd)
        factor = scaled[-1][0]
        return self._sum([(1, self._sum(plain)), (factor, self._sum([(c / factor, d) for c, d in scaled]))])

    def _paired_columns(self, row: Sequence[Fraction]) -> str:
        """The columns of p and -p are equal or opposite."""
        first, last = 1 - len(row) % 2, len(row) - 1
        pairs = [(row[i], f"(d{i} {'+' if row[i] == row[i + 1] else '-'} d{i + 1})") for i in range(first, last, 2)]
        return self._sum([(c, d) for c, d in [*[(row[0], "d0")] * first, *pairs, (row[last], f"d{last}")] if c])

    def _sum(self, terms: Sequence[tuple[Number, str]]) -> str:
        (coefficient, total), *rest = sorted(terms, key=lambda term: term[0] != 1)
        if coefficient != 1:
            total = f"({self._literal(coefficient)} * {total})"
        for coefficient, value in rest:
            if abs(coefficient) == 1:
                total = f"({total} {'+' if coefficient > 0 else '-'} {value})"
            else:
                total = f"fma({self._literal(coefficient)}, {value}, {total})"
        return total

    def _literal(self, value: Number) -> str:
        return f"(vreal)({ks.c_literal(self._number(value))})"
