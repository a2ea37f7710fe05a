"""Common operators in NumPy. onnx's reference is slow for some, and refuses empty tensors for others.

Each is a function of the node's inputs and, by name, its attributes. It returns its output, or a tuple of them.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable
from typing import Any

import onnx
from onnx.reference.op_run import OpRun

from . import indexing, sampling, suppressing, upsampling
from .looping import Loop

_OPERATORS: dict[str, Callable[..., Any]] = {
    **{"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul},
    **{"And": operator.and_, "Or": operator.or_, "Xor": operator.xor, "Equal": operator.eq},
    **{"Less": operator.lt, "LessOrEqual": operator.le, "Greater": operator.gt, "GreaterOrEqual": operator.ge},
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
}
FUNCTIONS = _OPERATORS | indexing.FUNCTIONS | sampling.FUNCTIONS | suppressing.FUNCTIONS | upsampling.FUNCTIONS
# The values of these attributes that the functions take. Any other is left to the reference.
_TAKEN_VALUES: dict[str, list[Any]] = {
    "reduction": ["none", *indexing.REDUCTIONS],
    "to": [getattr(onnx.TensorProto, name) for name in ("FLOAT", "DOUBLE", "INT32", "INT64")],
}


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    values = {attribute.name: onnx.helper.get_attribute_value(attribute) for attribute in node.attribute}
    return {name: v.decode(errors="replace") if isinstance(v, bytes) else v for name, v in values.items()}


def function_for(node: onnx.NodeProto, opset: int) -> Callable[..., Any] | None:
    """With its attributes bound; or None if the node is left to the reference."""
    function, attributes = None if node.domain else FUNCTIONS.get(node.op_type), attributes_of(node)
    if node.op_type == "RoiAlign" and opset < 16:  # the reference would take the later default
        attributes["coordinate_transformation_mode"] = "output_half_pixel"
    if not function or any(attributes[name] not in each for name, each in _TAKEN_VALUES.items() if name in attributes):
        return None
    try:
        inspect.signature(function).bind_partial(**attributes)
    except TypeError:  # an attribute from a later opset
        return None
    return functools.partial(function, **attributes)


def for_subgraphs(nodes: Iterable[onnx.NodeProto], opset: int) -> list[type]:
    """The reference runs the bodies of If and Loop, and takes these classes for the operators with their names."""
    others = {node.op_type for node in nodes if not function_for(node, opset)}
    return [Loop, *(each for each in _IN_SUBGRAPHS if each.__name__ not in others)]


class _InSubgraph(OpRun):  # type: ignore[misc]
    op_domain = ""

    def __init__(self, node: onnx.NodeProto, settings: dict[str, Any]) -> None:
        super().__init__(node, settings)
        self._function: Any = function_for(node, settings["opsets"][""])

    def _run(self, *inputs: Any, **attributes: Any) -> tuple[Any, ...]:
        results = self._function(*inputs)
        return results if isinstance(results, tuple) else (results,)


_IN_SUBGRAPHS = [type(name, (_InSubgraph,), {}) for name in FUNCTIONS]
