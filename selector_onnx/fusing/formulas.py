"""Joining the element-wise work that is left into longer formulas."""

import numpy as np

import selector_core as ks

from ..layers import Map, Users, Value, sources
from ..tracing import FLOATS

_MOST_TERMS = 12


def merge_into_users(value: Value, layer: Map, users: Users) -> None:
    """Its users have already gone into theirs. Dequantising is quicker done again than read back, so all get it."""
    [term] = layer.terms
    narrows = any(each.dtype.itemsize > value.dtype.itemsize for each in sources([term])[:1])
    if value.dtype not in FLOATS or narrows or not (layer.dequantizes or len(users[value]) == 1):
        return
    for user in [*users[value]]:
        if not (user and isinstance(user.layer, Map) and user.shape == value.shape):
            continue
        terms = [*layer.terms, *user.layer.terms]
        # A formula is computed in float64 only if one of its tensors is.
        keeps_precision = value.dtype != np.float64 or any(each.dtype == np.float64 for each in (user, *sources(terms)))
        if keeps_precision and len(terms) <= _MOST_TERMS and len(sources(terms)) <= len(ks.INPUT_NAMES):
            nodes = [*layer.nodes, *(node for node in user.layer.nodes if node not in layer.nodes)]
            user.layer = Map({}, terms, nodes=nodes)
            users[value].remove(user)
            for source in layer.inputs.values():
                users[source].add(user)
    if not users[value]:
        for source in layer.inputs.values():
            users[source].discard(value)
