"""Integer convolution against ONNX's reference implementation."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

import selector_core as ks

from ..helpers import integers

X, W = integers(2, 18, 9, 9, dtype=np.uint8), integers(20, 9, 3, 3, dtype=np.int8)


def evaluate(operator, *inputs):
    names = [f"input{index}" for index in range(len(inputs))]
    node = helper.make_node(operator, names, ["y"], pads=[1, 2, 1, 0], strides=[1, 2], group=2)
    return ReferenceEvaluator(node).run(None, dict(zip(names, map(np.asarray, inputs), strict=True)))[0]


def convolve(bias=None, out_dtype=None, **quantization):
    geometry = {"padding": [(1, 1), (2, 0)], "stride": (1, 2), "groups": 2}
    return ks.conv(X, W, bias, quantization=ks.Quantization(**quantization), out_dtype=out_dtype, **geometry)


def test_conv_integer():
    y = convolve(out_dtype="int32", input_zero_point=101, weight_zero_point=-7)
    np.testing.assert_array_equal(y, evaluate("ConvInteger", X, W, np.uint8(101), np.int8(-7)), strict=True)


@pytest.mark.parametrize("weight_scale", [np.float32(0.01), np.linspace(0.005, 0.02, 20, dtype=np.float32)])
def test_qlinear_conv(weight_scale):
    bias = np.arange(-10000, 10000, 1000, dtype=np.int32)
    of_x, of_y = (np.float32(0.02), np.uint8(120)), (np.float32(0.15), np.uint8(90))
    expected = evaluate("QLinearConv", X, *of_x, W, weight_scale, np.zeros(weight_scale.shape, np.int8), *of_y, bias)
    y = convolve(
        bias, input_scale=0.02, input_zero_point=120, weight_scale=weight_scale, output_scale=0.15, output_zero_point=90
    )
    difference = np.abs(y.astype(int) - expected)
    assert (difference.max() <= 1, difference.mean() < 1e-3) == (True, True)  # they may differ at ties
