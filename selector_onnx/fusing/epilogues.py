"""Putting what follows a convolution into its epilogue."""

from dataclasses import replace

import selector_core as ks

from ..axes import along
from ..layers import Convolution, Map, Term, Users, Value, sources
from ..tracing import FLOATS
from .recognizing import MOST_SPELLING_TERMS, recognized

_MOST_ACTIVATIONS = 4


def with_next_step(convolution: Convolution, value: Value, users: Users) -> tuple[Convolution, Value] | None:
    """The convolution with one more step in its epilogue, and the value that it then makes."""
    if value.dtype not in FLOATS:
        return _with_rounded_sum(convolution, value, users)
    user, layer = _only_map(value, users)
    if layer and (extended := _with_map(convolution, value, layer)):
        return replace(extended, nodes=[*convolution.nodes, *layer.nodes]), user
    if len(convolution.activations) < _MOST_ACTIVATIONS and (spelled := _spelled_activation(value, users)):
        activation, results = spelled
        nodes = [*convolution.nodes, *(node for each in results if each.layer for node in each.layer.nodes)]
        return replace(convolution, activations=(*convolution.activations, activation), nodes=nodes), results[-1]
    return None


def _only_map(value: Value, users: Users) -> tuple[Value, Map | None]:
    """The value's only user and its layer, if that is element-wise work which keeps the shape; or else no layer."""
    user, *others = users[value]
    is_map = user and not others and user.shape == value.shape
    return (user, user.layer) if user and is_map and isinstance(user.layer, Map) else (value, None)


def _with_rounded_sum(convolution: Convolution, value: Value, users: Users) -> tuple[Convolution, Value] | None:
    """A quantised model quantises a convolution's result, only to dequantise it and add the residual."""
    real, dequantizing = _only_map(value, users)
    total, adding = _only_map(real, users)
    scales, inputs, back = dict(convolution.scales or {}), convolution.inputs, real.quantized
    is_bare = "output_scale" in scales and not convolution.activations and "residual" not in inputs
    if not (dequantizing and adding and back and is_bare and value.dtype == inputs["input"].dtype):
        return None
    scale, point = scales.pop("output_scale"), scales.pop("output_zero_point")
    if back[1].axis is not None or (back[1].scale, back[1].zero_point) != (scale, point):
        return None
    rounding = replace(convolution, scales=scales | {"sum_scale": scale, "sum_zero_point": point})
    if not ((extended := _with_map(rounding, real, adding)) and "residual" in extended.inputs):
        return None
    return replace(extended, nodes=[*convolution.nodes, *dequantizing.nodes, *adding.nodes]), total


def _with_map(convolution: Convolution, value: Value, layer: Map) -> Convolution | None:
    [term], inputs, activations, scales = layer.terms, convolution.inputs, convolution.activations, convolution.scales
    if layer.quantizes and layer.quantizes.axis is None and scales is not None:
        output = {"output_scale": layer.quantizes.scale, "output_zero_point": layer.quantizes.zero_point}
        return replace(convolution, scales=scales | output)
    if term.result.dtype != value.dtype or len(activations) == _MOST_ACTIVATIONS:
        return None
    if layer.activation:
        return replace(convolution, activations=(*activations, layer.activation))
    if len(others := [each for each in term.operands if each is not value]) != 1 or others[0].dtype != value.dtype:
        return None
    other, axis = others[0], convolution.feature_axis
    is_per_feature = other.constant is not None and other.shape == along(value.shape, axis, value.shape[axis])
    if term.template.startswith("prelu") and term.operands[0] is value and is_per_feature:
        slopes = {f"slopes{len(activations)}": Value.of(other.constant.ravel())}
        return replace(convolution, inputs=inputs | slopes, activations=(*activations, ks.Activation("prelu")))
    if term.template != "{0} + {1}" or activations:
        return None
    if is_per_feature and "bias" not in inputs and "sum_scale" not in (scales or ()):
        return replace(convolution, inputs=inputs | {"bias": Value.of(other.constant.ravel())})
    if other.shape != value.shape or "residual" in inputs:
        return None
    if scales is not None and (found := other.quantized) and found[1].axis is None:
        other, (scale, zero_point, _) = found
        scales = scales | {"residual_scale": scale, "residual_zero_point": zero_point}
    return replace(convolution, inputs=inputs | {"residual": other}, scales=scales)


def _spelled_activation(value: Value, users: Users) -> tuple[ks.Activation, list[Value]] | None:
    """An activation that several terms make of this value alone; and their results, the last of which is its own."""
    results: list[Value] = []
    terms: list[Term] = []
    while len(terms) < MOST_SPELLING_TERMS:
        pending = {user for each in (value, *results) for user in users[each]}.difference(results)
        first = min(filter(None, pending), key=lambda user: user.serial, default=None)
        if not (first and isinstance(first.layer, Map) and (first.shape, first.dtype) == (value.shape, value.dtype)):
            return None
        results, terms = [*results, first], [*terms, *first.layer.terms]
        if sources(terms) != [value]:
            return None
        is_closed = all(users[each].issubset(results) for each in (value, *results[:-1]))
        if is_closed and (activation := recognized(Map({}, terms).formula())):
            return activation, results
    return None
