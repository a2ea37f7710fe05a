"""Strides, padding, groups and the other forms of a convolution, through the array interface."""

import numpy as np
import pytest

import selector_core as ks

from .helpers import accepting_kernels, assert_close, correlate, normal, windows


def row(*values):
    return np.array(values, np.float32).reshape(1, 1, -1)


@pytest.mark.parametrize(
    ("x", "w", "options"),
    [
        ((2, 6, 50), (9, 6, 5), {"stride": 3, "padding": [(4, 0)]}),
        ((2, 6, 17, 19), (9, 2, 3, 2), {"stride": (2, 1), "dilation": (1, 3), "padding": (1, 2), "groups": 3}),
        ((1, 17, 6, 7, 9), (18, 17, 3, 3, 3), {"dilation": (2, 1, 1), "padding": [(2, 1), (0, 1), (1, 1)]}),
    ],
)
def test_every_kernel_in_each_dimension(x, w, options):
    x, w, bias = normal(*x), normal(*w), normal(w[0])
    sums = correlate(x, w, **options)
    residual = normal(*sums.shape)
    expected = np.maximum(sums + bias.reshape(-1, *[1] * (x.ndim - 2)) + residual, 0)
    for kernel in accepting_kernels(x, w, **options):
        assert_close(ks.conv(x, w, bias, residual=residual, activation="relu", kernel=kernel, **options), expected)


def test_named_padding():
    x = row(1, 2, 3, 4, 5)
    assert ks.conv(x, row(1, 10), padding=" Same ").tolist() == [[[21, 32, 43, 54, 5]]]
    assert ks.conv(x, row(1, 10), padding="valid").tolist() == [[[21, 32, 43, 54]]]
    assert ks.conv(x, row(1, 10), padding="full").tolist() == [[[10, 21, 32, 43, 54, 5]]]


@pytest.mark.parametrize(
    ("mode", "numpy_mode"),
    [("reflect", "reflect"), ("symmetric", "symmetric"), ("replicate", "edge"), ("circular", "wrap")],
)
def test_padding_modes_even_past_the_size_of_the_input(mode, numpy_mode):
    x, w, padding = normal(1, 3, 3, 11), normal(4, 3, 3, 3), [(7, 2), (1, 13)]
    assert_close(ks.conv(x, w, padding=padding, padding_mode=mode), correlate(x, w, padding=padding, mode=numpy_mode))


def test_flip_makes_it_a_true_convolution():
    x, w = normal(40), normal(5)
    assert_close(ks.conv(x, w, flip=True, padding="full"), np.convolve(x.astype(float), w))


def test_an_unbatched_input_and_a_plain_image():
    x, w = normal(1, 3, 9, 12), normal(4, 3, 3, 3)
    assert_close(ks.conv(x[0], w), correlate(x, w)[0])
    assert_close(ks.conv(x[0].transpose(1, 2, 0), w, layout="hwc"), correlate(x, w)[0].transpose(1, 2, 0))
    assert_close(ks.conv(x[0, 0], w[0, 0]), correlate(x[:, :1], w[:1, :1])[0, 0])


def test_split_is_groups_with_an_array_each():
    x, w, bias = normal(1, 6, 8, 8), normal(9, 2, 3, 3), normal(9)
    layer = ks.Conv(np.split(w, 3), np.split(bias, 3))
    assert_close(layer(x), correlate(x, w, groups=3) + bias[:, None, None])
    assert ks.Feature.SPLIT in layer.explain(x).params.required_key().features


def test_a_bias_is_told_by_its_shape_whatever_its_type():
    x, w, bias = normal(2, 3, 8, 8), normal(4, 3, 3, 3), normal(2, 4, 6, 6, dtype=np.float16)
    assert_close(ks.conv(x, w, bias), correlate(x, w) + bias)
    with pytest.raises(ValueError, match=r"bias has shape \(4, 6\); expected \(4,\), or the result's, \(2, 4, 6, 6\)"):
        ks.conv(x, w, bias[0, :, 0])


