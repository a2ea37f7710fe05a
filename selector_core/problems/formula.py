"""Formulas for element-wise work: read from Python's syntax, and written as OpenCL C or evaluated by NumPy."""

import ast
import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..activations import Activation
from ..tensors import DType

INPUT_NAMES = "abcdefghijkl"
MOST_TERMS = 64
_LONGEST_TEXT = 4000

# Each reads the same in OpenCL C and in Python, and passes NaN on.
_OF_TWO = {
    "add": "{0} + {1}",
    "subtract": "{0} - {1}",
    "multiply": "{0} * {1}",
    "divide": "{0} / {1}",
    "pow": "pow({0}, {1})",
    "min": "where({0} != {0}, {0}, where({0} < {1}, {0}, {1}))",
    "max": "where({0} != {0}, {0}, where({0} > {1}, {0}, {1}))",
    "prelu": "where({0} < 0, {1} * {0}, {0})",
}
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "pow"}
_SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}
_EXPECTED = "a number, an input from a to l, + - * / **, an activation, or min, max or prelu of two values"
# A string, or a number that runs into a keyword, as in "1if". No formula has one, and Python's parser may warn of
# them. They are refused before it sees them, as silencing a warning would affect every thread.
_WARNED_OF = re.compile(r"""['"].*|\b\d[\w.]*(?:and|else|i[fns]|not|or)\w*""")

type Value = str | float  # an input's name, "t" and an earlier term's index, or a number


@dataclass(frozen=True)
class Term:
    function: str | Activation
    operands: tuple[Value, ...]

    def __str__(self) -> str:
        if isinstance(self.function, Activation):
            return f"{self.function.name}({','.join(map(str, (*self.operands, *self.function.parameters)))})"
        if self.function in _SYMBOLS:
            return _SYMBOLS[self.function].join(map(str, self.operands))
        return f"{self.function}({','.join(map(str, self.operands))})"

    def numpy(self, operands: Sequence[np.ndarray]) -> np.ndarray:
        if isinstance(self.function, Activation):
            return self.function.numpy(operands[0])
        names = {"a": operands[0], "b": operands[1], "where": np.where, "pow": np.power, "__builtins__": {}}
        with np.errstate(all="ignore"):
            return np.asarray(eval(_OF_TWO[self.function].format("a", "b"), names))


@dataclass(frozen=True)
class Formula:
    """Terms in the inputs a, b, c and so on. The last is the result."""

    terms: tuple[Term, ...] = field(compare=False)
    _text: str = field(init=False, repr=False)  # compared instead, as 0.0 == -0.0 but a / 0.0 is not a / -0.0

    def __post_init__(self) -> None:
        assignments = [f"t{index}={term}" for index, term in enumerate(self.terms[:-1])]
        object.__setattr__(self, "_text", ";".join([*assignments, str(self.terms[-1])]))

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def parse(text: str) -> Formula:
        """From an expression such as "relu(a * b + 1)", which may follow assignments: "s = a + b; s * sigmoid(s)"."""
        if len(text) > _LONGEST_TEXT:
            raise ValueError(f"the formula has {len(text)} characters; expected at most {_LONGEST_TEXT}")
        code = "\n".join(line.partition("#")[0].strip() for line in text.lower().splitlines())
        if mistake := _WARNED_OF.search(code):
            raise ValueError(f"the formula has {mistake[0]!r}; expected {_EXPECTED}")
        try:
            return _Reader().formula(ast.parse(code).body)
        except (SyntaxError, RecursionError, MemoryError, OverflowError) as error:
            raise ValueError(f"cannot read the formula {text!r}: {getattr(error, 'msg', error)}") from None

    def __str__(self) -> str:
        return self._text

    @property
    def inputs(self) -> list[str]:
        return [name for name in INPUT_NAMES if any(name in term.operands for term in self.terms)]

    @property
    def numbers(self) -> list[float]:
        return [each for term in self.terms for each in term.operands if isinstance(each, float)]

    @property
    def is_copy(self) -> bool:
        return [term.function for term in self.terms] == [Activation("identity")]

    def opencl(self, real: DType) -> str:
        """Statements on vectors named like the inputs, and on each `NUMBER(index)`, which leave the result in `v`."""
        statements, numbers = [], iter(range(len(self.numbers)))
        for index, term in enumerate(self.terms):
            operands = [f"NUMBER({next(numbers)})" if isinstance(each, float) else each for each in term.operands]
            if isinstance(term.function, Activation):
                statements.append(f"v = {operands[0]}; v = {term.function.opencl(real)};")
            else:
                statements.append(f"v = {_OF_TWO[term.function].format(*operands)};")
            statements.append(f"const vreal t{index} = v;")
        return " ".join(statements)

    def numpy(self, *inputs: np.ndarray) -> np.ndarray:
        """In the type of the first input."""
        values = dict(zip(self.inputs, inputs, strict=True))
        for index, term in enumerate(self.terms):
            operands = [values[o] if isinstance(o, str) else np.asarray(o, inputs[0].dtype) for o in term.operands]
            values[f"t{index}"] = result = term.numpy(operands)
        return result


class _Reader:
    def __init__(self) -> None:
        self._terms: list[Term] = []
        self._names: dict[str, Value] = {name: name for name in INPUT_NAMES} | {"inf": math.inf}

    def formula(self, statements: list[ast.stmt]) -> Formula:
        if not statements or not isinstance(result := statements[-1], ast.Expr):
            raise ValueError("the formula has no result; expected it to end with an expression")
        for statement in statements[:-1]:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self._names[name] = self._operand(value)
                case _:
                    raise ValueError(f"the formula has {ast.unparse(statement)!r}; expected an assignment to a name")
        if (last := self._operand(result.value)) != f"t{len(self._terms) - 1}":
            self._add(Activation("identity"), last)
        formula = Formula(tuple(self._terms))
        if not formula.inputs or "".join(formula.inputs) != INPUT_NAMES[: len(formula.inputs)]:
            raise ValueError(f"the formula uses the inputs {formula.inputs}; expected a, b, c and so on, with no gap")
        return formula

    def _operand(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name(id=name) if name in self._names:
                return self._names[name]
            case ast.UnaryOp(op=ast.USub(), operand=inner):
                operand = self._operand(inner)
                return -operand if isinstance(operand, float) else self._add(Activation("neg"), operand)
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in _OPERATORS:
                return self._add(_OPERATORS[type(operator)], self._operand(left), self._operand(right))
            case ast.Call(func=ast.Name(id=name), args=[first, second], keywords=[]) if name in _OF_TWO:
                return self._add(name, self._operand(first), self._operand(second))
            case ast.Call(func=ast.Name(id=name), args=[first, *rest], keywords=[]):
                operand = self._operand(first)
                return self._add(Activation.of(name, *map(self._operand, rest)), operand)
        raise ValueError(f"the formula has {ast.unparse(node)!r}; expected {_EXPECTED}")

    def _add(self, function: str | Activation, *operands: Value) -> str:
        if len(self._terms) == MOST_TERMS:
            raise ValueError(f"the formula is too long; expected at most {MOST_TERMS} operations")
        if isinstance(function, Activation) and function.name in _OF_TWO:
            raise ValueError(f"the formula has {function.name} of one value; expected {function.name}(a, b)")
        self._terms.append(Term(function, operands))
        return f"t{len(self._terms) - 1}"
