"""Pooling, padding and resizing."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import selector_core as ks

from ..axes import Axes, from_front
from ..layers import Value
from ..padding import in_pairs, pool_window
from ..resizing import resizing
from ..tracing import Trace, require
from .borders import pad_before
from .views import concat, sliced

_PAD_MODES = {"constant": "zeros", "reflect": "reflect", "edge": "replicate", "wrap": "circular"}


def image_axes(x: Value) -> Axes:
    return require(Axes.with_space(x.ndim, range(2, x.ndim)))


def pool(
    mode: str, trace: Trace, x: Value, *, count_include_pad: int = 0, storage_order: int = 0, **attributes: Any
) -> Value:
    kernel_shape, strides, dilations, padding, ceil_mode = pool_window(x.shape[2:], **attributes)
    if mode == "average" and not (ceil_mode or np.any(padding)) and (found := pad_before(trace, x)):
        source, pad = found
        if pad.mode == "zeros" and np.all(np.max(pad.padding, axis=1) < kernel_shape):
            x, padding, count_include_pad = source, list(pad.padding), 1
    require(np.all(np.max(padding, axis=1) <= np.subtract(kernel_shape, 1) * dilations))
    window: dict[str, Any] = {"stride": strides, "padding": padding, "dilation": dilations}
    window["counts_padding"] = count_include_pad
    create = functools.partial(ks.PoolParams.create, mode=mode, size=kernel_shape, ceil_mode=ceil_mode, **window)
    return trace.unary(x, image_axes(x), create, keeps_values=mode == "max")


def global_pool(mode: str, trace: Trace, x: Value) -> Value:
    return reduced(mode, trace, x, range(2, x.ndim))


def reduce(
    mode: str,
    trace: Trace,
    x: Value,
    given: Value | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    axes = [from_front(axis, x.ndim) for axis in (trace.known(given).ravel() if given else axes)]
    result = reduced(mode, trace, x, require(axes))
    return result if keepdims else trace.reshape(result, [n for axis, n in enumerate(x.shape) if axis not in axes])


def reduced(mode: str, trace: Trace, x: Value, over: Sequence[int]) -> Value:
    axes = require(Axes.with_space(x.ndim, set(over)))
    size = axes.pick([n if axis in over else 1 for axis, n in enumerate(x.shape)], 1)[2:]
    return trace.unary(x, axes, lambda tensor: ks.PoolParams.create(tensor, mode, size), keeps_values=mode == "max")


def pad(
    trace: Trace,
    x: Value,
    pads: Value,
    value: Value | None = None,
    axes: Value | None = None,
    *,
    mode: str = "constant",
) -> Value:
    padding, fill = [(0, 0)] * x.ndim, trace.known(value).ravel()[0] if value and value.size else 0
    require(x.dtype.kind in "fiu" and mode in _PAD_MODES and x.size)
    padded_axes = trace.known(axes).tolist() if axes else range(x.ndim)
    for axis, pair in zip(padded_axes, in_pairs(trace.known(pads).tolist()), strict=True):
        padding[from_front(axis, x.ndim)] = pair
    if np.min(padding, initial=0) < 0:
        require(mode == "constant")
        crops = {axis: slice(max(-a, 0), max(x.shape[axis] + min(b, 0), 0)) for axis, (a, b) in enumerate(padding)}
        x, padding = sliced(trace, x, crops), [(max(a, 0), max(b, 0)) for a, b in padding]
    x, transposing = x.untransposed  # so that a convolution that transposes it back finds the pad
    padding = [padding[transposing.index(axis)] for axis in range(x.ndim)]
    space = [axis for axis, pair in enumerate(padding) if any(pair)]
    if x.is_image and space == [1] and mode == "constant":  # then the features can be written in place
        borders = [Value.of(np.full((x.shape[0], n, *x.shape[2:]), fill, x.dtype)) for n in padding[1]]
        return trace.transpose(concat(trace, borders[0], x, borders[1], axis=1), transposing)
    for part in filter(None, (space[-3:], space[:-3])):
        order = require(Axes.with_space(x.ndim, part))
        pairs = order.pick([pair if axis in part else (0, 0) for axis, pair in enumerate(padding)], (0, 0))[2:]
        create = functools.partial(ks.PadParams.create, padding=pairs, mode=_PAD_MODES[mode], value=float(fill))
        x = trace.unary(x, order, create, keeps_values=mode != "constant" or x.dtype.kind != "f")
    return trace.transpose(x, transposing)


def resize(trace: Trace, x: Value, *others: Value | None, **attributes: Any) -> Value:
    require(x.size)
    plan = resizing(x.shape, *(trace.known(each) if each else None for each in others), **attributes)
    require(min(plan.shape) > 0)
    if not plan.sampling:
        return x
    order = require(Axes.with_space(x.ndim, plan.sampling))
    sampling = order.pick([plan.sampling.get(axis, ks.Sampling()) for axis in range(x.ndim)], ks.Sampling())
    size = order.pick(plan.shape, 1)
    create = functools.partial(ks.ResizeParams.create, size=size[2:], sampling=sampling[2:], **plan.options)
    return trace.unary(x, order, create, keeps_values=plan.picks_pixels)


LOWERINGS: dict[str, Callable[..., Any]] = {
    "AveragePool": functools.partial(pool, "average"),
    "GlobalAveragePool": functools.partial(global_pool, "average"),
    "GlobalMaxPool": functools.partial(global_pool, "max"),
    "MaxPool": functools.partial(pool, "max"),
    "Pad": pad,
    "ReduceMax": functools.partial(reduce, "max"),
    "ReduceMean": functools.partial(reduce, "average"),
    "ReduceSum": functools.partial(reduce, "sum"),
    "Resize": resize,
}
