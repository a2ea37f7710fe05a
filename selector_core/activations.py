"""The activation functions: one table, from which both the OpenCL and the NumPy forms are made."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .geometry import real_number
from .plan import c_literal
from .tensors import DType


class _Function:
    """A formula in `v` that reads the same in OpenCL C and in Python, with its parameters' defaults.

    Comparisons are arranged so that NaN passes through. `exact` marks those that also work on integers.
    """

    def __init__(self, formula: str, *, exact: bool = False, **defaults: float) -> None:
        self.formula, self.exact, self.defaults = formula, exact, defaults


_SAME_NAME = "sqrt exp log log2 floor ceil sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf"
_CLAMP = "clamped(v, low, high)"
_SIXTH = repr(1 / 6)

FUNCTIONS = {
    "identity": _Function("v", exact=True),
    "linear": _Function("slope * v + shift", slope=1, shift=0),
    "neg": _Function("-v", exact=True),
    "abs": _Function("where(v <= 0, 0 - v, v)", exact=True),
    "sign": _Function("where(v > 0, 1, where(v < 0, -1, 0))", exact=True),
    "logical_not": _Function("where(v == 0, 1, 0)", exact=True),
    "relu": _Function("where(v < 0, 0, v)", exact=True),
    "relu6": _Function("clamped(v, 0, 6)", exact=True),
    "clamp": _Function(_CLAMP, exact=True, low=-math.inf, high=math.inf),
    "hardtanh": _Function(_CLAMP, exact=True, low=-1, high=1),
    "leaky_relu": _Function("where(v < 0, slope * v, v)", slope=0.01),
    "prelu": _Function("where(v < 0, slopes * v, v)"),
    "elu": _Function("where(v > 0, v, alpha * expm1(v))", alpha=1),
    "selu": _Function("scale * where(v > 0, v, alpha * expm1(v))", alpha=1.6732632423543772, scale=1.0507009873554805),
    "sigmoid": _Function("1 / one_plus_exp(-v)"),
    "hardsigmoid": _Function("clamped(slope * v + shift, 0, 1)", slope=1 / 6, shift=0.5),
    "silu": _Function("v / one_plus_exp(-v)"),
    "hardswish": _Function(f"v * clamped((v + 3) * {_SIXTH}, 0, 1)"),
    "gelu": _Function(f"0.5 * v * erfc(-{math.sqrt(0.5)} * v)"),
    "gelu_tanh": _Function(f"v / one_plus_exp(-{math.sqrt(8 / math.pi)} * v * (1 + 0.044715 * v * v))"),
    "softplus": _Function("where(beta * v > threshold, v, log1p(exp(beta * v)) / beta)", beta=1, threshold=20),
    "mish": _Function("v * tanh(where(v > 20, v, log1p(exp(v))))"),
    "softsign": _Function("v / (1 + fabs(v))"),
    "round": _Function("rint(v)"),
    "square": _Function("v * v"),
    "pow": _Function("pow(v, exponent)", exponent=1),
    "reciprocal": _Function("1 / v"),
    **{name: _Function(f"{name}(v)") for name in _SAME_NAME.split()},
}

# clDNN's names, and other common ones.
_ALIASES = {
    "none": "identity",
    "negative": "neg",
    "not": "logical_not",
    "clip": "clamp",
    "relunegativeslope": "leaky_relu",
    "logistic": "sigmoid",
    "hyperbolictan": "tanh",
    "softrelu": "softplus",
    "swish": "silu",
}
_NAMES = {name.replace("_", ""): name for name in FUNCTIONS} | _ALIASES


def _from_math(name: str) -> Any:
    return lambda v: np.vectorize(getattr(math, name), otypes=[v.dtype])(v)


_NUMPY_NAMES = {
    **{name: getattr(np, name) for name in f"{_SAME_NAME} where rint expm1 log1p fabs pow".split() if name != "erf"},
    **{name: _from_math(name) for name in ("erf", "erfc")},
    "clamped": lambda v, low, high: np.where(v < low, low, np.where(v > high, high, v)),
    "one_plus_exp": lambda v: 1 + np.exp(v),
    "__builtins__": {},
}
_NUMBER = r"(?<![\w.])\d+(?:\.\d+)?(?!\w)"


@dataclass(frozen=True)
class Activation:
    """A function of the table with its parameters. PReLU's slopes are data, and so are not here."""

    name: str
    parameters: tuple[float, ...] = ()

    @classmethod
    def of(cls, name: str, *parameters: Any) -> Activation:
        canonical = _NAMES.get(re.sub(r"[\s_-]", "", name.lower())) if isinstance(name, str) else None
        if canonical is None:
            raise ValueError(f"activation is {name!r}; expected one of {', '.join(sorted(FUNCTIONS))}")
        defaults = FUNCTIONS[canonical].defaults
        parameters = tuple(real_number(each, f"a parameter of activation {canonical}") for each in parameters)
        if len(parameters) > len(defaults) or any(map(math.isnan, parameters)):
            expected = f"numbers for {', '.join(defaults)}" if defaults else "none"
            raise ValueError(f"activation {canonical} has parameters {parameters}; expected {expected}")
        values = (*parameters, *list(defaults.values())[len(parameters) :])
        if canonical in ("clamp", "hardtanh") and values[0] > values[1]:
            raise ValueError(f"activation {canonical} has bounds {values}; expected the lower one first")
        return cls(canonical, tuple(map(float, values)))

    def __str__(self) -> str:
        if self == Activation.of(self.name):
            return self.name
        return ":".join([self.name, *(repr(value).replace("e+", "e") for value in self.parameters)])

    @property
    def is_exact(self) -> bool:
        """Whether it maps integers to integers, so that an int32 output need not pass through float."""
        whole = all(math.isinf(value) or value.is_integer() for value in self.parameters)
        return FUNCTIONS[self.name].exact and whole

    @property
    def is_algebraic(self) -> bool:
        """Whether it only adds, multiplies and compares, so that every device and NumPy agree on each bit."""
        return not re.search(r"/|(?<!where)(?<!clamped)(?<=\w)\(", FUNCTIONS[self.name].formula)

    def opencl(self, real: DType, slopes: str = "") -> str:
        """An expression in the vector `v`; `slopes` is the expression for PReLU's slopes."""
        values = self._values(real)

        def literal(match: re.Match[str]) -> str:
            word = match[0]
            if word == "slopes":
                return slopes
            value = values[word] if word in values else real.numpy.type(float(word))
            return f"(vreal)({c_literal(value)})"

        words = "|".join([_NUMBER, *(rf"\b{name}\b" for name in [*values, "slopes"])])
        text = re.sub(words, literal, FUNCTIONS[self.name].formula)
        # These functions, and so also one_plus_exp, have versions of our own in exponential.h.
        return text.replace("exp(", "exponential(").replace("erfc(", "error_complement(")

    def numpy(self, v: np.ndarray, slopes: np.ndarray | None = None) -> np.ndarray:
        """The function of `v`, computed in v's own type."""
        variables = {"v": v, "slopes": slopes, **self._values(DType.of(v.dtype))}
        with np.errstate(all="ignore"):
            return np.asarray(eval(FUNCTIONS[self.name].formula, _NUMPY_NAMES, variables), v.dtype)

    def _values(self, real: DType) -> Mapping[str, np.generic]:
        values = np.array(self.parameters)
        if not real.is_float:
            values = values.clip(np.iinfo(real.numpy).min, np.iinfo(real.numpy).max)
        with np.errstate(over="ignore"):
            return dict(zip(FUNCTIONS[self.name].defaults, values.astype(real.numpy), strict=True))
