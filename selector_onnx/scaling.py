"""Putting constant scales and shifts into weights, at load."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from .graph import Graph, Node, frozen


def fold_scales(graph: Graph) -> None:
    """Batch norms, and arithmetic with a constant for each feature, go into the convolution or batch norm before."""
    readers, folded, nodes = graph.readers(), set(), []
    for node in graph.nodes:
        if node in folded:
            continue
        while len(after := readers[node.outputs[0]]) == 1 and after[0] and (merged := _merged(graph, node, after[0])):
            folded.add(after[0])
            for name in node.inputs[1:]:  # frees the old weights at once
                if len(readers[name]) <= 1 and name not in merged.inputs:
                    graph.constants.pop(name, None)
            node = merged
        nodes.append(node)
    graph.nodes = nodes
    graph.drop_unused()


def batch_norm_terms(arrays: Sequence[np.ndarray], epsilon: float) -> tuple[np.ndarray, np.ndarray]:
    """The factor and the addend for each feature, in float64."""
    scale, shift, mean, variance = arrays
    factors = scale / np.sqrt(variance.astype(np.float64) + epsilon)
    return factors, shift - mean * factors


def _merged(graph: Graph, node: Node, after: Node) -> Node | None:
    """Both as one, with new weights and a new bias. A batch norm's are its scale and its shift."""
    if node.op not in ("Conv", "ConvTranspose", "BatchNormalization") or not _has_constant_terms(graph, node):
        return None
    weights, bias, *_ = [graph.constants[name] for name in node.inputs[1:] if name] + [0.0]
    is_norm, groups = node.op == "BatchNormalization", node.attributes.get("group", 1)
    inferred = graph.inferred.get(node.outputs[0])
    rank = len(inferred.shape or ()) if is_norm and inferred else weights.ndim
    features = weights.shape[1] * groups if node.op == "ConvTranspose" else len(weights)
    is_valid = rank >= 2 and groups >= 1 and not len(weights) % groups
    if not (is_valid and (terms := _terms(graph, after, node.outputs[0], features, rank))):
        return None
    factors, addends = (np.broadcast_to(each, features) for each in terms)
    by_group = weights.reshape(groups, len(weights) // groups, *weights.shape[1:2] or [1], -1)
    feature_shape = (groups, 1, -1, 1) if node.op == "ConvTranspose" else (groups, -1, 1, 1)
    scaled = (by_group * factors.reshape(feature_shape)).reshape(weights.shape)
    arrays = [array.astype(weights.dtype) for array in (scaled, bias * factors + addends)]
    if not all(np.isfinite(array).all() for array in arrays):
        return None
    names = [_new_constant(graph, f"{after.outputs[0]}.{n}", a) for n, a in zip(("w", "bias"), arrays, strict=True)]
    return node.rewired([node.inputs[0], *names, *node.inputs[3:]], after.outputs[:1])


def _has_constant_terms(graph: Graph, node: Node) -> bool:
    is_inference = not (node.attributes.get("training_mode") or any(node.outputs[1:]))
    return is_inference and graph.constants.keys() >= set(filter(None, node.inputs[1:]))


def _terms(graph: Graph, node: Node, source: str, features: int, rank: int) -> tuple[Any, Any] | None:
    """The factor and the addend for each feature, if that is all that the node does to `source`."""
    others = [graph.constants.get(name) for name in node.inputs if name != source]
    if node.op == "BatchNormalization" and _has_constant_terms(graph, node):
        arrays = [graph.constants[name] for name in node.inputs[1:]]
        fits = all(array.shape == (features,) for array in arrays)
        return batch_norm_terms(arrays, node.attributes.get("epsilon", 1e-5)) if fits else None
    if len(others) != 1 or (constant := others[0]) is None or constant.ndim > rank:
        return None
    if constant.size != 1 and (1,) * (rank - constant.ndim) + constant.shape != (1, features, *[1] * (rank - 2)):
        return None
    values, is_first = constant.ravel().astype(np.float64), node.inputs[0] == source
    if node.op == "Div":
        return (1 / values, 0.0) if is_first and values.all() else None
    if node.op == "Sub":
        return (1.0, -values) if is_first else (-1.0, values)
    return {"Mul": (values, 0.0), "Add": (1.0, values)}.get(node.op)


def _new_constant(graph: Graph, wanted: str, array: np.ndarray) -> str:
    taken = graph.constants, graph.inferred, graph.inputs
    name = next(name for n in itertools.count() if not any((name := f"{wanted}.{n}") in names for names in taken))
    graph.constants[name] = frozen(array)
    return name