@pytest.mark.parametrize("options", [{"stride": 2, "padding": 1}, {"stride": (4, 3), "dilation": (1, 2), "groups": 2}])
def test_a_transposed_convolution_is_the_adjoint(options):
    x, w = normal(2, 18, 15, 17), normal(20, 18 // options.get("groups", 1), 3, 3)
    forward = correlate(x, w, **options)
    gradient = normal(*forward.shape)
    back = ks.ConvTranspose(w, **options)(gradient)
    assert np.vdot(back, x[:, :, : back.shape[2], : back.shape[3]]) == pytest.approx(
        np.vdot(forward, gradient), rel=1e-4
    )


@pytest.mark.parametrize("kernel", ["local", "reference"])
def test_local_weights_are_in_their_dense_order(kernel):
    x, w, bias = normal(2, 3, 9, 12), normal(5, 3, 5, 7, 3, 2), normal(5)
    expected = np.einsum("biyxjk,oiyxjk->boyx", windows(x, (3, 2), stride=2, padding=1), w) + bias[:, None, None]
    assert_close(ks.local_conv(x, w, bias, stride=2, padding=1, kernel=kernel), expected)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"flip": "no"}, TypeError, "flip is 'no'"),
        ({"bias": [2**40] * 4}, ValueError, "outside the range of int32"),
        ({"groups": 0}, ValueError, "groups is 0"),
        ({"groups": 3}, ValueError, "groups is 3; expected a divisor of 4"),
        ({"stride": 1.0}, TypeError, "stride is 1.0; expected a whole number"),
        ({"stride": (1, 2, 3)}, ValueError, r"stride is \(1, 2, 3\); expected one value, or one for each of 2"),
        ({"padding": -1}, ValueError, "padding is -1"),
        ({"padding": "big"}, ValueError, "padding is 'big'"),
        ({"padding": 10**6}, ValueError, "the output of shape .* bytes"),
        ({"padding_mode": "edge"}, ValueError, "padding_mode is 'edge'; expected zeros, reflect"),
        ({"dilation": 4}, ValueError, r"w spans \(9, 9\), but x has size \(8, 8\)"),
        ({"w": normal(4, 3, 0, 3)}, ValueError, "w has shape .* expected no empty axis"),
        ({"x": normal(1, 5, 8, 8)}, ValueError, "x has 5 channels; expected 3"),
        ({"x": normal(8, 8)}, ValueError, r"x has shape \(8, 8\); expected 4 axes, or 3"),
        ({"x": np.ones((1, 3, 8, 8), int)}, TypeError, "x has type int64; expected float16"),
        ({"x": "image.png"}, TypeError, "x is a str"),
        ({"residual": normal(1, 4, 8, 8)}, ValueError, r"residual has shape \(1, 4, 8, 8\); expected \(1, 4, 6, 6\)"),
        ({"out": normal(4, 6, 6)}, ValueError, "out has shape"),
        ({"activation": "rleu"}, ValueError, "activation is 'rleu'; expected one of"),
        ({"activation": ("elu", "1); }")}, TypeError, "a parameter of activation elu is '1"),
        ({"activation": ("elu", np.nan)}, ValueError, "expected numbers for alpha"),
        ({"activation": ("elu", 10**400)}, ValueError, "a parameter of activation elu is too large"),
        ({"layout": "NDHWC"}, ValueError, "layout is bzyxf; expected one for 2-D data"),
        ({"device": "toaster"}, ValueError, "device is 'toaster'"),
        ({"strides": 2}, TypeError, "unexpected argument 'strides'"),
        ({"kernel": "local"}, ks.UnsupportedError, "local: needs a filter for each output position"),
    ],
)
def test_a_bad_argument_is_named_with_its_value(change, error, message):
    with pytest.raises(error, match=message):
        ks.conv(**{"x": normal(1, 3, 8, 8), "w": normal(4, 3, 3, 3)} | change)
