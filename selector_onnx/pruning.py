"""Work that exporters leave in a graph, but that no output needs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import onnx

from .graph import Graph, Node, reads_of, subgraphs_of
from .host import attributes_of


def merge_repeats(graph: Graph) -> None:
    """Of nodes that do the same to the same tensors, the first stands for all."""
    with_subgraphs = [node for node in graph.nodes if any(subgraphs_of(node.proto))]
    named_elsewhere = {*graph.outputs, *(name for node in with_subgraphs for name in node.reads)}
    firsts, names, kept = dict[Hashable, Node](), dict[str, str](), []
    for node in graph.nodes:
        if not names.keys().isdisjoint(node.inputs):
            node = node.rewired([names.get(name, name) for name in node.inputs], node.outputs)
        attributes = [each.SerializeToString() for each in node.proto.attribute]
        first = firsts.setdefault((node.op, *node.inputs, *attributes, *map(bool, node.outputs)), node)
        if first is not node and node.is_deterministic and named_elsewhere.isdisjoint(node.outputs):
            names |= zip(node.outputs, first.outputs, strict=True)
        else:
            kept.append(node)
    graph.nodes = kept


def shorten_suppressions(graph: Graph) -> None:
    """Detectors suppress among all their boxes, and then keep the first few hundred. So suppression may stop at those.

    It gets the attribute `rows_read`, which is ours, where only a Slice reads its rows.
    """
    cuts = {node.inputs[0]: rows for node in graph.nodes if (rows := _rows_kept(node, graph.constants))}
    may_change = "If", "NonMaxSuppression"
    graph.nodes = [node.rewired(node.inputs, node.outputs) if node.op in may_change else node for node in graph.nodes]
    _mark([node.proto for node in graph.nodes], graph.outputs, cuts)  # on those copies, before anything reads them


def _rows_kept(node: Node, constants: Mapping[str, Any]) -> int | None:
    """If it is x[:rows]. At least 2, as a Squeeze on the way would drop an axis of 1."""
    if node.op != "Slice" or not all(name in constants for name in node.inputs[1:] if name):
        return None
    given = {index: constants[name].tolist() for index, name in enumerate(node.inputs[1:]) if name}
    match given[0], given[1], given.get(2, [0]), given.get(3, [1]):
        case [0], [rows], [0], [1] if rows > 0:
            return max(rows, 2)
    return None


def _mark(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str], rows_read: dict[str, int]) -> None:
    uses = Counter([*outputs, *(name for node in nodes for name in reads_of(node))]) if rows_read else {}
    for node in reversed(nodes):
        for index, name in enumerate(node.output):
            if name not in rows_read or uses[name] > 1 or node.domain:
                continue
            if node.op_type == "NonMaxSuppression":
                node.attribute.append(onnx.helper.make_attribute("rows_read", rows_read[name]))
            elif node.op_type == "If":
                for branch in subgraphs_of(node):
                    results = [each.name for each in branch.output]
                    _mark(branch.node, results, {results[index]: rows_read[name]})
            elif _keeps_rows(node):
                rows_read[node.input[0]] = rows_read[name]


def _keeps_rows(node: onnx.NodeProto) -> bool:
    picks_columns = node.op_type == "Gather" and attributes_of(node).get("axis", 0) > 0
    return picks_columns or node.op_type in ("Cast", "Identity", "Squeeze")
