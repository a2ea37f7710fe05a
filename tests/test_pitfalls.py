"""Faults that other convolution libraries have shipped, each on every kernel that accepts it.

Those of pooling, tuning, caches, threads and forks are with the tests of those.
"""

import numpy as np
import pytest

import selector_core as ks

from .helpers import accepting_kernels, slow

# A tiny case is also repeated over many groups, or some kernels would never meet it.
each_width = pytest.mark.parametrize("groups", [slow(1), slow(16), 17])


def row(*values, dtype=np.float32):
    return np.array(values, dtype).reshape(1, 1, -1)


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def check(x, w, expected, groups=1, bias=None, layer=ks.Conv, **options):
    """`expected` is for one feature of one group."""
    if groups > 1:
        x, w, options["groups"] = np.concatenate([x] * groups, 1), np.concatenate([w] * groups), groups
        bias = bias and bias * groups
    kernels = [each.name for each in layer(w, bias, **options).explain(x).candidates if each.accepted]
    assert len(kernels) > 1
    for kernel in kernels:
        y = layer(w, bias, kernel=kernel, **options)(x)
        assert y.shape[2:] == np.shape(expected)
        np.testing.assert_allclose(y, np.broadcast_to(expected, y.shape), 1e-5 * (y.dtype == "f4"), err_msg=kernel)


@each_width
@pytest.mark.parametrize(("weight", "expected"), [(127, 129540), (-128, -130560)])
def test_pairs_of_int8_products_do_not_saturate(weight, expected, groups):
    check(np.full((1, 4, 1, 1), 255, np.uint8), np.full((1, 4, 1, 1), weight, np.int8), [[expected]], groups)


@each_width
def test_padding_is_the_real_zero(groups):
    x, w, expected = (
        np.full((1, 1, 3, 3), 130, np.uint8),
        ones(1, 1, 3, 3, dtype=np.int8),
        np.outer([2, 3, 2], [4, 6, 4]),
    )
    check(x, w, expected, groups, padding=1, quantization=ks.Quantization(input_zero_point=128), out_dtype="int32")


@each_width
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 2, 2, 0, -2, -2]),
        ({"output_zero_point": 1}, [1, 3, 3, 1, -1, -1]),
        ({"rounding": "half_away"}, [1, 2, 3, -1, -2, -3]),
    ],
)
def test_ties(options, expected, groups):
    x, w = row(1, 3, 5, -1, -3, -5, dtype=np.int8), row(1, dtype=np.int8)
    check(x, w, expected, groups, quantization=ks.Quantization(output_scale=2, **options))


@pytest.mark.parametrize("outlier", [1e8, np.inf, np.nan])
def test_an_outlier_stays_in_its_windows(outlier):
    x, expected = ones(1, 16, 6, 6), np.full((4, 4), 144.0)
    x[0, 0, 1, 1] = expected[:2, :2] = outlier
    check(x, ones(16, 16, 3, 3), expected)


def test_borders():
    check(ones(1, 64, 7, 9), ones(64, 64, 3, 3), 64 * np.outer([2, *[3] * 5, 2], [2, *[3] * 7, 2]), padding=1)


def test_vector_tails_do_not_read_past_the_data():
    def amid_nan(*shape):
        return np.pad(ones(np.prod(shape)), 99, constant_values=np.nan)[99:-99].reshape(shape)

    x, w = amid_nan(1, 3, 5, 5), amid_nan(5, 3, 3, 3)
    for kernel in accepting_kernels(x, w):
        np.testing.assert_allclose(ks.conv(x, w, kernel=kernel), np.full((1, 5, 3, 3), 27), 1e-5, err_msg=kernel)


@pytest.mark.parametrize("channels", [slow(1), slow(16), 17])
def test_views_are_not_read_as_dense(channels):
    x = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(1, 1, 2, 3).repeat(channels, 1))
    w = row(1, 10)[None].repeat(channels, 0)
    for view, expected in (x, [[10, 21], [43, 54]]), (x[..., ::-1], [[12, 1], [45, 34]]):
        for kernel in accepting_kernels(view, w, groups=channels):
            y = ks.conv(view, w, groups=channels, kernel=kernel)
            np.testing.assert_allclose(y[0], [expected] * channels, 1e-5, err_msg=kernel)


def test_an_empty_batch_launches_nothing(monkeypatch):
    monkeypatch.setattr(ks.runtime.Device, "run", None)
    assert ks.conv(ones(0, 3, 8, 8), ones(4, 3, 3, 3), padding=1).shape == (0, 4, 8, 8)


@pytest.mark.parametrize(
    ("w", "options", "message"),
    [
        (ones(1, 1, 1), {"groups": 0}, "groups is 0"),
        (ones(1, 1, 0), {}, r"w has shape \(1, 1, 0\)"),
        (ones(1, 1, 7), {"padding": 1}, r"w spans \(7,\), but x has size \(2,\), or \(4,\) with padding"),
    ],
)
def test_impossible_geometry_is_named(w, options, message):
    with pytest.raises(ValueError, match=message):
        ks.conv(row(1, 2), w, **options)


def test_positions_beyond_32_bits():
    x = np.zeros((1, 2, 32768, 32769), np.int8)  # of which only a few pages are ever touched
    x[0, 1, -1, -1] = 7
    check(x, ones(1, 2, 1, 1, dtype=np.int8), [[0, 0], [0, 7]], stride=(32767, 32768), allow_reorder=False)


@each_width
def test_same_padding(groups):
    check(row(1, 2, 3, 4, 5), row(1, 10), [21, 43, 5], groups, stride=2, padding="same")
    check(row(1, 2, 3, 4, 5), row(1, 1, 1), [4, 6, 9, 6, 8], groups, dilation=2, padding="same")


@each_width
def test_output_padding_is_computed_not_filled(groups):
    options = {"stride": 2, "padding": 1, "output_padding": 1}
    check(row(1, 2), row(1, 10, 100), [10.5, 102.5, 20.5, 200.5], groups, [0.5], ks.ConvTranspose, **options)


@each_width
def test_float16_sums_neither_stall_nor_overflow(groups):
    check(*[ones(1, 4096, 1, 1, dtype=np.float16)] * 2, [[4096]], groups)
    check(row(60000, 60000, -60000, dtype=np.float16), ones(1, 1, 3, dtype=np.float16), [60000], groups)


def test_a_function_sees_changed_weights_and_a_layer_keeps_its_own():
    x = ones(1, 8, 3, 3)
    for kernel in accepting_kernels(x, ones(8, 8, 3, 3)):
        layer = ks.Conv(w := ones(8, 8, 3, 3), kernel=kernel)
        ks.conv(x, w, kernel=kernel)
        w[3, 4, 1, 1] = 11
        assert ks.conv(x, w, kernel=kernel).ravel().tolist() == pytest.approx([72, 72, 72, 82, 72, 72, 72, 72], 1e-5)
        assert layer(x).ravel().tolist() == pytest.approx([72] * 8, 1e-5)
