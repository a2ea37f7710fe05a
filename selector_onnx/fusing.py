"""Putting element-wise work into the convolution beside it, or together. A value that is needed elsewhere stays."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

import selector_core as ks

from .layers import Convolution, Map, Term, Unary, Value, find_users, needed_values, sources
from .lowering.quantizing import dequantized
from .recognizing import MOST_SPELLING_TERMS, recognized
from .tracing import FLOATS, along

Users = dict[Value, set[Value | None]]

_MOST_TERMS, _MOST_ACTIVATIONS = 12, 4
_RELU, _SCALING = ks.Activation.of("relu"), ("{0} * {1}", "{0} * {1} + {2}")


def fuse(outputs: Collection[Value], has_prologues: bool) -> None:
    users = find_users(outputs)
    for value in needed_values(outputs):
        if isinstance(value.layer, Unary):
            _pool_first(value, value.layer, users)
        elif isinstance(value.layer, Convolution):
            _enlarge_last(value, value.layer, users)
    users = find_users(outputs)
    for value in needed_values(outputs):
        if isinstance(convolution := value.layer, Convolution) and (fused := _extended(convolution, value, users)):
            fused_layer, result = fused
            result.layer = fused_layer  # which this loop comes to later, and extends again
    users = find_users(outputs)
    for value in needed_values(outputs) if has_prologues else ():
        if isinstance(value.layer, Convolution):
            value.layer = _with_prologue(value.layer, value, users) or value.layer
    users = find_users(outputs)
    for value in reversed(needed_values(outputs)):
        if isinstance(value.layer, Map):
            _merge_into_users(value, value.layer, users)


def _pool_first(value: Value, pool: Unary, users: Users) -> None:
    between, params = pool.inputs["input"], pool.params
    if not (isinstance(convolution := between.layer, Convolution) and isinstance(params, ks.PoolParams)):
        return
    is_mean = params.mode == "average" and not params.counts_padding and max(params.dilation) == 1
    if is_mean and _commute(convolution, between, pool) and users[between] == {value} and value.size < between.size:
        x = convolution.inputs["input"]
        between.shape, between.is_image = (*x.shape[:2], *value.shape[2:]), x.is_image
        between.layer = replace(pool, inputs={"input": x})
        value.layer = replace(convolution, inputs=convolution.inputs | {"input": between})


def _enlarge_last(value: Value, convolution: Convolution, users: Users) -> None:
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


def _extended(convolution: Convolution, value: Value, users: Users) -> tuple[Convolution, Value] | None:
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
    scales, inputs, back = dict(convolution.scales or {}), convolution.inputs, dequantized(real)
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


def _with_prologue(convolution: Convolution, value: Value, users: Users) -> Convolution | None:
    """A 1x1 convolution takes a factor for each channel, as of a batch norm or a squeeze-and-excite, and a ReLU."""
    given, weights = convolution.inputs["input"], convolution.inputs["weights"]
    is_pointwise = set(weights.shape[2:]) == {1} and convolution.geometry.get("groups", 1) == 1
    is_plain = convolution.scales is None and convolution.feature_axis == 1 and given.is_image
    if not (is_pointwise and is_plain and users[given] == {value}) or convolution.inputs.get("residual") is given:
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
    if scales is not None and (found := dequantized(other)) and found[1].axis is None:
        other, scales = (
            found[0],
            scales | {"residual_scale": found[1].scale, "residual_zero_point": found[1].zero_point},
        )
    return replace(convolution, inputs=inputs | {"residual": other}, scales=scales)


def _spelled_activation(value: Value, users: Users) -> tuple[ks.Activation, list[Value]] | None:
    """An activation that several terms make of this value alone; and their results, the last of which is its own."""
    results: list[Value] = []
    terms: list[Term] = []
    while len(terms) < MOST_SPELLING_TERMS:
        pending = {user for each in (value, *results) for user in users[each]}.difference(results)
        first = min(filter(None, pending), key=lambda user: user.rank, default=None)
        if not (first and isinstance(first.layer, Map) and (first.shape, first.dtype) == (value.shape, value.dtype)):
            return None
        results, terms = [*results, first], [*terms, *first.layer.terms]
        if sources(terms) != [value]:
            return None
        is_closed = all(users[each].issubset(results) for each in (value, *results[:-1]))
        if is_closed and (activation := recognized(Map({}, terms).formula())):
            return activation, results
    return None


def _merge_into_users(value: Value, layer: Map, users: Users) -> None:
    """Its users have already gone into theirs. Dequantising is quicker done again than read back, so all get it."""
    [term] = layer.terms
    narrows = any(each.dtype.itemsize > value.dtype.itemsize for each in sources([term])[:1])
    if value.dtype not in FLOATS or narrows or not (layer.dequantizes or len(users[value]) == 1):
        return
    for user in [*users[value]]:
        if not (user and isinstance(user.layer, Map) and user.shape == value.shape):
            continue
        terms = [*layer.terms, *user.layer.terms]
        if len(terms) <= _MOST_TERMS and len(sources(terms)) <= len(ks.INPUT_NAMES):
            nodes = [*layer.nodes, *(node for node in user.layer.nodes if node not in layer.nodes)]
            user.layer = Map({}, terms, nodes=nodes)
            users[value].remove(user)
            for source in layer.inputs.values():
                users[source].add(user)
    if not users[value]:
        for source in layer.inputs.values():
            users[source].discard(value)
