"""Giving each value a buffer and a memory order, and making the steps of a pipeline.

Convolutions write channels-last, and what follows keeps the order that it is given, so a network is reordered only at
its ends, and there by the first and last kernels themselves. The parts of a concatenation are written into it.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple

import numpy as np

import selector_core as ks

from .axes import described
from .graph import Node
from .layers import Concat, Convolution, Layer, MatMul, Value, View, find_users, needed_values


class Place(NamedTuple):
    buffer: str | None  # None for a constant
    tensor: ks.TensorDesc


class Placement:
    """Buffers of inputs and outputs have their names.

    `plain` names the outputs that must be in C's order, and `describe` gives the descriptor of an input.
    """

    def __init__(
        self, outputs: Mapping[str, Value], plain: Container[str], describe: Callable[[str], ks.TensorDesc]
    ) -> None:
        self.steps: list[ks.Step] = []
        self.nodes: list[list[Node]] = []  # that each step stands for
        self.inputs: dict[str, ks.TensorDesc] = {}
        self.outputs = {name: _dense(value, value.is_image and name not in plain) for name, value in outputs.items()}
        self._places: dict[Value, Place] = {}
        self._homes = {value: Place(name, self.outputs[name]) for name, value in outputs.items()}
        self._unused_names = (f"\0{n}" for n in itertools.count())  # which no tensor of a model has
        values = needed_values(outputs.values())
        users = find_users(outputs.values())
        for value in reversed(values):
            source, order = value.untransposed
            if isinstance(value.layer, Concat):
                is_image = value.is_image or any(_reads_an_image(user) for user in users[value])
                self._homes.setdefault(value, self._new_place(_dense(value, is_image)))
                self._homes = dict(reversed(self._parts(value, value.layer))) | self._homes
            elif value in self._homes and source.layer and users[source] == {value}:
                buffer, tensor = self._homes[value]
                back = functools.partial(np.transpose, axes=np.argsort(order))
                self._homes[source] = Place(buffer, _viewed(tensor, value, back))
        for value in values:
            if value.layer:
                self._places[value] = self._make(value, value.layer)
            elif value.name:
                tensor = self.inputs[value.name] = describe(value.name)
                self._places[value] = Place(
                    value.name, described(tensor.dtype, value.shape, tensor.pitches, tensor.offset)
                )
            else:
                self._places[value] = Place(None, _dense(value))
        for name, value in outputs.items():
            self._copy(value, Place(name, self.outputs[name]), value.layer.nodes if value.layer else [])

    def _make(self, value: Value, layer: Layer) -> Place:
        if isinstance(layer, View):
            return self._view(value, layer)
        if isinstance(layer, Concat):
            for part, place in self._parts(value, layer):
                self._copy(part, place, layer.nodes)
            return self._homes[value]
        place = self._homes.get(value) or self._new_place(self._preferred(value, layer))
        params = layer.problem({name: self._places[each].tensor for name, each in layer.inputs.items()}, place.tensor)
        arrays = layer.quantization_arrays(params.outputs["output"].features) if isinstance(layer, Convolution) else {}
        self._add_step(params, layer.inputs, place, layer.nodes, arrays)
        return place

    def _preferred(self, value: Value, layer: Layer) -> ks.TensorDesc:
        if isinstance(layer, Convolution | MatMul) or not value.shape:
            return _dense(value, value.is_image)
        largest = max(layer.inputs.values(), key=lambda each: (each.size, each.constant is None))
        return self._places[largest].tensor.packed(ks.DType.of(value.dtype), value.shape)

    def _parts(self, value: Value, layer: Concat) -> list[tuple[Value, Place]]:
        buffer, whole = self._homes[value]
        parts = ks.ConcatParams(tuple(map(_dense, layer.inputs.values())), whole, layer.axis).parts.values()
        return [(each, _place(buffer, part)) for each, part in zip(layer.inputs.values(), parts, strict=True)]

    def _view(self, value: Value, layer: View) -> Place:
        """Or else a copy, for a reshape that the memory order does not allow."""
        source = layer.inputs["input"]
        buffer, tensor = self._places[source]
        with contextlib.suppress(ValueError):
            return Place(buffer, _viewed(tensor, source, layer.apply))
        # As after a shuffle of channels, an image whose features were innermost keeps them there.
        places = [self._new_place(_dense(value, last)) for last in (value.ndim > 3 and tensor.pitches[-1] > 1, False)]
        for place in filter(None, [self._homes.get(value), *places]):
            with contextlib.suppress(ValueError):
                target = _viewed(place.tensor, value, lambda array: array.reshape(source.shape, copy=False))
                break
        self._copy(source, Place(place.buffer, target), layer.nodes)
        return place

    def _copy(self, value: Value, target: Place, nodes: list[Node]) -> None:
        source = self._places[value]
        if _place(*source) != _place(*target):
            params = ks.ElementwiseParams((source.tensor,), target.tensor, ks.Formula.parse("a"))
            self._add_step(params, {"a": value}, target, nodes, {})

    def _add_step(
        self,
        params: ks.Params,
        inputs: Mapping[str, Value],
        output: Place,
        nodes: list[Node],
        arrays: Mapping[str, np.ndarray],
    ) -> None:
        buffers = {name: self._places[value].buffer for name, value in inputs.items()} | {"output": output.buffer}
        constants = {**arrays, **{name: value.constant for name, value in inputs.items() if buffers[name] is None}}
        named = {name: buffer for name, buffer in buffers.items() if buffer is not None}
        self.steps.append(
            ks.Step(params, named, {n: a for n, a in constants.items() if n in params.tensors.keys() - named})
        )
        self.nodes.append(nodes)

    def _new_place(self, tensor: ks.TensorDesc) -> Place:
        return _place(next(self._unused_names), tensor)


def _reads_an_image(value: Value | None) -> bool:
    return bool(value and isinstance(value.layer, Convolution) and value.is_image)


def _place(buffer: str | None, tensor: ks.TensorDesc) -> Place:
    return Place(buffer, described(tensor.dtype, tensor.shape, tensor.pitches, tensor.offset))


def _dense(value: Value, channels_last: bool = False) -> ks.TensorDesc:
    layout = ks.Layout.channels_last(value.ndim) if channels_last and value.ndim <= 5 else None
    return ks.TensorDesc.dense(ks.DType.of(value.dtype), value.shape or (1,), layout)


def _viewed(tensor: ks.TensorDesc, value: Value, apply: Callable[[np.ndarray], np.ndarray]) -> ks.TensorDesc:
    """NumPy works out the view, on memory that is never touched, with a byte for each element."""
    memory = np.empty(tensor.span.stop, np.uint8)
    view = apply(np.ndarray(value.shape, np.uint8, memory, tensor.offset, tensor.pitches[: value.ndim]))
    return described(tensor.dtype, view.shape, view.strides, view.ctypes.data - memory.ctypes.data)
