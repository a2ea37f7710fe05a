"""Element-wise formulas, quantising, concatenation and matrix products, as functions of arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from ..geometry import real_number
from ..params import check_output_type
from ..problems.elementwise import ConcatParams, ElementwiseParams, widest_float
from ..problems.formula import INPUT_NAMES, Formula
from ..problems.matmul import MatMulParams
from ..tensors import DType, Shape, TensorDesc
from .arrangement import Arrangement, Form, tensor_form
from .calling import CallOptions, any_axis, call, one_axis
from .operands import as_array, to_numpy
from .quantization import check_integers, check_scale
from .tensor import Tensor

QUANTIZE, DEQUANTIZE = "round({0} / {1}) + {2}", "({0} - {2}) * {1}"  # of a value, a scale and a zero point


def elementwise(formula: str, *arrays: Any, out_dtype: Any = None, **options: Unpack[CallOptions]) -> Any:
    """A formula such as "relu(a * b + c)" in one pass, where a, b, c and so on are the arrays, which broadcast.

    It may use numbers, + - * / **, any activation, `min`, `max` and `prelu`, and assignments before the result. The
    arithmetic is float32, or float64 if an array is. The result has the widest float type among the arrays.
    """
    if not isinstance(formula, str):
        raise TypeError(f"formula is a {type(formula).__name__}; expected text, and then the arrays")
    parsed = Formula.parse(formula)
    if len(arrays) != len(parsed.inputs):
        raise ValueError(f"the formula uses {parsed.inputs}, but there are {len(arrays)} arrays")
    given = dict(zip(INPUT_NAMES, arrays, strict=False))
    numbers = {name: real_number(each, name) for name, each in given.items() if type(each) in (int, float)}
    operands = {name: each for name, each in given.items() if name not in numbers}
    # As in NumPy, Python's numbers do not widen the result. They come last, as the first input sets its array type.
    widest = widest_float(DType.of(as_array(each, name)[1].dtype, name) for name, each in operands.items())
    operands |= {name: np.asarray(n, np.float64 if widest is DType.F64 else np.float32) for name, n in numbers.items()}
    dtype = None if out_dtype is None else DType.of(out_dtype, "out_dtype")
    return call(_Elementwise(parsed, widest, dtype), operands, options)


def quantize(
    x: Any, scale: Any, zero_point: Any = 0, *, axis: int = 1, dtype: Any = None, **options: Unpack[CallOptions]
) -> Any:
    """`saturate(round(x / scale) + zero_point)`. The scale and the zero point are numbers, or vectors along `axis`."""
    integers = _result_type(dtype, (DType.U8, DType.I8), options)
    return _rescale(QUANTIZE, x, scale, zero_point, axis, integers, options)


def dequantize(
    x: Any, scale: Any, zero_point: Any = 0, *, axis: int = 1, dtype: Any = None, **options: Unpack[CallOptions]
) -> Any:
    """`(x - zero_point) * scale`: the inverse of `quantize`."""
    floats = _result_type(dtype, (DType.F32, DType.F16, DType.F64), options)
    return _rescale(DEQUANTIZE, x, scale, zero_point, axis, floats, options)


def concat(arrays: Sequence[Any], axis: int = 0, **options: Unpack[CallOptions]) -> Any:
    """Arrays of one type, joined along an axis, in the memory order of the largest."""
    if not len(arrays):
        raise ValueError("arrays is empty; expected something to join")
    return call(_Concat(any_axis(axis)), {f"x{index}": array for index, array in enumerate(arrays)}, options)


def matmul(a: Any, b: Any, **options: Unpack[CallOptions]) -> Any:
    """The product of two float matrices. Either or both may have a batch axis in front."""
    return call(_MatMul(), {"a": a, "b": b}, options)


def _result_type(dtype: Any, allowed: tuple[DType, ...], options: CallOptions) -> DType:
    """By default that of `out`, or else the first that is allowed."""
    given = None if dtype is None else DType.of(dtype, "dtype", allowed)
    if (out := options.get("out")) is None:
        return given or allowed[0]
    return DType.of(as_array(out, "out")[1].dtype, "out", (given,) if given else allowed)


def _rescale(formula: str, x: Any, scale: Any, zero_point: Any, axis: int, dtype: DType, options: CallOptions) -> Any:
    shape = x.shape if isinstance(x, Tensor) else as_array(x, "input")[1].shape
    types = dtype, DType.of(as_array(x, "input")[1].dtype, "x")
    real: Any = np.float64 if DType.F64 in types else np.float32
    scales, points = (
        to_numpy(value, name).astype(real) for name, value in (("scale", scale), ("zero_point", zero_point))
    )
    check_scale(scales, "scale", scale)
    if integers := next((each for each in types if not each.is_float), None):
        check_integers(points, "zero_point", integers)

    def along_axis(values: np.ndarray, name: str) -> np.ndarray:
        if values.size == 1:
            return values.reshape(())
        index = one_axis(any_axis(axis), len(shape))
        if values.shape != (shape[index],):
            raise ValueError(f"{name} has shape {values.shape}; expected a number, or {shape[index]} along axis {axis}")
        return values.reshape(-1, *[1] * (len(shape) - 1 - index))

    operands = x, along_axis(scales, "scale"), along_axis(points, "zero_point")
    return elementwise(formula.format(*"abc"), *operands, out_dtype=dtype, **options)


def _last_axes(form: Form, rank: int) -> Arrangement:
    """Of a tensor with at least as many."""
    if form.desc and form.desc.rank != rank:
        raise ValueError(f"a Tensor has shape {form.desc.shape}; expected {rank} axes, like the other arrays")
    return Arrangement(tuple(range(rank - len(form.logical_shape), rank)), rank)


def _operands(forms: Mapping[str, Form], rank: int) -> tuple[TensorDesc, ...]:
    return tuple(_last_axes(form, rank).describe(form, name) for name, form in forms.items() if name != "output")


def _output(forms: Mapping[str, Form], usual: TensorDesc, rank: int) -> tuple[TensorDesc, dict[str, Form]]:
    """The output's descriptor and, unless the caller gave one, its form, which has the last `rank` axes."""
    axes = Arrangement(tuple(range(usual.rank - rank, usual.rank)), usual.rank)
    if "output" in forms:
        return axes.describe_like(forms["output"], "out", usual.shape), {}
    is_tensor = next(iter(forms.values())).desc or usual.layout.feature_alignment > 1
    return usual, {"output": tensor_form(usual) if is_tensor else axes.form(usual)}


