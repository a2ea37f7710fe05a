"""A graph for inputs of known shapes: values, and the layers that make them, with no memory assigned yet."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

import selector_core as ks

from .axes import Axes, Shape
from .graph import Node

type Tensors = Mapping[str, ks.TensorDesc]

_serials = itertools.count()


@dataclass(eq=False)
class Value:
    """A tensor that a layer makes, a constant, or else the input of this name."""

    shape: Shape
    dtype: np.dtype[Any]
    layer: Layer | None = None
    constant: Any = None
    name: str = ""
    is_image: bool = False  # whether it comes from a convolution, with its features still on axis 1
    serial: int = field(default_factory=_serials.__next__)  # layers run in this order

    @classmethod
    def of(cls, array: Any, name: str = "") -> Value:
        """Without a name, a constant. What is no tensor has the type object."""
        shape, dtype = tuple(getattr(array, "shape", ())), getattr(array, "dtype", np.dtype(object))
        return cls(shape, dtype.newbyteorder("="), constant=None if name else array, name=name)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def unshaped(self) -> Value:
        """What it is a reshape of, or else itself."""
        return self.layer.inputs["input"] if isinstance(self.layer, View) and self.layer.is_reshape else self

    @property
    def untransposed(self) -> tuple[Value, tuple[int, ...]]:
        """What it is a transpose of, and the order of that one's axes; or else itself."""
        if isinstance(self.layer, View) and self.layer.order:
            return self.layer.inputs["input"], self.layer.order
        return self, tuple(range(self.ndim))

    @property
    def quantized(self) -> tuple[Value, Scale] | None:
        """The 8-bit integers that it was dequantised from, and their scale."""
        if isinstance(self.layer, Map) and self.layer.dequantizes:
            return self.layer.terms[0].operands[0], self.layer.dequantizes
        return None

    @property
    def number(self) -> float | None:
        """If it is one constant that a formula can spell."""
        number = float(self.constant.item()) if self.constant is not None and self.size == 1 else math.nan
        return None if math.isnan(number) else number


@dataclass(eq=False)
class Layer:
    inputs: dict[str, Value]
    nodes: list[Node] = field(default_factory=list, kw_only=True)  # that it stands for
    keeps_values: bool = field(default=False, kw_only=True)  # whether it only picks elements, so works on bytes too

    def problem(self, tensors: Tensors, output: ks.TensorDesc) -> ks.Params:
        """Its tensors are named like the inputs."""
        raise NotImplementedError


@dataclass(eq=False)
class View(Layer):
    """`apply` makes the view of a NumPy array, or raises ValueError if that needs a copy, as a reshape may."""

    apply: Callable[[np.ndarray], np.ndarray]
    is_reshape: bool = False
    order: tuple[int, ...] = ()  # of the input's axes, if it just transposes


@dataclass(eq=False)
class Concat(Layer):
    axis: int


@dataclass(eq=False)
class MatMul(Layer):
    def problem(self, tensors: Tensors, output: ks.TensorDesc) -> ks.Params:
        return ks.MatMulParams(tensors["a"], tensors["b"], output)


@dataclass(eq=False)
class Unary(Layer):
    """Pooling, padding, resizing or normalising. `params` has any layouts."""

    params: ks.UnaryParams
    axes: Axes

    def problem(self, tensors: Tensors, output: ks.TensorDesc) -> ks.Params:
        return self.params.with_tensors(input=self.axes.of(tensors["input"]), output=self.axes.of(output))


class Scale(NamedTuple):
    """real = scale x (integer - zero_point), with constants."""

    scale: np.ndarray
    zero_point: np.ndarray
    axis: int | None  # along which they vary


@dataclass(frozen=True, eq=False)
class Term:
    """`template` is a formula in the operands {0}, {1} and so on, which all have the result's number of axes."""

    result: Value
    template: str
    operands: tuple[Value, ...]


