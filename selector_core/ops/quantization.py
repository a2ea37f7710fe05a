"""Quantization: the scales and zero points of an integer convolution."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..epilogue import Quantized
from ..tensors import DType
from .operands import to_numpy

_OWNERS = ("input", "weight", "output", "residual", "sum")  # of zero points
_PER_FEATURE = ("weight_scale", "weight_zero_point", "output_scale")


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantization:
    """real = scale x (q - zero_point), as in ONNX's QuantizeLinear.

    The weight scale, weight zero point and output scale may have a value for each output feature.
    An int32 bias is in units of input_scale x weight_scale. An integer residual needs `residual_scale`.
    With a `sum_scale`, the sum and bias are quantised to the input's type before the residual is added.
    """

    input_scale: Any = 1.0
    weight_scale: Any = 1.0
    output_scale: Any = 1.0
    residual_scale: Any = None
    sum_scale: Any = None
    input_zero_point: Any = 0
    weight_zero_point: Any = 0
    output_zero_point: Any = 0
    residual_zero_point: Any = 0
    sum_zero_point: Any = 0
    rounding: str = "half_even"

    def __post_init__(self) -> None:
        object.__setattr__(self, "rounding", Quantized(str(self.rounding).strip().lower()).rounding)
        for name, value in vars(self).items():
            if name != "rounding" and (value is not None or name not in ("residual_scale", "sum_scale")):
                object.__setattr__(self, name, _checked(name, value))

    def tensors(self, features: int) -> dict[str, np.ndarray]:
        """The data that the epilogue reads. Multipliers are made here, so that no kernel divides."""
        for name in _PER_FEATURE:
            if (shape := getattr(self, name).shape) not in ((), (features,)):
                raise ValueError(f"{name} has shape {shape}; expected a number, or {features}, one for each feature")
        with np.errstate(over="ignore", under="ignore"):
            multipliers, factors = self.input_scale * self.weight_scale, np.float32(1) / self.output_scale
            sum_scale = np.asarray(1 if self.sum_scale is None else self.sum_scale, np.float32)
            sum_factor = np.asarray(1 / sum_scale)
        if not (
            np.all(multipliers > 0) and all(np.isfinite(each).all() for each in (multipliers, factors, sum_factor))
        ):
            raise ValueError("input_scale x weight_scale or a scale's reciprocal is outside the range of float32")
        return {
            "multipliers": np.full(features, multipliers),
            "output_factors": np.asarray(factors),
            "residual_scale": np.asarray(1 if self.residual_scale is None else self.residual_scale, np.float32),
            "sum_scale": sum_scale,
            "sum_factor": sum_factor,
            "weight_zero_points": np.full(features, self.weight_zero_point),
            **{f"{owner}_zero_point": getattr(self, f"{owner}_zero_point") for owner in _OWNERS if owner != "weight"},
        }

    @functools.cached_property
    def outline(self) -> Outline:
        points = {owner: getattr(self, f"{owner}_zero_point") for owner in _OWNERS}
        scales = self.input_scale, self.weight_scale, self.output_scale, self.residual_scale
        has_points = any(point.any() for point in points.values())
        return Outline(
            Quantized(self.rounding, self.output_scale.ndim > 0, has_points, self.sum_scale is not None),
            has_residual_scale=self.residual_scale is not None,
            keeps_sums=all(np.all(s == 1) for s in scales if s is not None) and not points["output"],
            zero_points=tuple((owner, int(point.min()), int(point.max())) for owner, point in points.items()),
        )


@dataclass(frozen=True)
class Outline:
    """As much of a Quantization as decides the problem, and whether it suits the arrays' types."""

    quantized: Quantized
    has_residual_scale: bool
    keeps_sums: bool  # whether the output is the integer sum itself
    zero_points: tuple[tuple[str, int, int], ...]  # whose, the lowest and the highest

    def check(self, **types: DType) -> None:
        if types["output"] is DType.I32 and not self.keeps_sums:
            raise ValueError(
                "out_dtype is int32, which holds the exact sums; expected scales of 1 and output_zero_point 0"
            )
        has_integer_residual = "residual" in types and not types["residual"].is_float
        if has_integer_residual and not self.has_residual_scale and types["output"] is not DType.I32:
            raise ValueError(f"residual is {types['residual'].numpy}; expected a residual_scale in quantization")
        types["sum"] = types["input"]
        for owner, lowest, highest in self.zero_points:
            if owner in types and not types[owner].is_float:
                check_integers(np.array([lowest, highest]), f"{owner}_zero_point", types[owner])


def check_integers(values: np.ndarray, name: str, dtype: DType) -> None:
    limits = np.iinfo(dtype.numpy)
    if (wrong := values[values != np.rint(values).clip(limits.min, limits.max)]).size:
        raise ValueError(f"{name} is {wrong[0]:.10g}; expected a value of {limits.dtype}")


def check_scale(values: np.ndarray, name: str, given: Any) -> None:
    if not np.all((values > 0) & np.isfinite(values)):
        raise ValueError(f"{name} is {given}; expected positive, finite numbers")


def _checked(name: str, value: Any) -> np.ndarray:
    array = to_numpy(value, name)
    array = array.reshape(() if array.size == 1 else -1 if array.size in array.shape else array.shape)
    if array.ndim and name not in _PER_FEATURE:
        raise ValueError(f"{name} has shape {array.shape}; expected one number")
    if name.endswith("zero_point"):
        if not np.all((array == np.round(array)) & (np.abs(array.astype(float)) <= 255)):
            raise ValueError(f"{name} is {value}; expected whole numbers in the range of int8 or uint8")
        return array.astype(np.int32)
    with np.errstate(over="ignore"):
        scale = array.astype(np.float32)
    check_scale(scale, name, value)
    return scale
