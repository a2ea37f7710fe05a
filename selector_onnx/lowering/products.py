"""Convolutions and matrix products, of floats and of integers."""

import contextlib
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import selector_core as ks

from ..axes import Axes
from ..layers import Convolution, MatMul, Value, is_pointwise
from ..padding import transposed_padding, window_padding
from ..tracing import BYTES, FLOATS, Trace, Unsupported, number, require
from .arithmetic import combine, total
from .borders import pad_before
from .sparing import separate_parts, without_idle_taps

_INT32 = np.dtype(np.int32)
_TRANSPOSED_PADDING = "pads", "auto_pad", "output_padding", "output_shape"


def _convolution(
    trace: Trace,
    inputs: dict[str, Value | None],
    geometry: dict[str, Any],
    axes: Axes | None = None,
    scales: dict[str, Any] | None = None,
    dtype: np.dtype[Any] | None = None,
) -> Value:
    """`scales` and the result's type are for integers. Floats that stand for integers are replaced by those."""
    given = {name: value for name, value in inputs.items() if value}
    x, w = given["input"], given["weights"]
    require(3 <= w.ndim <= 5 and x.size and w.size and x.dtype in (FLOATS if scales is None else BYTES))
    dtype, axes = dtype or x.dtype, axes or Axes(tuple(range(x.ndim)))
    x_form, w_form = (ks.TensorDesc.dense(ks.DType.U8, shape) for shape in (axes.pick(x.shape, 1), w.shape))
    params = ks.ConvParams.create(x_form, w_form, **geometry)
    if "bias" in given and given["bias"].shape != (params.output.features,):
        raise ValueError(f"the bias has shape {given['bias'].shape}; expected {(params.output.features,)}")
    fits_int32 = not params.limited_parameters
    require(scales is None or fits_int32)
    if scales is None and trace.fuses and fits_int32 and (integers := _integer_operands(x, w, params)):
        given["input"], given["weights"], scales = integers
    layer = Convolution(given, geometry, axes, scales)
    layer.quantization_arrays(params.output.features)  # checks them
    result = trace.add(layer, axes.put_back(params.output.shape), dtype)
    result.is_image = layer.feature_axis == 1 and result.ndim > 2
    return result


def _integer_operands(x: Value, w: Value, params: ks.ConvParams) -> tuple[Value, Value, dict[str, Any]] | None:
    # A matrix of weights has been given axes of size 1.
    matrix = w.unshaped if params.taps == 1 else w
    is_matrix = matrix.ndim == 2 and matrix.shape == w.shape[:2]
    if not ((pixels := x.quantized) and (weights := (matrix if is_matrix else w).quantized)):
        return None
    (x, x_scale), (integers, w_scale) = pixels, weights
    is_per_feature = w_scale.axis == int(params.transposed) and w_scale.scale.size == params.output.features
    if x_scale.axis is not None or integers.constant is None or not (w_scale.axis is None or is_per_feature):
        return None
    scales = {"input_scale": x_scale.scale, "input_zero_point": x_scale.zero_point}
    scales |= {"weight_scale": w_scale.scale, "weight_zero_point": w_scale.zero_point}
    return x, Value.of(integers.constant.reshape(w.shape)), scales


def _geometry(
    x: Value,
    w: Value,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    **unknown: Any,
) -> dict[str, Any]:
    require(not unknown)
    strides, dilations = (each or [1] * (w.ndim - 2) for each in (strides, dilations))
    padding = window_padding(x.shape[2:], w.shape[2:], strides, dilations, pads, auto_pad)
    return {"groups": group, "stride": strides, "dilation": dilations, "padding": padding}


def conv(trace: Trace, x: Value, w: Value, bias: Value | None = None, **attributes: Any) -> Value:
    geometry = _geometry(x, w, **attributes)
    if found := pad_before(trace, x):
        source, pad = found
        if pad.mode == "zeros" or not np.any(geometry["padding"]):
            x = source
            geometry |= {"padding": np.add(geometry["padding"], pad.padding).tolist(), "padding_mode": pad.mode}
    if trace.fuses and w.constant is not None and "padding_mode" not in geometry:
        w = without_idle_taps(x, w, geometry)
        if is_pointwise(w, geometry) and geometry["groups"] == 1 and (parts := separate_parts(trace, x, w)):
            inputs = [{"input": part, "weights": its, "bias": None} for part, its in parts]
            inputs[-1]["bias"] = bias
            return total(trace, *(_convolution(trace, each, geometry) for each in inputs))
    return _convolution(trace, {"input": x, "weights": w, "bias": bias}, geometry)


def conv_transpose(trace: Trace, x: Value, w: Value, bias: Value | None = None, **attributes: Any) -> Value:
    of_padding = {name: attributes.pop(name) for name in _TRANSPOSED_PADDING if name in attributes}
    geometry = _geometry(x, w, **attributes)
    stride, dilation = geometry["stride"], geometry["dilation"]
    padding, extra = transposed_padding(x.shape[2:], w.shape[2:], stride, dilation, **of_padding)
    require(np.all(extra < np.maximum(stride, dilation)) and padding.min() >= 0)
    geometry |= {"padding": padding.tolist(), "output_padding": extra.tolist(), "transposed": True}
    return _convolution(trace, {"input": x, "weights": w, "bias": bias}, geometry)


