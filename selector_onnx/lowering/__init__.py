"""From ONNX's operators to layers.

A lowering takes a Trace, the node's inputs and, by name, its attributes. It returns its outputs, or raises Unsupported.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ..graph import Node
from ..layers import Value
from ..tracing import Trace, Unsupported, require
from . import arithmetic, normalizing, products, quantizing, resampling, views

LOWERINGS: dict[str, Callable[..., Any]] = {
    **arithmetic.LOWERINGS,
    **normalizing.LOWERINGS,
    **products.LOWERINGS,
    **quantizing.LOWERINGS,
    **resampling.LOWERINGS,
    **views.LOWERINGS,
}
# Those that are worth a pipeline of their own after work on the host.
HEAVY = {*products.LOWERINGS, *resampling.LOWERINGS, "LRN"} - {"Pad", "ReduceMax", "ReduceMean", "ReduceSum"}

_signature = functools.cache(inspect.signature)


def lower(trace: Trace, node: Node, inputs: Sequence[Value | None], wanted: Sequence[bool]) -> list[Value]:
    """`wanted` says which of the node's outputs are used."""
    lowering, trace.node = LOWERINGS[node.op], node
    try:
        _signature(lowering).bind(trace, *inputs, **node.attributes)
    except TypeError:  # an attribute from a later opset
        raise Unsupported from None
    try:
        results = lowering(trace, *inputs, **node.attributes)
    except (ValueError, TypeError, IndexError, ZeroDivisionError) as error:
        raise node.failure(error) from error
    results = results if isinstance(results, list) else [results]
    require(not any(wanted[len(results) :]))
    return results
