"""The functions beside convolution. The conformance suite has their kernels."""

import math

import dpnp
import numpy as np
import pytest

import selector_core as ks
from selector_core.runtime.devices import find_device

from .helpers import assert_close, channels_last, integers, normal, windows

NAN, INF = np.nan, np.inf


def signal(*values):
    return np.array([[values]], np.float32)


@pytest.mark.parametrize("channels", [1, 17])
@pytest.mark.parametrize(
    ("function", "values", "arguments", "expected"),
    [
        (ks.max_pool, [1, 2, 3, 4, 5], {"size": 2, "padding": 1, "ceil_mode": True}, [1, 3, 5]),
        (ks.average_pool, [2, 4, 6, 8], {"size": 3, "stride": 2, "ceil_mode": True}, [4, 7]),
        (ks.max_pool, [-INF, -INF, NAN, 1, 1, NAN], {"size": 2}, [-INF, NAN, NAN]),
        (ks.max_pool, [-3, -2], {"size": 2, "stride": 1, "padding": 1}, [-3, -2, -2]),
        (ks.average_pool, [2, 4], {"size": 2, "padding": 1}, [1, 2]),
        (ks.average_pool, [2, 4], {"size": 2, "padding": 1, "count_include_pad": False}, [2, 4]),
        (ks.pad, [1, 2, 3], {"padding": (2, 1), "mode": " Reflect"}, [3, 2, 1, 2, 3, 2]),
        (ks.resize, [0, 4], {"scale": 2, "mode": "linear"}, [0, 1, 3, 4]),
        (ks.resize, [0, 4, INF], {"size": 5, "mode": "linear", "coordinates": "align_corners"}, [0, 2, 4, INF, INF]),
    ],
)
def test_known_values(function, values, arguments, expected, channels):
    x = channels_last(signal(*values).repeat(channels, 1))
    np.testing.assert_array_equal(function(x, **arguments), signal(*expected).repeat(channels, 1))


def test_results_keep_the_axis_order_and_the_type_of_array():
    x = normal(2, 9, 8, 16)
    expected = windows(np.moveaxis(x, -1, 1), (2, 2), 2).max((-1, -2)).transpose(0, 2, 3, 1)
    y = ks.max_pool(dpnp.asarray(x), 2, layout="NHWC")
    assert (type(y), y.flags.c_contiguous) == (dpnp.ndarray, True)
    np.testing.assert_array_equal(y.asnumpy(), expected)
    out = np.zeros((2, 4, 4, 32), np.float32)
    ks.max_pool(x, 2, layout="NHWC", out=out[..., 16:])
    np.testing.assert_array_equal(out, np.concatenate([0 * expected, expected], -1))


def test_a_long_mean_does_not_stall():
    assert ks.average_pool(np.full((1, 1, 3 << 23), 0.1, np.float32)).item() == pytest.approx(0.1, rel=1e-6)


@pytest.mark.parametrize(("shape", "axis"), [((11,), 0), ((3, 20), -1), ((3, 20), 0), ((2, 3, 4, 9), 2)])
def test_softmax_along_any_axis(shape, axis):
    x = normal(*shape)
    assert_close(ks.softmax(x, axis), np.exp(x) / np.exp(x).sum(axis, keepdims=True))


