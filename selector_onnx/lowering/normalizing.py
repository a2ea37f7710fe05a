"""Softmax, and normalising by a tensor's own statistics."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import selector_core as ks

from ..axes import Axes, along, from_front
from ..layers import Value
from ..tracing import Trace, number, require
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
    mean_of = functools.partial(reduced, "average", trace, over=range(from_front(axis, x.ndim), x.ndim))
    result, *statistics = _standardized(trace, x, mean_of, scale, bias or number(0), epsilon)
    return [result, *(cast(trace, each, to=stash_type) for each in statistics)]


def instance_norm(trace: Trace, x: Value, scale: Value, bias: Value, *, epsilon: float = 1e-5) -> Value:
    """PyTorch exports a group norm as this, between two reshapes. It then works on the image as it lies."""
    image, groups = x.unshaped, x.shape[1]
    is_grouped = image.is_image and image.shape[0] == x.shape[0] and image.shape[1] % groups == 0
    image = image if is_grouped else x
    scale, bias = (_repeated(trace, each, image.shape[1]) for each in (scale, bias))
    return trace.reshape(group_norm(trace, image, scale, bias, num_groups=groups, epsilon=epsilon), x.shape)


def group_norm(
    trace: Trace, x: Value, scale: Value, bias: Value, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Value:
    """The scale and the bias are for each feature, or before opset 21 for each group."""

    def mean_of(values: Value) -> Value:
        of_features = reduced("average", trace, values, require(range(2, x.ndim)))
        if num_groups == x.shape[1]:
            return of_features
        of_groups = reduced("average", trace, trace.reshape(of_features, (x.shape[0], num_groups, -1)), [2])
        return trace.reshape(_repeated(trace, of_groups, of_features.size), of_features.shape)

    shape = along(x.shape, 1, x.shape[1])
    scale, bias = (trace.reshape(_repeated(trace, each, x.shape[1]), shape) for each in (scale, bias))
    return _standardized(trace, x, mean_of, scale, bias, epsilon)[0]


def _repeated(trace: Trace, x: Value, size: int) -> Value:
    """Each element as often as makes that size."""
    if x.size == size:
        return x
    return trace.broadcast(trace.reshape(x, (-1, 1)), (x.size, size // x.size))


def _standardized(
    trace: Trace, x: Value, mean_of: Callable[[Value], Value], scale: Value, bias: Value, epsilon: float
) -> list[Value]:
    """The result, the mean and the reciprocal of the deviation. The statistics are float32 at least."""
    wide = trace.map("{0}", x, dtype=np.dtype(np.float32)) if x.dtype == np.float16 else x
    mean = mean_of(wide)
    factor = trace.map("1 / sqrt({0} + {1})", mean_of(trace.map("square({0} - {1})", wide, mean)), number(epsilon))
    return [trace.map("({0} - {1}) * {2} * {3} + {4}", x, mean, factor, scale, bias), mean, factor]


LOWERINGS: dict[str, Callable[..., Any]] = {
    "GroupNormalization": group_norm,
    "InstanceNormalization": instance_norm,
    "LayerNormalization": layer_norm,
    "LogSoftmax": functools.partial(softmax, True),
    "LRN": lrn,
    "Softmax": functools.partial(softmax, False),
}
