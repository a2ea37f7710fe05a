"""Element-wise operators."""

import functools
import math
from collections.abc import Callable
from typing import Any

import onnx

import selector_core as ks

from ..axes import along
from ..layers import Value
from ..scaling import batch_norm_terms
from ..tracing import FLOATS, Trace, number, require

_SAME_NAME = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Floor HardSwish Log Mish Neg Reciprocal Relu Round "
    "Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh"
)


def _activation(name: str, **defaults: float) -> Callable[..., Value]:
    def lowering(trace: Trace, x: Value, **attributes: float) -> Value:
        require(attributes.keys() <= defaults.keys())
        return trace.activation(x, name, *(defaults | attributes).values())

    return lowering


def gelu(trace: Trace, x: Value, *, approximate: str = "none") -> Value:
    return trace.activation(x, "gelu_tanh" if approximate == "tanh" else "gelu")


def swish(trace: Trace, x: Value, *, alpha: float = 1.0) -> Value:
    return trace.activation(x, "silu") if alpha == 1 else trace.map("{0} * sigmoid({0} * {1})", x, number(alpha))


def clip(trace: Trace, x: Value, low: Value | None = None, high: Value | None = None) -> Value:
    low, high = low or number(-math.inf), high or number(math.inf)
    if low.number is not None and high.number is not None and low.number <= high.number:
        return trace.activation(x, "clamp", low.number, high.number)
    return trace.map("min(max({0}, {1}), {2})", x, low, high)


def prelu(trace: Trace, x: Value, slopes: Value) -> Value:
    if slopes.number is not None:
        return trace.activation(x, "leaky_relu", slopes.number)
    return trace.map("prelu({0}, {1})", x, slopes)


def combine(symbol: str, trace: Trace, a: Value, b: Value) -> Value:
    """With a number, it can also be a convolution's activation."""
    if symbol in "+*" and a.number is not None:
        a, b = b, a
    activation = None
    if (constant := b.number) and b.ndim <= a.ndim and 1e-30 < abs(constant) < 1e30:
        terms = {"+": (1, constant), "-": (1, -constant), "*": (constant, 0), "/": (1 / constant, 0)}
        activation = ks.Activation.of("linear", *terms[symbol])
    return trace.map(f"{{0}} {symbol} {{1}}", a, b, activation=activation)


def power(trace: Trace, x: Value, exponent: Value) -> Value:
    products = {2.0: "{0} * {0}", 3.0: "{0} * {0} * {0}"}
    if exponent.number in products and exponent.ndim <= x.ndim:
        return trace.map(products[exponent.number], x)
    return trace.map("{0} ** {1}", x, exponent)


def total(trace: Trace, *operands: Value) -> Value:
    return functools.reduce(functools.partial(combine, "+", trace), operands)


def mean(trace: Trace, *operands: Value) -> Value:
    return combine("/", trace, total(trace, *operands), number(len(operands)))


def extreme(function: str, trace: Trace, *operands: Value) -> Value:
    def of_two(a: Value, b: Value) -> Value:
        a, b = (b, a) if a.number is not None else (a, b)
        if b.number is None or b.ndim > a.ndim:
            return trace.map(function + "({0}, {1})", a, b)
        return clip(trace, a, b) if function == "max" else clip(trace, a, None, b)

    return functools.reduce(of_two, operands)


def batch_norm(
    trace: Trace, x: Value, *terms: Value, epsilon: float = 1e-5, momentum: float = 0.9, training_mode: int = 0
) -> Value:
    require(not training_mode and x.ndim > 1)
    shape = along(x.shape, 1, x.shape[1])
    if any(each.constant is None for each in terms):
        operands = (trace.reshape(each, shape) for each in terms)
        require(all(each.dtype.itemsize <= max(x.dtype.itemsize, 4) for each in terms))
        return trace.map("({0} - {3}) / sqrt({4} + {5}) * {1} + {2}", x, *operands, number(epsilon))
    real = "float64" if x.dtype.itemsize == 8 else "float32"
    folded = batch_norm_terms([each.constant for each in terms], epsilon)
    return trace.map("{0} * {1} + {2}", x, *(Value.of(each.astype(real).reshape(shape)) for each in folded))


def cast(trace: Trace, x: Value, *, to: int, saturate: int = 1, round_mode: str = "up") -> Value:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(to)
    if dtype == x.dtype:
        return x
    require(dtype in FLOATS)  # kernels round to integers, where ONNX cuts off
    return trace.map("{0}", x, dtype=dtype)


LOWERINGS: dict[str, Callable[..., Any]] = {
    **{name: _activation(name.lower()) for name in _SAME_NAME.split()},
    "Elu": _activation("elu", alpha=1.0),
    "HardSigmoid": _activation("hardsigmoid", alpha=0.2, beta=0.5),
    "LeakyRelu": _activation("leaky_relu", alpha=0.01),
    "Selu": _activation("selu", alpha=1.6732632423543772, gamma=1.0507009873554805),
    **{name: functools.partial(combine, s) for name, s in zip(("Add", "Sub", "Mul", "Div"), "+-*/", strict=True)},
    "Max": functools.partial(extreme, "max"),
    "Min": functools.partial(extreme, "min"),
    "BatchNormalization": batch_norm,
    "Cast": cast,
    "Clip": clip,
    "Gelu": gelu,
    "Mean": mean,
    "Pow": power,
    "PRelu": prelu,
    "Sum": total,
    "Swish": swish,
}
