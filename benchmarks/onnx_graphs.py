"""A layer as an ONNX model, for the peers that take one."""

from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from .layers import INPUT_SCALE, INPUT_ZERO_POINT, WEIGHT_SCALE, Layer


def layer_model(layer: Layer, x: np.ndarray, w: np.ndarray, bias: np.ndarray, last: bool, qdq: bool) -> bytes:
    """Channels-last is a Transpose at each end, which the peers fold. `qdq` picks the form of a uint8 layer."""
    nodes: list[Any] = []
    constants: list[Any] = []

    def node(operator: str, *inputs: Any, **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(constants)}"))
            names.append(value if isinstance(value, str) else constants[-1].name)
        nodes.append(helper.make_node(operator, names, [f"value{len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    space = list(range(1, x.ndim - 1))
    geometry = {
        "strides": layer.stride,
        "pads": layer.padding * 2,
        "dilations": layer.dilation,
        "group": layer.groups,
    }
    y = node("Transpose", "x", perm=[0, x.ndim - 1, *space]) if last else "x"
    if layer.dtype != "uint8":
        y = node("Relu", node("ConvTranspose" if layer.transposed else "Conv", y, w, bias, **geometry))
    else:
        # With an output zero point of 0, saturation is the ReLU.
        of_x = np.float32(INPUT_SCALE), np.uint8(INPUT_ZERO_POINT)
        of_w = np.float32(WEIGHT_SCALE), np.int8(0)
        of_y = np.float32(layer.output_scale), np.uint8(0)
        if qdq:
            operands = node("DequantizeLinear", y, *of_x), node("DequantizeLinear", w, *of_w)
            real_bias = (bias * INPUT_SCALE * WEIGHT_SCALE).astype(np.float32)
            y = node("QuantizeLinear", node("Relu", node("Conv", *operands, real_bias, **geometry)), *of_y)
        else:
            y = node("QLinearConv", y, *of_x, w, *of_w, *of_y, bias, **geometry)
    y = node("Transpose", y, perm=[0, *(axis + 1 for axis in space), 1]) if last else y

    element = helper.np_dtype_to_tensor_dtype(x.dtype)
    ends = (
        [helper.make_tensor_value_info("x", element, x.shape)],
        [helper.make_tensor_value_info(y, element, None)],
    )
    graph = helper.make_graph(nodes, layer.name, *ends, constants)
    return bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9).SerializeToString()
    )
