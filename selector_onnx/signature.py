"""What a model takes and gives, and checking a caller's arrays against that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

import selector_core as ks


@dataclass(frozen=True)
class TensorSpec:
    """A size that may vary has a name, or "?". There is no type for what is not a tensor, and no shape for any rank."""

    dtype: np.dtype[Any] | None
    shape: tuple[int | str, ...] | None

    @classmethod
    def of(cls, declared: onnx.TypeProto) -> TensorSpec:
        tensor = declared.tensor_type
        if not tensor.elem_type:
            return cls(None, None)
        sizes = tuple(size.dim_value if size.dim_value > 0 else size.dim_param or "?" for size in tensor.shape.dim)
        return cls(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type), sizes if tensor.HasField("shape") else None)

    def __str__(self) -> str:
        shape = "of any shape" if self.shape is None else f"[{', '.join(map(str, self.shape))}]"
        return "not a tensor" if self.dtype is None else f"{self.dtype} {shape}"

    def checked(self, name: str, value: Any) -> Any:
        if self.dtype is None:
            return value
        if not isinstance(getattr(value, "dtype", None), np.dtype) or isinstance(value, np.generic | ks.Tensor):
            value = ks.to_numpy(value) if hasattr(value, "dtype") else _converted(ks.to_numpy(value), self.dtype)
        are_strings = self.dtype.kind == "O" and value.dtype.kind == "U"
        if value.dtype not in (self.dtype, self.dtype.newbyteorder()) and not are_strings:
            raise TypeError(f"the input {name!r} has type {value.dtype}; expected {self}")
        if self.shape is not None and (
            len(value.shape) != len(self.shape)
            or any(own != size for own, size in zip(value.shape, self.shape, strict=True) if isinstance(size, int))
        ):
            raise ValueError(f"the input {name!r} has shape {tuple(value.shape)}; expected {self}")
        return value


def _converted(numbers: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    """Python's numbers take the input's type, unless that is an integer one which cannot hold them."""
    if numbers.dtype.kind in "iu" and dtype.kind in "iu":
        return converted if np.array_equal(converted := numbers.astype(dtype), numbers) else numbers
    return numbers.astype(dtype) if np.can_cast(numbers.dtype, dtype, "same_kind") else numbers


def checked_inputs(specs: Mapping[str, TensorSpec], inputs: Any) -> dict[str, Any]:
    if not isinstance(inputs, Mapping):
        raise TypeError(f"inputs is a {type(inputs).__name__}; expected a dict with {list(specs)}")
    if inputs.keys() != specs.keys():
        raise ValueError(f"the inputs are named {list(inputs)}; the model expects {list(specs)}")
    return {name: spec.checked(name, inputs[name]) for name, spec in specs.items()}
