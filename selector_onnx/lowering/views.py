"""Operators that only move elements. Most need no kernel, as they are views."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from ..axes import from_front
from ..host import indexing
from ..layers import Concat, Value
from ..tracing import Trace, require, stand_in


def identity(trace: Trace, x: Value) -> Value:
    return x


def dropout(
    trace: Trace, x: Value, ratio: Value | None = None, training: Value | None = None, *, seed: int = 0
) -> Value:
    require(training is None or not trace.known(training))
    return x


def reshape(trace: Trace, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    require(x.size)
    return trace.reshape(x, indexing.reshape(stand_in(x), trace.known(shape), allowzero=allowzero).shape)


def flatten(trace: Trace, x: Value, *, axis: int = 1) -> Value:
    return trace.reshape(x, indexing.flatten(stand_in(x), axis=axis).shape)


def squeeze(trace: Trace, x: Value, axes: Value | None = None) -> Value:
    return trace.reshape(x, indexing.squeeze(stand_in(x), trace.known(axes) if axes else None).shape)


def unsqueeze(trace: Trace, x: Value, axes: Value) -> Value:
    return trace.reshape(x, indexing.unsqueeze(stand_in(x), trace.known(axes)).shape)


def transpose(trace: Trace, x: Value, *, perm: Sequence[int] | None = None) -> Value:
    stand_in(x).transpose(perm)  # checks them
    return trace.transpose(x, perm or range(x.ndim)[::-1])


def expand(trace: Trace, x: Value, shape: Value) -> Value:
    return trace.broadcast(x, indexing.expand(stand_in(x), trace.known(shape)).shape)


def tile(trace: Trace, x: Value, repeats: Value) -> Value:
    pairs = list(zip(trace.known(repeats).tolist(), x.shape, strict=True))
    spaced = trace.reshape(x, [n for size in x.shape for n in (1, size)])
    repeated = trace.broadcast(spaced, [n for pair in pairs for n in pair])
    return trace.reshape(repeated, [count * size for count, size in pairs])


def sliced(trace: Trace, x: Value, parts: dict[int, slice]) -> Value:
    index = tuple(parts.get(axis, slice(None)) for axis in range(x.ndim))
    return trace.view(x, lambda array: array[index], keeps_axes=True)


def take_slice(trace: Trace, x: Value, *bounds: Value | None) -> Value:
    known: list[Any] = [each and trace.known(each) for each in bounds]
    return sliced(trace, x, dict(enumerate(indexing.slices(x.shape, *known))))


def split(trace: Trace, x: Value, sizes: Value | None = None, *, axis: int = 0, num_outputs: int = 0) -> list[Value]:
    axis, count = from_front(axis, x.ndim), len(trace.node.outputs)
    lengths = trace.known(sizes).tolist() if sizes else [-(-x.shape[axis] // count)] * count
    if sizes and (sum(lengths) != x.shape[axis] or len(lengths) != count or min(lengths) < 0):
        raise ValueError(f"split is {lengths}; expected {count} sizes that add up to {x.shape[axis]}")
    bounds = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    return [sliced(trace, x, {axis: slice(*each)}) for each in bounds]


def gather(trace: Trace, x: Value, indices: Value, *, axis: int = 0) -> Value:
    require(indices.constant is not None and indices.size == 1)
    axis = from_front(axis, x.ndim)
    index, size = indices.constant.item(), x.shape[axis]
    if not -size <= index < size:
        raise ValueError(f"the index is {index}; axis {axis} has size {size}")
    index %= size
    part = sliced(trace, x, {axis: slice(index, index + 1)})
    return trace.reshape(part, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))


def concat(trace: Trace, *operands: Value, axis: int) -> Value:
    axis = from_front(axis, operands[0].ndim)
    if len(shapes := {(*each.shape[:axis], *each.shape[axis + 1 :], each.ndim) for each in operands}) > 1:
        given = [each.shape for each in operands]
        raise ValueError(f"the inputs have {len(shapes)} shapes beside axis {axis}: {given}")
    shape = list(operands[0].shape)
    shape[axis] = sum(each.shape[axis] for each in operands)
    inputs = {f"x{index}": each for index, each in enumerate(each for each in operands if each.size)}
    return trace.add(Concat(inputs, axis, keeps_values=True), shape, operands[0].dtype)


LOWERINGS: dict[str, Callable[..., Any]] = {
    "Concat": concat,
    "Dropout": dropout,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "Identity": identity,
    "Reshape": reshape,
    "Slice": take_slice,
    "Split": split,
    "Squeeze": squeeze,
    "Tile": tile,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
