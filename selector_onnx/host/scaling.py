"""Scaling by channels. Before opset 14 the reference's batch norm always trains, and its quantising overflows int32."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx

from ..axes import along, from_front


def batch_norm(x: np.ndarray, *terms: np.ndarray, epsilon: float = 1e-5, momentum: float = 0.9) -> np.ndarray:
    real = np.result_type(x, *terms, np.float32)
    scale, bias, mean, variance = (each.astype(real).reshape(-1, *[1] * (x.ndim - 2)) for each in terms)
    return ((x - mean) / np.sqrt(variance + epsilon) * scale + bias).astype(x.dtype)


def quantized_type(zero_point: Any, output_dtype: int) -> np.dtype[Any]:
    declared = output_dtype or onnx.TensorProto.UINT8
    return onnx.helper.tensor_dtype_to_np_dtype(declared) if zero_point is None else zero_point.dtype


def quantize(
    x: np.ndarray,
    scale: np.ndarray,
    zero_point: np.ndarray | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    saturate: int = 1,
) -> np.ndarray:
    shape = along(x.shape, from_front(axis, x.ndim), scale.size) if scale.size > 1 else ()
    steps = x / scale.reshape(shape)
    dtype = quantized_type(zero_point, output_dtype)
    steps = (np.rint(steps) if "int" in dtype.name else steps).astype(np.float32)
    if zero_point is not None and zero_point.any():
        steps = steps + zero_point.reshape(shape).astype(np.float32)
    return np.asarray(onnx.numpy_helper.saturate_cast(steps, dtype))


FUNCTIONS: dict[str, Callable[..., Any]] = {"BatchNormalization": batch_norm, "QuantizeLinear": quantize}