def _times_weights(trace: Trace, x: Value, w: Value, is_transposed: bool, **integers: Any) -> Value:
    """[..., depth] times [depth, features], or times [features, depth] transposed."""
    require(w.ndim == 2 and x.ndim > 0)
    axes, inputs = require(Axes.with_features(x.ndim, x.ndim - 1)), integers.pop("inputs", {})
    w = trace.reshape(w, (*w.shape, *[1] * (len(axes.sources) - 2)))
    geometry = {"transposed": not is_transposed}  # as a plain convolution's weights are [features, depth]
    return _convolution(trace, {"input": x, "weights": w, **inputs}, geometry, axes, **integers)


def matmul(trace: Trace, a: Value, b: Value) -> Value:
    if b.ndim == 2 and (b.constant is not None or b.quantized):
        with contextlib.suppress(Unsupported):
            return _times_weights(trace, a, b, is_transposed=False)
    require(a.dtype in FLOATS and a.size and b.size)
    rows, columns = a.shape[-2:-1], b.shape[-1:] if b.ndim > 1 else ()
    a, b = (a if rows else trace.reshape(a, (1, -1))), (b if columns else trace.reshape(b, (-1, 1)))
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])

    def as_batch(x: Value) -> Value:
        if math.prod(x.shape[:-2]) not in (1, math.prod(batch)):
            x = trace.broadcast(x, batch + x.shape[-2:])
        return trace.reshape(x, (math.prod(x.shape[:-2]), *x.shape[-2:]))

    a, b = as_batch(a), as_batch(b)
    shape = ks.MatMulParams.usual_output(*(ks.TensorDesc.dense(ks.DType.F32, x.shape) for x in (a, b))).shape
    return trace.reshape(trace.add(MatMul({"a": a, "b": b}), shape, a.dtype), (*batch, *rows, *columns))


def gemm(
    trace: Trace,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Value:
    a = trace.view(a, lambda array: array.mT) if transA and a.ndim > 1 else a
    product = _times_weights(trace, a, b, bool(transB))
    product = product if alpha == 1 else combine("*", trace, product, number(alpha))
    if c is None or beta == 0:
        return product
    return combine("+", trace, product, c) if beta == 1 else trace.map("{0} + {1} * {2}", product, c, number(beta))


def _zero_points(trace: Trace, x_point: Value | None, w_point: Value | None) -> dict[str, Any]:
    """The arguments for exact sums. The input's zero point is often computed with it, and so stays a tensor."""
    require((not x_point or x_point.size == 1) and (not w_point or w_point.ndim < 2))
    scales, inputs = {"weight_zero_point": trace.known(w_point) if w_point else 0}, {}
    if x_point and x_point.constant is None:
        inputs["input_zero_point"] = trace.map("{0}", x_point, dtype=_INT32)
    elif x_point:
        scales["input_zero_point"] = x_point.constant
    return {"scales": scales, "inputs": inputs, "dtype": _INT32}


def conv_integer(
    trace: Trace, x: Value, w: Value, x_point: Value | None = None, w_point: Value | None = None, **attributes: Any
) -> Value:
    integers = _zero_points(trace, x_point, w_point)
    inputs = {"input": x, "weights": w, **integers.pop("inputs")}
    return _convolution(trace, inputs, _geometry(x, w, **attributes), **integers)


def matmul_integer(
    trace: Trace, a: Value, b: Value, a_point: Value | None = None, b_point: Value | None = None
) -> Value:
    return _times_weights(trace, a, b, is_transposed=False, **_zero_points(trace, a_point, b_point))


def _linear_scales(trace: Trace, *terms: Value) -> dict[str, Any]:
    """From the scale and zero point of the input, the weights and the output."""
    require(all(each.size == 1 for each in (*terms[:2], *terms[4:])) and all(each.ndim < 2 for each in terms[2:4]))
    require(all(each.dtype in FLOATS + BYTES for each in terms))
    names = [f"{owner}_{term}" for owner in ("input", "weight", "output") for term in ("scale", "zero_point")]
    return {"scales": dict(zip(names, map(trace.known, terms), strict=True)), "dtype": terms[-1].dtype}


def qlinear_conv(trace: Trace, x: Value, *others: Value, **attributes: Any) -> Value:
    x_scale, x_point, w, *terms = others[:7]
    inputs = {"input": x, "weights": w, "bias": others[7] if len(others) > 7 else None}
    return _convolution(trace, inputs, _geometry(x, w, **attributes), **_linear_scales(trace, x_scale, x_point, *terms))


def qlinear_matmul(trace: Trace, a: Value, a_scale: Value, a_point: Value, b: Value, *terms: Value) -> Value:
    return _times_weights(trace, a, b, is_transposed=False, **_linear_scales(trace, a_scale, a_point, *terms))


LOWERINGS: dict[str, Callable[..., Any]] = {
    "Conv": conv,
    "ConvInteger": conv_integer,
    "ConvTranspose": conv_transpose,
    "Gemm": gemm,
    "MatMul": matmul,
    "MatMulInteger": matmul_integer,
    "QLinearConv": qlinear_conv,
    "QLinearMatMul": qlinear_matmul,
}
