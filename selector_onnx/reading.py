"""From a file, bytes or a ModelProto to a checked Graph, by onnx's own libraries."""

import copy
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, inliner, numpy_helper, shape_inference, version_converter

from .graph import Graph, ModelError, Node, frozen, one_line, subgraphs_of, with_inner_nodes
from .signature import TensorSpec

type Source = str | os.PathLike[str] | bytes | bytearray | memoryview | onnx.ModelProto

_OLDEST_OPSET = 13  # that the lowerings know. Older models are converted.
_LARGEST_INLINE_TENSOR = 256  # elements. Shape inference reads the small ones.
_ONNX_ERRORS = onnx.checker.ValidationError, shape_inference.InferenceError, version_converter.ConvertError


def read(source: Source) -> Graph:
    label = f"the model {os.fspath(source)}" if isinstance(source, str | os.PathLike) else "the model"
    try:
        model, folder = _parsed(source)
        return _graph(model, folder)
    except DecodeError as error:
        raise ModelError(f"{label} is cut short, or is not an ONNX file") from error
    except (*_ONNX_ERRORS, RuntimeError, KeyError, ValueError) as error:
        raise ModelError(f"{label} is not valid: {one_line(error)}") from error


def _parsed(source: Source) -> tuple[onnx.ModelProto, Path | None]:
    if isinstance(source, onnx.ModelProto):
        return source, None
    if isinstance(source, bytes | bytearray | memoryview):
        return onnx.load_model_from_string(bytes(source)), None
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"the model is a {type(source).__name__}; expected a path, bytes or a ModelProto")
    path = Path(source).expanduser().absolute()
    return onnx.load_model_from_string(path.read_bytes()), path.parent


def _graph(model: onnx.ModelProto, folder: Path | None) -> Graph:
    if not model.graph.output:
        raise ValueError("it has no outputs")
    constants = {tensor.name: _array(tensor, folder) for tensor in model.graph.initializer}
    constants |= {tensor.values.name: _dense(tensor, folder) for tensor in model.graph.sparse_initializer}
    inputs = [each for each in model.graph.input if each.name not in constants]
    outline = _outline(model, inputs, constants)
    _inline_tensors(outline, folder)
    _check(outline)
    outline = inliner.inline_local_functions(outline, convert_version=True) if outline.functions else outline
    if any(not opset.domain and opset.version < _OLDEST_OPSET for opset in outline.opset_import):
        outline = _converted(outline)
    outline = shape_inference.infer_shapes(outline, check_type=True, strict_mode=True)

    constants |= {tensor.name: _array(tensor, None) for tensor in outline.graph.initializer}
    opsets, described = {each.domain: each.version for each in outline.opset_import}, outline.graph
    return Graph(
        [Node(copy.deepcopy(node), opsets) for node in described.node],
        constants,
        {each.name: TensorSpec.of(each.type) for each in inputs},
        {each.name: TensorSpec.of(each.type) for each in model.graph.output},
        {each.name: TensorSpec.of(each.type) for each in (*described.input, *described.value_info, *described.output)},
    )


def _outline(model: onnx.ModelProto, inputs: list[Any], constants: dict[str, np.ndarray]) -> onnx.ModelProto:
    """The model with its large tensors as inputs, as onnx's tools would copy them, and refuse more than 2 GB.

    It also lacks the shapes that the exporter noted for results, which are often those of one batch size.
    """
    small = [numpy_helper.from_array(a, name) for name, a in constants.items() if a.size <= _LARGEST_INLINE_TENSOR]
    large = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in constants.items()
        if array.size > _LARGEST_INLINE_TENSOR
    ]
    graph = helper.make_graph(model.graph.node, "outline", [*inputs, *large], model.graph.output, small)
    outline = helper.make_model(
        graph, ir_version=max(model.ir_version, 4), opset_imports=model.opset_import, functions=model.functions
    )
    for output in outline.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    for each in (*outline.opset_import, *outline.graph.node):
        each.domain = "" if each.domain == "ai.onnx" else each.domain
    for node in _all_nodes(outline):
        if node.op_type == "MeanVarianceNormalization" and not node.attribute:  # shape inference lacks the default
            node.attribute.append(helper.make_attribute("axes", [0, 2, 3]))
    for size in (size for each in outline.graph.input for size in each.type.tensor_type.shape.dim):
        if size.dim_value < 0:  # which some exporters write for a size that may vary
            size.ClearField("dim_value")
    return outline


