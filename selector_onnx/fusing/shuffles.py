"""Sparing the copy for a shuffle of channels that leads to a depthwise and then a 1x1 convolution.

The depthwise filter can take the channels as they were. A shuffle only interleaves blocks of them, so for the 1x1
convolution those become an axis of depth, which its weights span.
"""

from dataclasses import replace

import numpy as np

from ..axes import Axes
from ..layers import Convolution, Users, Value, View, is_pointwise


def absorb_shuffle(value: Value, pointwise: Convolution, users: Users) -> None:
    filtered, w = pointwise.inputs["input"], pointwise.inputs["weights"]
    if not (isinstance(depthwise := filtered.layer, Convolution) and _is_plain(depthwise) and _is_plain(pointwise)):
        return
    shuffled, channels = depthwise.inputs["input"], filtered.shape[1]
    source, blocks = _unshuffled(shuffled)
    is_depthwise = depthwise.geometry["groups"] == channels == shuffled.shape[1] and "residual" not in depthwise.inputs
    is_alone = users[shuffled] == {filtered} and users[filtered] == {value}
    fits = blocks > 1 and not w.shape[1] % blocks and is_pointwise(w, pointwise.geometry)
    if not (is_depthwise and is_alone and fits) or pointwise.inputs.get("residual") is filtered:
        return

    # The two values between keep their places in the order, and are made anew: first the depthwise filter's result,
    batch, _, *space = filtered.shape
    order = np.arange(channels).reshape(-1, blocks).T.ravel()
    terms = {name: Value.of(each.constant[order]) for name, each in depthwise.inputs.items() if name != "input"}
    shuffled.layer = replace(depthwise, inputs={"input": source} | terms)
    shuffled.shape, shuffled.is_image = filtered.shape, True

    # and then a view of that with the blocks as its depth.
    split = batch, blocks, channels // blocks, *space
    filtered.layer = View({"input": shuffled}, lambda array: array.reshape(split, copy=False).swapaxes(1, 2))
    filtered.shape, filtered.is_image = (batch, channels // blocks, blocks, *space), False

    value.layer = replace(
        pointwise,
        inputs=pointwise.inputs | {"weights": Value.of(w.constant.reshape(w.shape[0], -1, blocks, 1, 1))},
        geometry={"groups": pointwise.geometry["groups"]},
        axes=Axes((0, 1, None, 2, 3)),
        input_axes=Axes((0, 1, 2, 3, 4)),
    )


def _is_plain(convolution: Convolution) -> bool:
    """Of floats, in two dimensions, with constant parameters."""
    parameters = [each for name, each in convolution.inputs.items() if name not in ("input", "residual")]
    is_float = convolution.scales is None and all(each.constant is not None for each in parameters)
    return is_float and convolution.axes == Axes((0, 1, 2, 3)) and "transposed" not in convolution.geometry


def _unshuffled(x: Value) -> tuple[Value, int]:
    """The image whose blocks of channels `x` interleaves, and their number; or else itself and 1."""
    split, order = x.unshaped.untransposed
    is_shuffle = order == (0, 2, 1, 3, 4) and (split.shape[0], *split.shape[3:]) == (x.shape[0], *x.shape[2:])
    return (split.unshaped, split.shape[1]) if is_shuffle and split.unshaped.shape == x.shape else (x, 1)
