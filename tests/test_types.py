"""Element types and quantisation."""

import dpnp
import numpy as np
import pytest

import selector_core as ks

from .helpers import accepting_kernels, assert_close, correlate, integers, normal


def row(values, dtype):
    return np.array(values, dtype).reshape(1, 1, -1)


def on_every_kernel(x, w, bias=None, **options):
    """The result, which all kernels must agree on to the bit."""
    first, *others = (
        ks.conv(x, w, bias, kernel=kernel, **options) for kernel in accepting_kernels(x, w, bias, **options)
    )
    assert others
    for other in others:
        np.testing.assert_array_equal(other, first, strict=True)
    return first


@pytest.mark.parametrize(
    ("x", "w", "result"),
    [
        ("f2", "f4", "f2"),
        ("f4", "f8", "f4"),
        ("f4", "f2", "f4"),
        ("f8", "f4", "f8"),
        ("f4", "i8", "f4"),
        ("u1", "f8", "f4"),
        ("u1", "i1", "i4"),
        ("i1", "i8", "i4"),
    ],
)
def test_default_output_types(x, w, result):
    y = ks.conv(row([1, 2, 3], x), row([4, 5], w))
    np.testing.assert_array_equal(y, row([14, 23], result), strict=True)


def test_out_dtype_is_spelled_as_in_numpy():
    x = row([1], np.uint8)
    assert [ks.conv(x, x, out_dtype=name).dtype for name in (float, "<f2", "Int8 ")] == [
        np.float64,
        np.float16,
        np.int8,
    ]
    with pytest.raises(TypeError, match="out_dtype has type int64"):
        ks.conv(x, x, out_dtype="i8")


def test_a_toy_problem_has_exact_results():
    assert ks.conv(np.ones((5, 5), np.float32), np.ones((2, 2), np.float32)).tolist() == [[4] * 4] * 4


def test_wider_weights_are_cast_to_the_input():
    x, w = normal(1, 8, 30, dtype=np.float16), normal(8, 8, 3)
    assert_close(ks.conv(x, w, out_dtype="float32"), correlate(x, w.astype(np.float16)))


def test_float64_is_computed_in_float64():
    x, w = normal(1, 20, 14, 14, dtype=np.float64), normal(20, 20, 3, 3, dtype=np.float64)
    for kernel in accepting_kernels(x, w):
        assert_close(ks.conv(x, w, kernel=kernel), correlate(x, w), relative_l2=1e-5 * 2.0**-29)


def test_integer_sums_are_exact_over_the_full_range():
    x = np.full((1, 601, 1), 255, np.uint8)  # the weights keep their sign, and the sums pass 2^24
    w = np.array([127, -128], np.int8).repeat(601).reshape(2, 601, 1)
    assert on_every_kernel(x, w, np.array([2, 1], np.int32)).ravel().tolist() == [
        601 * 255 * 127 + 2,
        -601 * 255 * 128 + 1,
    ]


def test_narrow_outputs_saturate():
    assert on_every_kernel(row([100, -100, 3], np.int8), row([2], np.int8), out_dtype="int8").tolist() == [
        [[127, -128, 6]]
    ]
    assert ks.conv(row([300, -4, 2.5, np.nan], np.float32), [[[1.0]]], out_dtype=np.uint8).tolist() == [
        [[255, 0, 2, 0]]
    ]


def test_sums_that_could_overflow_int32_are_refused():
    with pytest.raises(ValueError, match="overflow int32"):
        ks.conv(np.zeros((1, 70000, 1), np.uint8), np.full((1, 70000, 1), 127, np.int8))
    assert ks.conv(np.full((1, 70000, 1), 255, np.uint8), np.ones((1, 70000, 1), np.int8)).item() == 70000 * 255


@pytest.mark.parametrize("bias_type", [None, np.int32, np.float32])
def test_the_formula_on_the_int8_depthwise_kernel(bias_type):
    """Scales apply with any bias or none, an int32 bias is scaled, and the activation comes before the rounding."""
    rng, per_feature = np.random.default_rng(0), (slice(None), None, None)
    x, w, residual = (
        integers(2, 40, 9, 9, dtype=np.int8),
        integers(40, 1, 3, 3, dtype=np.int8),
        integers(2, 40, 9, 9, dtype=np.uint8),
    )
    weight_scale, output_scale, weight_zero_point = (
        rng.uniform(0.01, 0.02, 40),
        rng.uniform(0.1, 0.3, 40),
        rng.integers(-9, 9, 40),
    )
    bias = bias_type and rng.uniform(-20, 20, 40).astype(bias_type)
    real = (
        correlate(x.astype(int) + 5, w - weight_zero_point[:, None, None, None], 40, padding=1)
        * 0.05
        * weight_scale[per_feature]
    )
    if bias_type:
        real += (bias * (0.05 * weight_scale if bias_type is np.int32 else 1))[per_feature]
    real += 0.02 * (residual - 100.0)
    expected = np.where(real < 0, 0.3 * real, real) / output_scale[per_feature] + 7

    scales = {"input_scale": 0.05, "weight_scale": weight_scale, "output_scale": output_scale, "residual_scale": 0.02}
    points = {"input_zero_point": -5, "weight_zero_point": weight_zero_point, "output_zero_point": 7}
    quantization = ks.Quantization(**scales, **points, residual_zero_point=100)
    options = {"groups": 40, "padding": 1, "activation": ("leaky_relu", 0.3)}
    options |= {"quantization": quantization, "residual": residual}
    blocked = ks.reorder(x, "byxf_af32")
    y = np.asarray(ks.conv(blocked, w, bias, kernel="depthwise", allow_reorder=False, **options))
    assert np.abs(y - expected.clip(-128, 127)).max() <= 0.501
    np.testing.assert_array_equal(
        y, ks.conv(dpnp.asarray(x), w, bias, kernel="reference", **options).asnumpy(), strict=True
    )
    np.testing.assert_allclose(ks.conv(x, w, bias, out_dtype="f4", **options), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (
            {"x": row([1], np.float32), "quantization": ks.Quantization()},
            TypeError,
            "x is float32 .* expects int8 or uint8",
        ),
        ({"bias": [0.5]}, TypeError, "bias is float32, but an int32 output holds exact integers"),
        ({"activation": "tanh"}, TypeError, "activation is tanh, but an int32 output"),
        ({"quantization": ks.Quantization(input_scale=2), "out_dtype": "int32"}, ValueError, "expected scales of 1"),
        (
            {"quantization": ks.Quantization(input_zero_point=-1)},
            ValueError,
            "input_zero_point is -1; expected a value of uint8",
        ),
        ({"quantization": ks.Quantization(weight_scale=[1, 2])}, ValueError, r"weight_scale has shape \(2,\)"),
        ({"quantization": ks.Quantization(), "residual": row([1], np.uint8)}, ValueError, "expected a residual_scale"),
        ({"w": [[[300]]]}, TypeError, "fit neither int8 nor uint8"),
    ],
)
def test_what_integers_cannot_mean_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        ks.conv(**{"x": row([1], np.uint8), "w": row([1], np.int8)} | change)


@pytest.mark.parametrize(
    "fields", [{"input_scale": 0}, {"output_scale": np.nan}, {"input_zero_point": 0.5}, {"rounding": "up"}]
)
def test_a_bad_quantization_names_its_field(fields):
    with pytest.raises(ValueError, match=f"{next(iter(fields))} is"):
        ks.Quantization(**fields)
