"""Moving a 1x1 convolution past pooling or resizing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

import selector_core as ks

from ..layers import Convolution, Unary, Users, Value


def pool_first(value: Value, pool: Unary, users: Users) -> None:
    between, params = pool.inputs["input"], pool.params
    if not (isinstance(convolution := between.layer, Convolution) and isinstance(params, ks.PoolParams)):
        return
    is_mean = params.mode == "average" and not params.counts_padding and max(params.dilation) == 1
    if is_mean and _commute(convolution, between, pool) and users[between] == {value} and value.size < between.size:
        x = convolution.inputs["input"]
        between.shape, between.is_image = (*x.shape[:2], *value.shape[2:]), x.is_image
        between.layer = replace(pool, inputs={"input": x})
        value.layer = replace(convolution, inputs=convolution.inputs | {"input": between})


def enlarge_last(value: Value, convolution: Convolution, users: Users) -> None:
    between = convolution.inputs["input"]
    if not (isinstance(resize := between.layer, Unary) and isinstance(resize.params, ks.ResizeParams)):
        return
    x, others = resize.inputs["input"], [each for name, each in convolution.inputs.items() if name != "input"]
    is_larger = resize.params.fill is None and x.size < between.size and value.size <= 2 * between.size
    is_ready = users[between] == {value} and not any(each.layer for each in others)
    if is_larger and is_ready and _commute(convolution, value, resize):
        between.shape, between.is_image = (*value.shape[:2], *x.shape[2:]), True
        between.layer = replace(convolution, inputs=convolution.inputs | {"input": x})
        value.layer = replace(resize, inputs={"input": between})


def _commute(convolution: Convolution, result: Value, mean: Unary) -> bool:
    """A weighted mean of pixels commutes with a bare 1x1 convolution, which can so take the side with fewer pixels."""
    x, geometry = convolution.inputs["input"], convolution.geometry
    is_pointwise = x.shape[2:] == result.shape[2:] and set(convolution.inputs["weights"].shape[2:]) == {1}
    is_pointwise &= not np.any(geometry.get("padding", 0)) and set(geometry.get("stride", [1])) == {1}
    has_same_axes = mean.axes == convolution.axes and mean.axes.sources == tuple(range(x.ndim))
    return is_pointwise and has_same_axes and convolution.scales is None