def test_the_exponential_over_its_whole_range():
    x = np.concatenate([np.linspace(-110, 90, 40_000), [NAN, INF, -INF, 0]]).astype(np.float32)
    with np.errstate(over="ignore"):
        expected = np.exp(x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(ks.elementwise("exp(a)", x), expected, rtol=2**-22, atol=2**-149)


def test_gelu_keeps_its_precision_in_the_tail():
    x = np.concatenate([np.linspace(-12.5, 20, 40_000), [NAN, INF, -1e30, 0]]).astype(np.float32)
    expected = 0.5 * x * np.vectorize(math.erfc)(np.float32(-math.sqrt(0.5)) * x)
    np.testing.assert_allclose(ks.elementwise("gelu(a)", x), expected, rtol=2**-20)


def test_a_formula_broadcasts_and_takes_numbers():
    x, scale = normal(2, 5, 9, dtype=np.float16), normal(5, 1, dtype=np.float16)
    y = ks.elementwise("  S = a*b + c\r\n  S * Sigmoid(s)", x, scale, 0.5)
    s = x.astype(float) * scale + 0.5
    assert y.dtype == np.float16
    assert_close(y, s / (1 + np.exp(-s)), 1e-3)


def test_a_number_may_come_before_the_array_that_sets_the_type():
    result = ks.elementwise("a - b", 2.0, dpnp.ones(3, dtype="f4"))
    assert isinstance(result, dpnp.ndarray)
    assert result.asnumpy().tolist() == [1, 1, 1]


@pytest.mark.parametrize(("function", "dtype"), [(ks.quantize, np.float32), (ks.dequantize, np.uint8)])
@pytest.mark.parametrize("zero_point", [256, -1, 0.5, math.nan])
def test_a_zero_point_must_fit_the_integers(function, dtype, zero_point):
    with pytest.raises(ValueError, match="expected a value of uint8"):
        function(np.ones(3, dtype), 1.0, zero_point)


def test_formulas_that_differ_in_the_sign_of_a_zero():
    x = np.ones(1, np.float32)
    assert [ks.elementwise(formula, x).item() for formula in ("a / 0", "a / -0")] == [INF, -INF]


def test_six_axes_that_cannot_merge():
    x = integers(2, 3, 2, 3, 2, 9, dtype=np.int32)
    out = np.empty((2, 3, 2, 3, 2, 9), np.int32)
    ks.elementwise("a", x[::-1, :, ::-1, :, ::-1], out=out)
    np.testing.assert_array_equal(out, x[::-1, :, ::-1, :, ::-1])


@pytest.mark.parametrize(
    "formula", ["", "a +", "b", "a.real", "__import__('os')", "a; }", "relu(a, 1)", "min(a)", "a" + "+a" * 70, "'a'"]
)
def test_only_formulas_reach_the_program(formula):
    with pytest.raises(ValueError, match=r"formula|activation"):
        ks.elementwise(formula, normal(3))


def test_quantising_rounds_to_even_and_saturates():
    x = np.array([[1, 3, 5, -1, 600], [1, 3, 5, -1, -600]], np.float32)
    q = ks.quantize(x, [2, 1], [1, 0], axis=0, dtype="int8")
    assert q.tolist() == [[1, 3, 3, 1, 127], [1, 3, 5, -1, -128]]
    assert ks.dequantize(q, [2, 1], [1, 0], axis=0).tolist() == [[0, 4, 4, 0, 252], [1, 3, 5, -1, -128]]


def test_quantising_takes_its_type_from_out():
    x, out = np.float32([-3, 200]), np.empty(2, np.int8)
    assert (ks.quantize(x, 1).tolist(), ks.quantize(x, 1, out=out).tolist()) == ([0, 200], [-3, 127])
    with pytest.raises(TypeError, match="out has type"):
        ks.quantize(x, 1, dtype=np.uint8, out=out)
    with pytest.raises(TypeError, match="out has type float32"):
        ks.quantize(x, 1, out=x)


def test_concat_keeps_the_memory_order():
    parts = [channels_last(normal(2, 16, 9, 9)), normal(2, 0, 9, 9), normal(2, 8, 9, 9)]
    y = ks.concat(parts, 1)
    assert y.strides[1] == 4
    np.testing.assert_array_equal(y, np.concatenate(parts, 1))


@pytest.mark.parametrize(("a", "b"), [((7, 9), (9, 20)), ((3, 7, 9), (9, 20)), ((3, 7, 9), (3, 9, 20))])
def test_matmul(a, b):
    a, b = normal(*a), normal(*b[:-2], b[-1], b[-2]).mT
    assert_close(ks.matmul(a, b), a.astype(float) @ b)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: ks.max_pool(x, 2.0), "size is 2.0"),
        (lambda x: ks.max_pool(x, 9), "window spans"),
        (lambda x: ks.max_pool(x, 2, padding=2), "less than the window"),
        (lambda x: ks.max_pool(x[0, 0], 2), "batch, channels"),
        (lambda x: ks.max_pool(x, 2, strides=2), "unexpected argument 'strides'"),
        (lambda x: ks.resize(x), "either a size or a scale"),
        (lambda x: ks.resize(x, scale=0.1), "scale is 0.1"),
        (lambda x: ks.resize(x, 10**6), "takes 8000000000000 bytes"),
        (lambda x: ks.pad(x, 1, value=10**400), "value is too large"),
        (lambda x: ks.elementwise("a * b", x, 10**400), "b is too large"),
        (lambda x: ks.softmax(x, 4), "axis is 4"),
        (lambda x: ks.softmax(x.astype("i1")), "type int8"),
        (lambda x: ks.elementwise("a + b", x, normal(3)), "broadcast"),
        (lambda x: ks.quantize(x, 0), "scale is 0"),
        (lambda x: ks.concat([x, x[..., 1:]], 1), "differ only along axis 1"),
        (lambda x: ks.matmul(x[0], x[0, :, 1:]), "4 columns and b 3 rows"),
        (lambda x: ks.matmul(normal(2, 4, 4), normal(3, 4, 4)), r"\[batch, k, n\]"),
    ],
)
def test_bad_arguments_are_named(call, message):
    x = normal(1, 2, 4, 4)
    ks.max_pool(x, 2)
    with pytest.raises((ValueError, TypeError), match=message):
        call(x)


