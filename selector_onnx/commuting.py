"""Moving a 1x1 convolution past pooling or resizing."""

from dataclasses import replace

import selector_core as ks

from .layers import Convolution, Unary, Users, Value, is_pointwise


def pool_first(value: Value, pool: Unary, users: Users) -> None:
    between, params = pool.inputs["input"], pool.params
    if not (isinstance(convolution := between.layer, Convolution) and isinstance(params, ks.PoolParams)):
        return
    is_mean = params.mode == "average" and not params.counts_padding and max(params.dilation) == 1
    if is_mean and _commutes(convolution, pool) and users[between] == {value} and value.size < between.size:
        x = convolution.inputs["input"]
        between.shape, between.is_image = (*x.shape[:2], *value.shape[2:]), x.is_image
        between.layer = replace(pool, inputs={"input": x})
        value.layer = replace(convolution, inputs=convolution.inputs | {"input": between})


def enlarge_last(value: Value, convolution: Convolution, users: Users) -> None:
    between = convolution.inputs["input"]
    if not (isinstance(resize := between.layer, Unary) and _commutes(convolution, resize)):
        return
    x, others = resize.inputs["input"], [each for name, each in convolution.inputs.items() if name != "input"]
    is_ready = users[between] == {value} and not any(each.layer for each in others)
    if is_ready and is_worth_enlarging_last(between, value.shape[1]):
        between.shape, between.is_image = (*value.shape[:2], *x.shape[2:]), True
        between.layer = replace(convolution, inputs=convolution.inputs | {"input": x})
        value.layer = replace(resize, inputs={"input": between})


def is_worth_enlarging_last(image: Value, features: int) -> bool:
    """Whether it comes from a smaller one, and would not be much slower to resize with so many features."""
    if not (isinstance(resize := image.layer, Unary) and isinstance(resize.params, ks.ResizeParams)):
        return False
    is_plain = resize.params.fill is None and resize.axes.is_in_order
    return is_plain and resize.inputs["input"].size < image.size and features <= 2 * image.shape[1]


def _commutes(convolution: Convolution, mean: Unary) -> bool:
    """A weighted mean of pixels commutes with a bare 1x1 convolution, which can so take the side with fewer pixels."""
    has_same_axes = mean.axes == convolution.axes and mean.axes.is_in_order
    is_float = convolution.scales is None
    return has_same_axes and is_float and is_pointwise(convolution.inputs["weights"], convolution.geometry)
