"""Each activation's OpenCL and NumPy forms, against its definition written out again here."""

import math

import numpy as np
import pytest

import selector_core as ks
from selector_core.activations import FUNCTIONS

V = np.array([-30, -4, -2.5, -1, -0.3, 0, 1e-3, 0.7, 1, 2.5, 7, 30])
ERF = np.vectorize(math.erf)
SAME_AS_NUMPY = (
    "abs sign square sqrt exp log log2 floor ceil round sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"
)

DEFINITIONS = {
    ("identity",): lambda v: v,
    ("linear", 3, -2): lambda v: 3 * v - 2,
    ("neg",): np.negative,
    ("logical_not",): lambda v: v == 0,
    ("relu",): lambda v: np.maximum(v, 0),
    ("relu6",): lambda v: v.clip(0, 6),
    ("clamp", -2, 0.5): lambda v: v.clip(-2, 0.5),
    ("hardtanh",): lambda v: v.clip(-1, 1),
    ("leaky_relu",): lambda v: np.maximum(v, 0) + 0.01 * np.minimum(v, 0),
    ("elu", 2): lambda v: np.maximum(v, 0) + 2 * (np.exp(np.minimum(v, 0)) - 1),
    ("selu",): lambda v: 1.0507009873554805 * (np.maximum(v, 0) + 1.6732632423543772 * np.expm1(np.minimum(v, 0))),
    ("sigmoid",): lambda v: (1 + np.tanh(v / 2)) / 2,
    ("hardsigmoid",): lambda v: (v / 6 + 0.5).clip(0, 1),
    ("silu",): lambda v: v * (1 + np.tanh(v / 2)) / 2,
    ("hardswish",): lambda v: v * (v + 3).clip(0, 6) / 6,
    ("gelu",): lambda v: v * (1 + ERF(v / math.sqrt(2))) / 2,
    ("gelu_tanh",): lambda v: v * (1 + np.tanh(math.sqrt(2 / math.pi) * (v + 0.044715 * v**3))) / 2,
    ("softplus",): lambda v: np.logaddexp(0, v),
    ("mish",): lambda v: v * np.tanh(np.log1p(np.exp(v))),
    ("softsign",): lambda v: v / (1 + np.abs(v)),
    ("pow", 3): lambda v: v**3,
    ("reciprocal",): lambda v: 1 / v,
    ("erf",): ERF,
    **{(name,): getattr(np, name) for name in SAME_AS_NUMPY.split()},
}


def activate(values, activation, dtype=np.float32):
    return ks.conv(np.asarray(values, dtype), [1.0], activation=activation, kernel="reference")


def test_every_function_is_defined_here():
    assert {name for name, *_ in DEFINITIONS} | {"prelu"} == set(FUNCTIONS)


@pytest.mark.parametrize("activation", DEFINITIONS, ids=lambda activation: activation[0])
def test_both_forms_match_the_definition(activation):
    v = np.append(V, np.nan).astype(np.float32)
    with np.errstate(all="ignore"):
        expected = DEFINITIONS[activation](v.astype(np.float64)).astype(np.float64)
    expected[-1] = 0 if activation[0] in ("sign", "logical_not") else np.nan  # as in PyTorch
    np.testing.assert_allclose(activate(v, activation), expected, rtol=2e-6, atol=1e-7)
    np.testing.assert_allclose(ks.Activation.of(*activation).numpy(v), expected, rtol=2e-6, atol=1e-7)


def test_a_list_is_applied_in_order_and_parameters_stay_exact():
    y = activate(V, [("linear", 0.1, 1e-12), "relu", "neg"], np.float64)
    np.testing.assert_array_equal(y, -np.maximum(0.1 * V + 1e-12, 0))


def test_an_infinite_slope():
    assert activate([-2, 0, 3], ("leaky_relu", math.inf)).tolist() == [-math.inf, 0, 3]


def test_prelu_has_a_slope_for_each_feature():
    x, w, slopes = -np.ones((1, 1, 9), np.float32), np.ones((19, 1, 1), np.float32), np.arange(19) / 8
    np.testing.assert_array_equal(ks.conv(x, w, activation=("prelu", slopes))[0, :, 4], -slopes)


@pytest.mark.parametrize(
    ("name", "meant"), [("ReLU", "relu"), ("Hard-Swish ", "hardswish"), ("HYPERBOLIC_TAN", "tanh")]
)
def test_other_spellings(name, meant):
    assert ks.Activation.of(name) == ks.Activation.of(meant)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_nan_after_relu_is_stored_as_zero(dtype):
    assert not ks.conv(np.float32([np.nan, -np.nan] * 20), [1.0], activation="relu", out_dtype=dtype).any()