def test_as_a_gpu_runs_them():
    x, device = channels_last(normal(2, 8, 6, 6)), find_device("cpu").as_gpu()
    for function in (
        lambda **where: ks.average_pool(x, **where),
        lambda **where: ks.resize(x, 9, mode="linear", **where),
        lambda **where: ks.lrn(x, 3, **where),
        lambda **where: ks.elementwise("a * b", x, x[:, :, :1, :1], **where),
    ):
        assert_close(function(device=device), function())


def test_softmax_counts_more_equal_maxima_than_float32_can():
    count = 2**24 + 2**20
    y = ks.softmax(np.zeros((1, count, 4), np.float16), axis=1, log=True)
    assert np.all(y[0, 0] == np.float16(-np.log(count)))


def test_an_out_of_another_type_than_out_dtype_is_refused():
    x = np.ones((1, 2, 3), np.float32)
    with pytest.raises(TypeError, match="out has type float32; expected the out_dtype"):
        ks.elementwise("a", x, out=x.copy(), out_dtype=np.float16)
    with pytest.raises(TypeError, match="out has type float32; expected the out_dtype"):
        ks.reorder(x, out=ks.reorder(x, "byxf"), out_dtype=np.float16)


@pytest.mark.parametrize("layout", ["HWC", " nhwc", "CHW"])
@pytest.mark.parametrize(
    ("function", "arguments"), [(ks.max_pool, {"size": 2}), (ks.pad, {"padding": 1}), (ks.resize, {"scale": 2})]
)
def test_an_image_may_lack_the_batch_if_the_layout_names_its_axes(function, arguments, layout):
    image = normal(6, 8, 4)
    expected = function(image[None], layout=layout, **arguments)[0]
    np.testing.assert_array_equal(function(image, layout=layout, **arguments), expected, strict=True)
    with pytest.raises(ValueError, match="expected 4 axes for this layout, or 3 without the batch"):
        function(image[0], layout=layout, **arguments)


@pytest.mark.parametrize(
    ("function", "name"),
    [(ks.softmax, "log"), (ks.max_pool, "ceil_mode"), (ks.average_pool, "count_include_pad")],
)
def test_a_flag_is_true_or_false(function, name):
    with pytest.raises(TypeError, match=f"{name} is 'no'; expected True or False"):
        function(signal(1, 2), **{name: "no"})


def test_a_border_must_fit_the_integers():
    with pytest.raises(ValueError, match="value is 300; expected a value of uint8"):
        ks.pad(np.ones((1, 1, 2), np.uint8), 1, value=300)


def test_a_formula_in_a_line_may_have_spaces():
    spaced = ks.parse("elementwise formula = s = a - b; s * sigmoid( s ) / -2 a=1x4 b=1x4")
    assert spaced == ks.parse("elementwise a=1x4 b=1x4 formula=s=a-b;s*sigmoid(s)/-2")
