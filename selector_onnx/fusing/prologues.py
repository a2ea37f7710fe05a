"""Putting what comes before a convolution into its prologue."""

from dataclasses import replace

import selector_core as ks

from ..axes import along
from ..layers import Convolution, Map, Users, Value

_RELU, _SCALING = ks.Activation.of("relu"), ("{0} * {1}", "{0} * {1} + {2}")


def with_prologue(convolution: Convolution, value: Value, users: Users) -> Convolution | None:
    """A 1x1 convolution takes a factor for each channel, as of a batch norm or a squeeze-and-excite, and a ReLU."""
    given, weights = convolution.inputs["input"], convolution.inputs["weights"]
    is_dense_1x1 = set(weights.shape[2:]) == {1} and convolution.geometry.get("groups", 1) == 1
    is_plain = convolution.scales is None and convolution.feature_axis == 1 and given.is_image
    if not (is_dense_1x1 and is_plain and users[given] == {value}) or convolution.inputs.get("residual") is given:
        return None
    relu = given.layer if isinstance(given.layer, Map) and given.layer.activation == _RELU else None
    scaled = relu.inputs["a"] if relu else given
    if not (isinstance(scaling := scaled.layer, Map) and scaling.terms[0].template in _SCALING):
        return None
    first, second, *addends = scaling.terms[0].operands
    x, factors = (first, second) if first.size > second.size else (second, first)
    is_per_channel = all(each.shape[1:] == along(x.shape, 1, x.shape[1])[1:] for each in (factors, *addends))
    is_whole = (x.shape, x.dtype) == (given.shape, given.dtype) and x.size > factors.size
    if not (is_per_channel and is_whole and len(users[scaled]) == 1):
        return None
    inputs = dict(zip(("input", "input_factors", "input_addends"), (x, factors, *addends), strict=False))
    nodes = [*scaling.nodes, *(relu.nodes if relu else ()), *convolution.nodes]
    return replace(convolution, inputs=convolution.inputs | inputs, rectifies_input=bool(relu), nodes=nodes)
