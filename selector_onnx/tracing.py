"""What the lowerings build layers with."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

import selector_core as ks

from .axes import Axes
from .graph import Node, frozen
from .layers import Layer, Map, Term, Unary, Value, View

FLOATS = tuple(map(np.dtype, ("float16", "float32", "float64")))
BYTES = tuple(map(np.dtype, ("int8", "uint8")))
KERNEL_TYPES = (*FLOATS, *BYTES, np.dtype("int32"))


class Unsupported(Exception):
    """No kernel takes this form of a node, so it runs on the host."""


def require[T](condition: T | None) -> T:
    if not condition:
        raise Unsupported
    return condition


class Trace:
    def __init__(self, given: Mapping[str, Any], fuses: bool) -> None:
        self._given, self.fuses = given, fuses
        self.node: Node  # the one being lowered
        self.assumed: dict[str, np.ndarray] = {}  # the inputs whose contents the layers depend on

    def known(self, value: Value) -> np.ndarray:
        """The contents of a constant, or of an input, which the plan then holds for."""
        if value.constant is None:
            require(value.name)
            return self.assumed.setdefault(value.name, frozen(ks.to_numpy(self._given[value.name]).copy()))
        return value.constant

    def add(self, layer: Layer, shape: Sequence[int], dtype: np.dtype[Any], result: Value | None = None) -> Value:
        result = result or Value(tuple(shape), dtype)
        require(all(each.size and each.dtype in KERNEL_TYPES for each in (result, *layer.inputs.values())))
        result.layer, layer.nodes = layer, layer.nodes or [self.node]
        result.is_image = any(each.is_image and each.ndim == result.ndim for each in layer.inputs.values())
        return result

    def view(self, x: Value, apply: Callable[[np.ndarray], np.ndarray], keeps_axes: bool = False, **kind: Any) -> Value:
        if x.constant is not None:
            return Value.of(np.asarray(apply(x.constant)))
        result = self.add(View({"input": x}, apply, keeps_values=True, **kind), apply(stand_in(x)).shape, x.dtype)
        result.is_image &= keeps_axes
        return result

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        if x.constant is not None:
            return Value.of(x.constant.reshape(shape))
        shape = stand_in(x).reshape(shape).shape
        same = next((each for each in (x, x.unshaped) if each.shape == shape), None)
        return same or self.view(x.unshaped, lambda array: array.reshape(shape, copy=False), is_reshape=True)

    def broadcast(self, x: Value, shape: Sequence[int]) -> Value:
        return self.view(x, lambda array: np.broadcast_to(array, shape), keeps_axes=True)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if tuple(order) == tuple(range(x.ndim)):
            return x
        source, first = x.untransposed
        order = tuple(first[axis] for axis in order)
        is_same = order == tuple(range(x.ndim))
        return source if is_same else self.view(source, lambda array: array.transpose(order), order=order)

    def map(self, template: str, *operands: Value, dtype: np.dtype[Any] | None = None, **kind: Any) -> Value:
        """Without a type, for floats alone. Those go ahead of a transpose, or of an image's reshape, to be fused."""
        require(dtype or all(each.dtype in FLOATS or each.number is not None for each in operands))
        shape = np.broadcast_shapes(*(each.shape for each in operands))
        ranked = tuple(self.reshape(each, (1,) * (len(shape) - each.ndim) + each.shape) for each in operands)
        order = tuple(range(len(shape)))
        if self.fuses and not dtype:
            made = [each.untransposed for each in ranked if each.shape == shape and each.untransposed[0].layer]
            order = max(made, key=lambda each: each[0].serial)[1] if made else order
        back = np.argsort(order).tolist()
        ranked = tuple(self.transpose(each, back) for each in ranked)
        shape = tuple(shape[axis] for axis in back)
        if self.fuses and not dtype and (images := _reshaped_images(ranked, shape)):
            unshaped = (images.get(each) or self.reshape(each, ()) for each in ranked)
            return self.transpose(self.reshape(self.map(template, *unshaped, **kind), shape), order)
        result = Value(shape, dtype or operands[0].dtype)
        layer = Map({}, [Term(result, template, ranked)], **kind)
        require(layer.inputs and (dtype or result.dtype in FLOATS) and len(shape) <= 6)
        return self.transpose(self.add(layer, result.shape, result.dtype, result), order)

    def activation(self, x: Value, name: str, *parameters: float) -> Value:
        activation = ks.Activation.of(name, *parameters)
        return self.map(f"{name}({', '.join(['{0}', *map(repr, activation.parameters)])})", x, activation=activation)

    def unary(self, x: Value, axes: Axes, create: Callable[[ks.TensorDesc], ks.UnaryParams], **kind: Any) -> Value:
        require(x.size and x.dtype in (FLOATS + BYTES if kind.get("keeps_values") else FLOATS))
        params = create(ks.TensorDesc.dense(ks.DType.of(x.dtype), axes.pick(x.shape, 1)))
        return self.add(Unary({"input": x}, params, axes, **kind), axes.put_back(params.output.shape), x.dtype)


def _reshaped_images(operands: Sequence[Value], shape: tuple[int, ...]) -> dict[Value, Value]:
    """What each operand but a number is a reshape of, if those are all images of one shape."""
    images = {each: each.unshaped for each in operands if each.number is None}
    are_whole = all(image is not each and image.is_image and each.shape == shape for each, image in images.items())
    return images if are_whole and len({image.shape for image in images.values()}) == 1 else {}


def stand_in(value: Value) -> np.ndarray:
    """An array of the value's shape that takes no memory."""
    return np.broadcast_to(np.uint8(0), value.shape)


def number(value: float) -> Value:
    return Value.of(np.array(value, np.float64))