@dataclass(eq=False)
class Map(Layer):
    """Element-wise work. Fusion gives it more terms than one."""

    terms: list[Term]
    activation: ks.Activation | None = None  # if it is just that, of its first operand
    dequantizes: Scale | None = None
    quantizes: Scale | None = None

    def __post_init__(self) -> None:
        self.inputs = dict(zip(ks.INPUT_NAMES, sources(self.terms), strict=False))

    def formula(self) -> ks.Formula:
        names, statements = {value: name for name, value in self.inputs.items()}, []
        for index, term in enumerate(self.terms):
            names[term.result] = f"v{index}"
            operands = (names.get(each) or f"({each.number})" for each in term.operands)
            statements.append(f"v{index} = {term.template.format(*operands)}")
        return ks.Formula.parse("; ".join([*statements, names[self.terms[-1].result]]))

    def problem(self, tensors: Tensors, output: ks.TensorDesc) -> ks.Params:
        return ks.ElementwiseParams(tuple(tensors.values()), output, self.formula())


def sources(terms: Sequence[Term]) -> list[Value]:
    """The tensors that the terms read from outside."""
    made = {term.result for term in terms}
    return list(dict.fromkeys(v for term in terms for v in term.operands if v not in made and v.number is None))


@dataclass(eq=False)
class Convolution(Layer):
    """Also a product with a matrix of weights, for which `axes` finds the features last."""

    geometry: dict[str, Any]
    axes: Axes
    scales: dict[str, Any] | None = None  # of integers: the arguments of a Quantization
    activations: tuple[ks.Activation, ...] = ()
    rectifies_input: bool = False
    input_axes: Axes | None = None  # if they differ from the output's

    @property
    def feature_axis(self) -> int:
        return self.axes.sources[1] or 0

    def problem(self, tensors: Tensors, output: ks.TensorDesc) -> ks.Params:
        x = (self.input_axes or self.axes).of(tensors["input"])
        bare = ks.ConvParams.create(x, tensors["weights"], **self.geometry)
        residual = self.axes.of(tensors["residual"]) if "residual" in tensors else None
        quantized = None if self.scales is None else ks.Quantization(**self.scales).outline.quantized
        if quantized and "input_zero_point" in self.inputs:
            quantized = replace(quantized, zero_points=True)
        factors, addends = (self._per_channel(tensors.get(name)) for name in ("input_factors", "input_addends"))
        return bare.started(ks.Prologue(factors, addends, self.rectifies_input)).finished(
            ks.Epilogue(tensors.get("bias"), residual, self.activations, quantized), self.axes.of(output)
        )

    def _per_channel(self, tensor: ks.TensorDesc | None) -> ks.TensorDesc | None:
        return tensor and Axes(self.axes.sources[:2]).of(tensor)

    def quantization_arrays(self, features: int) -> dict[str, np.ndarray]:
        return {} if self.scales is None else ks.Quantization(**self.scales).tensors(features)


def is_pointwise(w: Value, geometry: Mapping[str, Any]) -> bool:
    is_bare = not any(np.any(geometry.get(name, 0)) for name in ("padding", "output_padding"))
    return is_bare and set(w.shape[2:]) == set(geometry.get("stride", [1])) == {1}


type Users = dict[Value, set[Value | None]]


def needed_values(outputs: Iterable[Value]) -> list[Value]:
    """The outputs and all that they are made from, in order."""
    found, waiting = set(), list(outputs)
    while waiting:
        if (value := waiting.pop()) not in found:
            found.add(value)
            waiting += value.layer.inputs.values() if value.layer else ()
    return sorted(found, key=lambda value: value.serial if value.layer else -1)


def find_users(outputs: Iterable[Value]) -> Users:
    """The values that are made straight from each. None stands for whoever wants the outputs."""
    users = defaultdict[Value, set[Value | None]](set, {value: {None} for value in outputs})
    for value in needed_values(list(users)):
        for source in value.layer.inputs.values() if value.layer else ():
            users[source].add(value)
    return users
