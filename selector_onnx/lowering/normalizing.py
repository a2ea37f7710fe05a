"""Softmax, and normalising by a tensor's own statistics."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import selector_core as ks

from ..layers import Axes, Value
from ..tracing import Trace, along, from_front, number, require
from .arithmetic import cast
from .resampling import image_axes, reduced


def softmax(log: bool, trace: Trace, x: Value, *, axis: int = -1) -> Value:
    axes = require(Axes.with_features(x.ndim, from_front(axis, x.ndim)))
    return trace.unary(x, axes, lambda tensor: ks.SoftmaxParams.create(tensor, log))


def lrn(trace: Trace, x: Value, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Value:
    return trace.unary(x, image_axes(x), lambda tensor: ks.LrnParams.create(tensor, size, alpha, beta, bias))


def layer_norm(
    trace: Trace,
    x: Value,
    scale: Value,
    bias: Value | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Value]:
    axes = range(from_front(axis, x.ndim), x.ndim)
    result, *statistics = _standardized(trace, x, axes, scale, bias or number(0), epsilon)
    return [result, *(cast(trace, each, to=stash_type) for each in statistics)]


def instance_norm(trace: Trace, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    scale, bias = (trace.reshape(each, along(x.shape, 1, x.shape[1])) for each in (scale, bias))
    return _standardized(trace, x, require(range(2, x.ndim)), scale, bias, epsilon)[0]


def _standardized(
    trace: Trace, x: Value, axes: Sequence[int], scale: Value, bias: Value, epsilon: float
) -> list[Value]:
    """The result, the mean and the reciprocal of the deviation. The statistics are float32 at least."""
    wide = trace.map("{0}", x, dtype=np.dtype(np.float32)) if x.dtype == np.float16 else x
    mean = reduced("average", trace, wide, axes)
    variance = reduced("average", trace, trace.map("square({0} - {1})", wide, mean), axes)
    factor = trace.map("1 / sqrt({0} + {1})", variance, number(epsilon))
    return [trace.map("({0} - {1}) * {2} * {3} + {4}", x, mean, factor, scale, bias), mean, factor]


LOWERINGS: dict[str, Callable[..., Any]] = {
    "InstanceNormalization": instance_norm,
    "LayerNormalization": layer_norm,
    "LogSoftmax": functools.partial(softmax, True),
    "LRN": lrn,
    "Softmax": functools.partial(softmax, False),
}
