"""Pretrained networks, exported by PyTorch, against ONNX Runtime and onnx's reference."""

import numpy as np
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import selector_onnx
from benchmarks.networks.files import model_file, photographs

from ..helpers import assert_close, normal
from ..networks.models import model_of

CATS = {281, 282, 285}


def check_against_onnx_runtime(model, inputs):
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    assert_close(selector_onnx.load(model).run(inputs)["y"], expected)


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "mobilenetv3"])
def test_the_logits_are_onnx_runtimes(name):
    path, inputs = model_file(name), {"x": photographs()[:1]}
    model = selector_onnx.load(path)
    [logits], [unfused] = model.run(inputs).values(), selector_onnx.load(path, fuse=False).run(inputs).values()
    assert logits.argmax() in CATS
    assert_close(logits, onnxruntime.InferenceSession(path).run(None, inputs)[0], 1e-4)
    assert_close(logits, unfused, 1e-4)
    assert not {"host", "reference"} & {layer.kernel for layer in model.profile(inputs, 1).layers}


def test_an_int8_resnet_is_within_two_percent_of_the_reference():
    """A value that rounds the other way in one layer changes many in the next."""
    path, inputs = model_file("resnet18.int8"), {"x": photographs()[:2]}
    model, [expected] = selector_onnx.load(path), ReferenceEvaluator(str(path)).run(None, inputs)
    [logits] = model.run(inputs).values()
    assert_close(logits, expected, 2e-2)
    np.testing.assert_array_equal(logits.argmax(1), expected.argmax(1))
    assert all(":i8" in layer.problem for layer in model.profile(inputs, 1).layers if layer.problem.startswith("conv"))


@pytest.mark.parametrize(("opset", "operator"), [(9, "Upsample"), (10, "Resize"), (11, "Resize")])
@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize("scale", [2.0, 2.6, 0.7])
def test_the_resizing_of_old_opsets(opset, operator, mode, scale):
    # Upsample only enlarges, and opset 10 does not say which pixel is the nearest when shrinking.
    scales = np.float32([1, 1, *[scale + (opset == 9 or (opset, mode) == (10, "nearest"))] * 2])
    body = f'y = {operator}<mode="{mode}">(x, {"roi, " * (opset > 10)}scales)'
    model, inputs = model_of(body, opset=opset, scales=scales, roi=np.float32([])), {"x": normal(1, 8, 10, 10)}
    check_against_onnx_runtime(model, inputs)


@pytest.mark.parametrize("scale", [2.0, 2.6, 0.7])
def test_tensorflows_nearest_pixels(scale):
    settings = 'coordinate_transformation_mode="tf_half_pixel_for_nn", nearest_mode="floor"'
    constants = {"scales": np.float32([1, 1, scale, scale]), "roi": np.float32([])}
    model = model_of(f"y = Resize<{settings}>(x, roi, scales)", opset=11, **constants)
    check_against_onnx_runtime(model, {"x": normal(1, 8, 10, 10)})


def test_the_excluded_node_case():
    model = model_of(
        "y = AveragePool<kernel_shape=[5,5], strides=[3,3], dilations=[2,2], ceil_mode=1, count_include_pad=1>(x)"
    )
    check_against_onnx_runtime(model, {"x": normal(1, 8, 32, 32)})


@pytest.mark.parametrize("opset", [11, 13, 16])
@pytest.mark.parametrize("settings", ["sampling_ratio=2", "sampling_ratio=0", 'mode="max", sampling_ratio=2'])
def test_regions_inside_and_outside_the_image(opset, settings):
    corners = normal(30, 2) * 12 + 8
    regions = np.hstack([corners, corners + np.abs(normal(30, 2, seed=1)) * 15 + 0.1])
    body = f"y = RoiAlign<output_height=3, output_width=4, spatial_scale=0.5, {settings}>(x, regions, images)"
    model = model_of(body, opset=opset, regions=regions, images=np.arange(30) % 2)
    check_against_onnx_runtime(model, {"x": normal(2, 8, 11, 14)})


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("aligned", [0, 1])
def test_a_grid_inside_and_outside_the_image(mode, padding, aligned):
    body = f'y = GridSample<mode="{mode}", padding_mode="{padding}", align_corners={aligned}>(x, grid)'
    check_against_onnx_runtime(model_of(body, grid=normal(2, 5, 7, 2)), {"x": normal(2, 8, 6, 9)})
