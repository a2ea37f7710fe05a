"""Computing once, at load, the nodes that read only constants."""

from typing import Any

import numpy as np

from .graph import Graph, Node, frozen

_WITH_WEIGHTS = "Conv", "ConvTranspose", "Gemm", "MatMul"


def fold_constants(graph: Graph) -> None:
    """Quantised weights stay as they are if they meet quantised data, for the integer kernels."""
    readers, makers = graph.readers(), {name: node.op for node in graph.nodes for name in node.outputs}

    def gives_integer_weights(node: Node) -> bool:
        return node.op == "DequantizeLinear" and all(
            each
            and each.op in _WITH_WEIGHTS
            and each.inputs[1] == node.outputs[0]
            and makers.get(each.inputs[0]) == node.op
            for each in readers[node.outputs[0]]
        )

    kept = []
    for node in graph.nodes:
        if graph.constants.keys() >= set(node.reads) and node.is_deterministic and not gives_integer_weights(node):
            results = node.evaluate(graph.constants)
            graph.constants |= {name: frozen(_in_c_order(each)) for name, each in results.items()}
        else:
            kept.append(node)
    graph.nodes = kept
    graph.drop_unused()


def _in_c_order(value: Any) -> Any:
    return np.asarray(value, order="C") if isinstance(value, np.ndarray) else value
