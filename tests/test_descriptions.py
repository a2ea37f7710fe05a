"""Tensor descriptors, keys, and the one-line form of a problem."""

import numpy as np
import pytest

import selector_core as ks
from selector_core import DType, Feature, Layout, TensorDesc

from .helpers import AVX2


@pytest.mark.parametrize(
    ("layout", "index"),
    [
        ("bfyx", lambda b, f, y, x: ((b * 20 + f) * 4 + y) * 5 + x),
        ("byxf", lambda b, f, y, x: ((b * 4 + y) * 5 + x) * 20 + f),
        ("yxfb", lambda b, f, y, x: ((y * 5 + x) * 20 + f) * 2 + b),
        ("fyxb", lambda b, f, y, x: ((f * 4 + y) * 5 + x) * 2 + b),
        ("byxf_af32", lambda b, f, y, x: ((b * 4 + y) * 5 + x) * 32 + f),
        ("bfyx_f16", lambda b, f, y, x: (((b * 2 + f // 16) * 4 + y) * 5 + x) * 16 + f % 16),
    ],
)
def test_each_layout_places_elements_by_its_formula(layout, index):
    tensor = TensorDesc.dense(DType.F32, (2, 20, 4, 5), Layout.of(layout))
    np.testing.assert_array_equal(tensor.positions(), index(*np.indices(tensor.shape)))


def test_pads_become_pitches_and_an_offset():
    tensor = TensorDesc.padded(DType.F32, (1, 2, 3, 4), Layout.BFYX, ((0, 0), (0, 0), (1, 1), (2, 0)))
    assert (tensor.pitches, tensor.offset, tensor.has_pitches) == ((60, 30, 6, 1), 8, True)


def test_the_layout_is_read_from_the_strides():
    x = np.zeros((2, 3, 4, 5), np.float32)
    views = x, x[:, :, 1:], x.transpose(0, 3, 1, 2), x.transpose(3, 2, 0, 1), x[..., ::-1], x[..., ::2]
    assert [str(ks.describe(view).layout) for view in views] == ["bfyx", "bfyx", "byxf", "yxfb", "strided", "strided"]


def test_a_line_may_be_typed_loosely():
    clean = "conv x=1x8x9x9:f16:byxf w=4x8x3x3:f16 padding=1 bias act=leaky_relu:0.1+tanh"
    loose = (
        "\ufeff CONV\tX = 1 x 8 x 9 x 9 : NHWC : Float16  w=4,8,3,3:F16 act=LeakyReLU:0.1 + Tanh Bias padding=same\r\n"
    )
    assert str(ks.parse(loose)) == clean


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "the operation is ''"),
        ("conv w=1x1x1", "lacks x="),
        ("conv x=1x1xq w=1x1x1", "cannot read x='1x1xq'"),
        ("conv x=1x1x4 w=1x1x1 strid=2", "no field 'strid'"),
        ("conv x=1x1x4 w=1x1x1 x=1x1x5", "gives 'x' twice"),
        ("conv x=1x1x4:f8 w=1x1x1", "has type f8"),
        ("softmax x=4x3x2:strided:p1,12,4 out=4x3", "out has shape"),
        ("elementwise a=4 formula=pow(a)", "pow of one value"),
        ("conv x=1x2x4:p4,2,1 w=1x2x1", "do not fit layout bfyx"),
    ],
)
def test_a_bad_line_names_its_fault(line, message):
    with pytest.raises(ValueError, match=message):
        ks.parse(line)


@pytest.mark.parametrize(
    ("line", "feature"),
    [
        ("x=2x4x8 w=4x4x3", Feature.BATCHING),
        ("x=1x4x8:o1 w=4x4x3", Feature.OFFSET),
        ("x=1x4x8:byxf_af32 w=4x4x3", Feature.PITCHES),
        ("x=1x4x8 w=4x4x3 out=f16", Feature.DIFFERENT_TYPES),
        ("x=1x4x8 w=4x4x3:f16", Feature.DIFFERENT_INPUT_WEIGHTS_TYPES),
        ("x=1x4x8 w=4x4x3 bias", Feature.BIAS_PER_FEATURE),
        ("x=1x4x8 w=4x4x3 bias=1x4x6:f16", Feature.BIAS_PER_OUTPUT),
        ("x=1x4x8x8x8 w=4x4x3x3x3 dilation=2x1x1", Feature.DILATION),  # along z alone
        ("x=1x4x8 w=4x2x3 groups=2", Feature.GROUPED),
        ("x=1x32x8 w=32x2x3 groups=16", Feature.DEPTHWISE_SEPARABLE),
        ("x=1x4x8 w=4x2x3 groups=2 split", Feature.SPLIT),
        ("x=1x4x8 w=4x4x3 flip", Feature.FLIP),
        ("x=1x4x8 w=4x4x3 transposed", Feature.TRANSPOSED),
        ("x=1x4x8 w=4x4x6x3 local", Feature.LOCAL),
        ("x=1x4x8 w=4x4x3 padding=1 padding_mode=reflect", Feature.PADDING_MODE),
        ("x=1x4x8:i8 w=4x4x3:i8 quant", Feature.QUANTIZATION),
        ("x=1x4x8:i8 w=4x4x3:i8 quant=calibration", Feature.CALIBRATION),
        ("x=1x4x8:i8 w=4x4x3:i8 quant=zero_points", Feature.ZERO_POINTS),
    ],
)
def test_each_capability_is_a_feature_that_a_kernel_must_claim(line, feature):
    assert feature not in ks.parse("conv x=1x4x8 w=4x4x3").required_key().features
    everything = list(DType), list(DType), list(DType), list(Layout), list(Layout)
    required = ks.parse(f"conv {line}").required_key()
    assert ks.ParamsKey(*everything, ~feature).missing(required, AVX2.features) == [f"feature {feature.name.lower()}"]