def _shapes(forms: Mapping[str, Form]) -> list[Shape]:
    return [form.logical_shape for name, form in forms.items() if name != "output"]


@dataclass(frozen=True)
class _Elementwise:
    formula: Formula
    widest: DType
    out_dtype: DType | None

    def describe(self, forms: Mapping[str, Form]) -> tuple[ElementwiseParams, dict[str, Form]]:
        rank = max(map(len, _shapes(forms)))
        operands = _operands(dict(sorted(forms.items())), max(rank, 1))
        output, results = _output(
            forms, ElementwiseParams.usual_output(operands).packed(self.out_dtype or self.widest), rank
        )
        check_output_type(output, self.out_dtype)
        return ElementwiseParams(operands, output, self.formula), results


@dataclass(frozen=True)
class _Concat:
    axis: int

    def describe(self, forms: Mapping[str, Form]) -> tuple[ConcatParams, dict[str, Form]]:
        rank, *others = {*map(len, _shapes(forms))}
        if others or not rank:
            raise ValueError(f"the arrays have shapes {_shapes(forms)}; expected the same number of axes, 1 or more")
        operands, axis = _operands(forms, rank), one_axis(self.axis, rank)
        output, results = _output(forms, ConcatParams.usual_output(operands, axis), rank)
        return ConcatParams(operands, output, axis), results


@dataclass(frozen=True)
class _MatMul:
    def describe(self, forms: Mapping[str, Form]) -> tuple[MatMulParams, dict[str, Form]]:
        if not (ranks := {*map(len, _shapes(forms))}) <= {2, 3}:
            raise ValueError(f"a and b have shapes {_shapes(forms)}; expected 2 axes, or 3 with the batch first")
        a, b = _operands(forms, 3)
        output, results = _output(forms, MatMulParams.usual_output(a, b), max(ranks))
        return MatMulParams(a, b, output), results