def _inline_tensors(outline: onnx.ModelProto, folder: Path | None) -> None:
    """Those within nodes become plain ones, from other files and from sparse forms."""
    for tensor in external_data_helper._get_all_tensors(outline):
        if external_data_helper.uses_external_data(tensor):
            tensor.CopyFrom(numpy_helper.from_array(_array(tensor, folder), tensor.name))
    for node in _all_nodes(outline):
        for attribute in node.attribute if node.op_type == "Constant" else ():
            if attribute.HasField("sparse_tensor"):
                dense = numpy_helper.from_array(_dense(attribute.sparse_tensor, folder))
                attribute.CopyFrom(helper.make_attribute("value", dense))
        for graph in subgraphs_of(node):
            for sparse in graph.sparse_initializer:
                graph.initializer.append(numpy_helper.from_array(_dense(sparse, folder), sparse.values.name))
            graph.ClearField("sparse_initializer")


def _converted(outline: onnx.ModelProto) -> onnx.ModelProto:
    """The converter refuses a mode of Resize that opset 13 dropped, so it goes through in capitals."""
    if any(node.op_type == "Scan" and "" in node.input[:1] for node in outline.graph.node):
        raise ValueError("it has the Scan of opset 8, whose batch axis onnx's converter would lose")
    for attribute in (each for node in outline.graph.node if node.op_type == "Resize" for each in node.attribute):
        if attribute.s == b"tf_half_pixel_for_nn":
            attribute.s = attribute.s.upper()
    return version_converter.convert_version(outline, _OLDEST_OPSET)


def _check(outline: onnx.ModelProto) -> None:
    """The checker insists on shapes for the inputs and outputs, which runtimes do not need."""
    checked = copy.deepcopy(outline)
    for each in (*checked.graph.input, *checked.graph.output):
        if each.type.HasField("tensor_type"):
            each.type.tensor_type.shape.SetInParent()
    if any(not opset.domain and 18 <= opset.version < 21 for opset in checked.opset_import):
        _rename_group_norms(checked)
    onnx.checker.check_model(checked)


def _rename_group_norms(model: onnx.ModelProto) -> None:
    """The checker refuses opset 18's as deprecated, so it sees an operator with the same inputs and outputs."""
    for node in _all_nodes(model):
        if node.op_type == "GroupNormalization" and any(each.name == "num_groups" for each in node.attribute):
            node.op_type = "InstanceNormalization"
            node.ClearField("attribute")


def _all_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    for node in (*model.graph.node, *(node for function in model.functions for node in function.node)):
        yield from with_inner_nodes(node)


def _array(tensor: onnx.TensorProto, folder: Path | None) -> np.ndarray:
    if not tensor.data_type:
        raise ValueError(f"{tensor.name!r} has no type")
    if not external_data_helper.uses_external_data(tensor):
        return frozen(numpy_helper.to_array(tensor))
    location = external_data_helper.ExternalDataInfo(tensor).location
    if folder is None:
        raise ValueError(f"{tensor.name!r} is kept in the file {location!r}, so the model must be loaded by its path")
    try:
        return frozen(numpy_helper.to_array(tensor, str(folder)))
    except (onnx.checker.ValidationError, OSError) as error:
        expected = f"a plain file in the model's folder, {folder}"
        raise ValueError(f"{tensor.name!r} is kept in {location!r}, which is missing or not {expected}") from error


def _dense(sparse: onnx.SparseTensorProto, folder: Path | None) -> np.ndarray:
    values, indices = _array(sparse.values, folder), _array(sparse.indices, folder)
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    places = indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)
    if places.shape != values.shape or not np.all((places >= 0) & (places < dense.size)):
        raise ValueError(f"the sparse tensor {sparse.values.name!r} lacks an index within {dense.shape} for each value")
    dense.put(places, values)
    return frozen(dense)
