"""Common operators in NumPy. onnx's reference is slow for some, and wrong or refuses empty tensors for others.

Each is a function of the node's inputs and, by name, its attributes. It returns its output, or a tuple of them.
"""

import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

import onnx

from . import control, indexing, pooling, reducing, sampling, scaling, suppressing, upsampling

_OPERATORS: dict[str, Callable[..., Any]] = {
    **{"Add": operator.add, "Sub": operator.sub, "Mul": operator.mul},
    **{"And": operator.and_, "Or": operator.or_, "Xor": operator.xor, "Equal": operator.eq},
    **{"Less": operator.lt, "LessOrEqual": operator.le, "Greater": operator.gt, "GreaterOrEqual": operator.ge},
    "Identity": lambda x: x,
    "Optional": lambda x=None, type=None: x,  # the reference wraps it in a list, which its other operators do not undo
}
_MODULES = control, indexing, pooling, reducing, sampling, scaling, suppressing, upsampling
FUNCTIONS = _OPERATORS | {name: function for module in _MODULES for name, function in module.FUNCTIONS.items()}
# The values of these attributes that the functions take. Any other is left to the reference.
_TAKEN_VALUES: dict[str, list[Any]] = {
    "block_size": [0],
    "saturate": [1],
    "reduction": ["none", *indexing.REDUCTIONS],
    "to": [getattr(onnx.TensorProto, name) for name in ("FLOAT", "DOUBLE", "INT32", "INT64")],
}


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: _plain(onnx.helper.get_attribute_value(attribute)) for attribute in node.attribute}


def _plain(value: Any) -> Any:
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def function_for(node: onnx.NodeProto, opset: int) -> Callable[..., Any] | None:
    """With its attributes bound; or None if the node is left to the reference."""
    function, attributes = None if node.domain else FUNCTIONS.get(node.op_type), attributes_of(node)
    if node.op_type == "RoiAlign" and opset < 16:  # the reference would take the later default
        attributes["coordinate_transformation_mode"] = "output_half_pixel"
    elif node.op_type == "MaxPool":
        attributes["gives_indices"] = len(node.output) > 1
    elif node.op_type == "BatchNormalization" and len(node.output) > 1:  # it trains
        return None
    if not function or any(attributes[name] not in each for name, each in _TAKEN_VALUES.items() if name in attributes):
        return None
    try:
        inspect.signature(function).bind_partial(**attributes)
    except TypeError:  # an attribute from a later opset
        return None
    return functools.partial(function, **attributes)
