"""Picking and placing elements. A detector has hundreds of these nodes, so even the plain ones are called directly."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx

from ..axes import from_front

REDUCTIONS: dict[str, np.ufunc] = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}


def shape_of(x: np.ndarray, *, start: int = 0, end: int | None = None) -> np.ndarray:
    return np.array(x.shape[start:end], np.int64)


def reshape(x: np.ndarray, shape: np.ndarray, *, allowzero: int = 0) -> np.ndarray:
    return x.reshape([size or (0 if allowzero else x.shape[axis]) for axis, size in enumerate(shape.tolist())])


def flatten(x: np.ndarray, *, axis: int = 1) -> np.ndarray:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def squeeze(x: np.ndarray, axes: np.ndarray | None = None) -> np.ndarray:
    return x.squeeze(None if axes is None else tuple(axes.ravel().tolist()))


def unsqueeze(x: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return np.expand_dims(x, axes.ravel().tolist())


def slices(
    shape: Sequence[int], starts: np.ndarray, ends: np.ndarray, axes: Any = None, steps: Any = None
) -> tuple[slice, ...]:
    count, parts = starts.size, [slice(None)] * len(shape)
    axes, steps = range(count) if axes is None else axes.tolist(), [1] * count if steps is None else steps.tolist()
    if not count == ends.size == len(axes) == len(steps):
        raise ValueError(f"there are {count} starts; expected as many ends, axes and steps")
    for start, end, axis, step in zip(starts.tolist(), ends.tolist(), axes, steps, strict=True):
        axis = from_front(axis, len(shape))
        parts[axis] = slice(max(start, -shape[axis]), end, step)
    return tuple(parts)


def transpose(x: np.ndarray, *, perm: Sequence[int] | None = None) -> np.ndarray:
    return x.transpose(perm)


def expand(x: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.tolist())))


def constant_of_shape(shape: np.ndarray, *, value: Any = None) -> np.ndarray:
    fill = np.float32(0) if value is None else value.reshape(())
    return np.broadcast_to(fill, shape.tolist())


def cast(x: np.ndarray, *, to: int, saturate: int = 1) -> np.ndarray:
    return x.astype(onnx.helper.tensor_dtype_to_np_dtype(to), copy=False)


def concat(*parts: np.ndarray, axis: int) -> np.ndarray:
    return np.concatenate(parts, axis)


def non_zero(x: np.ndarray) -> np.ndarray:
    return np.array(x.nonzero(), np.int64) if x.ndim else np.empty((0, int(x != 0)), np.int64)


def gather(x: np.ndarray, indices: np.ndarray, *, axis: int = 0) -> np.ndarray:
    """`take` is quicker, but would first copy all of a view."""
    whole: list[Any] = [slice(None)] * from_front(axis, x.ndim)
    return np.asarray(x.take(indices, axis) if x.flags.c_contiguous else x[*whole, indices], x.dtype)


def gather_nd(x: np.ndarray, indices: np.ndarray, *, batch_dims: int = 0) -> np.ndarray:
    if indices.shape[-1] == 1 and not batch_dims:
        return gather(x, indices[..., 0])
    batches = np.indices(indices.shape[:-1], sparse=True)[:batch_dims] if batch_dims else ()
    return np.asarray(x[*batches, *_coordinates(indices)], x.dtype)


def scatter_nd(x: np.ndarray, indices: np.ndarray, updates: np.ndarray, *, reduction: str = "none") -> np.ndarray:
    return _scattered(x, _coordinates(indices), updates, reduction)


def scatter_elements(
    x: np.ndarray, indices: np.ndarray, updates: np.ndarray, *, axis: int = 0, reduction: str = "none"
) -> np.ndarray:
    axis, places = from_front(axis, x.ndim), list[Any](np.indices(indices.shape, sparse=True))
    others = [each for each in range(x.ndim) if each != axis]
    if indices.size and all(indices.shape[each] == 1 or not indices.strides[each] for each in others):
        # The indices were expanded from one list, so whole slices move.
        places, indices = [*map(slice, indices.shape)], np.moveaxis(indices, axis, -1)[(0,) * len(others)]
    places[axis] = indices
    return _scattered(x, places, updates, reduction)


def top_k(
    x: np.ndarray, k: np.ndarray, *, axis: int = -1, largest: int = 1, sorted: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Of equal values, the first comes first."""
    rows, count = x.swapaxes(axis, -1), k.item()
    if not 0 <= count <= rows.shape[-1]:
        raise ValueError(f"k is {count}; expected 0 to {rows.shape[-1]}")
    keys = rows if not largest else ~rows if x.dtype.kind in "iu" else -rows
    order = np.empty((*rows.shape[:-1], count), np.int64)
    own_row = np.indices((*rows.shape[:-1], 1), sparse=True)[:-1]
    if count:
        # Only what is no worse than the last one chosen needs sorting. NaN sorts last.
        is_far = keys > np.partition(keys, count - 1)[..., count - 1 : count]
        near = is_far.argsort(stable=True)[..., : (~is_far).sum(-1).max(initial=count)]
        order = near[*own_row, keys[*own_row, near].argsort(stable=True)[..., :count]]
    return rows[*own_row, order].swapaxes(axis, -1), order.swapaxes(axis, -1)


def _coordinates(indices: np.ndarray) -> list[np.ndarray]:
    return [indices[..., axis] for axis in range(indices.shape[-1])]


def _scattered(x: np.ndarray, places: Sequence[Any], updates: np.ndarray, reduction: str) -> np.ndarray:
    result = x.copy()
    if reduction == "none":
        result[*places] = updates
    else:
        REDUCTIONS[reduction].at(result, tuple(places), updates)
    return result


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "Cast": cast,
    "Concat": concat,
    "ConstantOfShape": constant_of_shape,
    "Expand": expand,
    "Flatten": flatten,
    "Gather": gather,
    "GatherND": gather_nd,
    "NonZero": non_zero,
    "Reshape": reshape,
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_nd,
    "Shape": shape_of,
    "Slice": lambda x, *bounds: x[slices(x.shape, *bounds)],
    "Squeeze": squeeze,
    "TopK": top_k,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
