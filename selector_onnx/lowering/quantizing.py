"""QuantizeLinear and DequantizeLinear."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

import selector_core as ks

from ..axes import along, from_front
from ..host.scaling import quantized_type
from ..layers import Concat, Scale, Value
from ..tracing import BYTES, FLOATS, Trace, require


def quantize(
    trace: Trace,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> Value:
    dtype = quantized_type(zero_point, output_dtype)
    require(dtype in BYTES and not block_size and x.dtype == scale.dtype == np.float32)
    operands, constants = _operands(trace, x, scale, zero_point or Value.of(np.zeros((), dtype)), axis)
    if trace.fuses and constants and constants.axis is None:
        if integers := _as_integers(trace, x, constants):
            return integers
        if isinstance(joined := x.layer, Concat) and all(part.quantized for part in joined.inputs.values()):
            # Each part goes from bytes to bytes, and no floats are stored.
            parts = {
                name: quantize(trace, part, scale, zero_point, output_dtype=output_dtype)
                for name, part in joined.inputs.items()
            }
            return trace.add(replace(joined, inputs=parts), x.shape, dtype)
    return trace.map(ks.QUANTIZE, *operands, dtype=dtype, quantizes=constants)


def dequantize(
    trace: Trace,
    x: Value,
    scale: Value,
    zero_point: Value | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Value:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(output_dtype) if output_dtype else scale.dtype
    require(dtype in FLOATS and scale.dtype in FLOATS and not block_size and x.dtype.kind in "iu")
    operands, constants = _operands(trace, x, scale, zero_point or Value.of(np.zeros((), x.dtype)), axis)
    return trace.map(ks.DEQUANTIZE, *operands, dtype=dtype, dequantizes=constants if x.dtype in BYTES else None)


def _operands(trace: Trace, x: Value, scale: Value, zero_point: Value, axis: int) -> tuple[list[Value], Scale | None]:
    """Those of the formula; and their Scale, if they are constants that a convolution could take."""
    varies = from_front(axis, x.ndim) if scale.size > 1 else None
    terms = [
        trace.reshape(each, along(x.shape, varies, x.shape[varies]) if each.size > 1 and varies is not None else ())
        for each in (scale, zero_point)
    ]
    if (
        scale.constant is None
        or zero_point.constant is None
        or not np.all((scale.constant > 1e-18) & (scale.constant < 1e18))
    ):
        return [x, *terms], None
    return [x, *terms], Scale(scale.constant.ravel(), zero_point.constant.ravel(), varies)


def _as_integers(trace: Trace, value: Value, wanted: Scale) -> Value | None:
    """If layers only picked the value from integers with this very scale, the same layers on those."""
    if found := value.quantized:
        integers, scale = found
        is_same = scale.axis is None and (scale.scale, scale.zero_point) == (wanted.scale, wanted.zero_point)
        return integers if is_same and integers.dtype == wanted.zero_point.dtype else None
    if not (value.layer and value.layer.keeps_values):
        return None
    found_inputs = {name: _as_integers(trace, each, wanted) for name, each in value.layer.inputs.items()}
    if len(inputs := {name: each for name, each in found_inputs.items() if each}) < len(found_inputs):
        return None
    result = trace.add(replace(value.layer, inputs=inputs), value.shape, wanted.zero_point.dtype)
    result.is_image = value.is_image
    return result


LOWERINGS: dict[str, Callable[..., Any]] = {"DequantizeLinear": dequantize, "QuantizeLinear": quantize}
