"""Fused and folded batch normalisation."""

import dpnp
import numpy as np
import pytest

import selector_core as ks

from .helpers import assert_close, correlate, normal

KERNELS = ["conv_bn", "conv_bn_reference"]
W, BIAS, SCALE, SHIFT = normal(18, 6, 3, 3), normal(18), normal(18, seed=1), normal(18, seed=2)


def per_feature(values):
    return values[:, None, None]


def batch_norm(sums):
    mean, inverse = sums.mean((0, 2, 3)), 1 / np.sqrt(sums.var((0, 2, 3)) + 1e-5)
    normalized = (sums - per_feature(mean)) * per_feature(inverse)
    return normalized * per_feature(SCALE) + per_feature(SHIFT), mean, inverse, sums, normalized


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("batch", [1, 3, 37])
def test_training_results_for_any_batch(kernel, batch):
    x = normal(batch, 6, 11, 9)
    result = ks.conv_bn_scale(x, W, BIAS, scale=SCALE, shift=SHIFT, padding=1, training=True, kernel=kernel)
    for got, expected in zip(result, batch_norm(correlate(x, W, padding=1) + per_feature(BIAS)), strict=True):
        assert_close(got, expected)


@pytest.mark.parametrize("kernel", KERNELS)
def test_split_uses_each_features_own_scale(kernel):
    x = normal(2, 18, 8, 8)
    y = ks.conv_bn_scale(x, np.split(W, 3), scale=SCALE, shift=SHIFT, activation="relu", kernel=kernel)
    assert_close(y, np.maximum(batch_norm(correlate(x, W, groups=3))[0], 0))


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_mean_far_larger_than_the_spread(kernel):
    x, identity = normal(5, 18, 40, 41) + np.float32(1e5), np.eye(18, dtype=np.float32)[..., None, None]
    y = ks.conv_bn_scale(x, identity, BIAS * 1e7, scale=SCALE, shift=SHIFT, kernel=kernel)
    assert_close(y, batch_norm(x.astype(np.float64))[0])


def test_dpnp_channels_last_with_a_residual():
    x, residual = normal(2, 8, 8, 6), normal(2, 6, 6, 18)
    arrays = {"x": x, "w": W, "scale": SCALE, "shift": SHIFT, "residual": residual}
    result = ks.conv_bn_scale(**{name: dpnp.asarray(a) for name, a in arrays.items()}, layout="NHWC", training=True)
    output, mean, _, _, normalized = batch_norm(correlate(x.transpose(0, 3, 1, 2), W))
    assert_close(result.output.asnumpy(), output.transpose(0, 2, 3, 1) + residual)
    assert_close(result.normalized.asnumpy(), normalized.transpose(0, 2, 3, 1))
    assert_close(result.mean.asnumpy(), mean)


def test_the_fast_form_is_built_on_the_winning_convolution():
    params, device = ks.parse("conv_bn_scale x=8x64x56x56 w=64x64x3x3"), ks.runtime.devices.default_device().info
    assert ks.Selector(device).select(params).winner.label == "conv_bn + winograd"
    assert ks.Selector(device, ks.Options(deny=("winograd",))).select(params).winner.label == "conv_bn + direct"


def test_folding_stored_statistics():
    x, mean, variance = normal(2, 6, 8, 8), normal(18, seed=3), np.exp(normal(18, seed=4))
    statistics = {"mean": mean, "variance": variance, "scale": SCALE, "shift": SHIFT}

    def inference(sums):
        return (sums + per_feature(BIAS - mean)) * per_feature(SCALE / np.sqrt(variance + 1e-5)) + per_feature(SHIFT)

    assert_close(ks.conv(x, *ks.fold_batch_norm(W, BIAS, **statistics)), inference(correlate(x, W)))
    w = normal(6, 9, 2, 2)
    folded = ks.fold_batch_norm(w, BIAS, **statistics, transposed=True, groups=2)
    assert_close(ks.conv_transpose(x, *folded, groups=2), inference(ks.conv_transpose(x, w, groups=2)))


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"scale": SCALE[:3]}, ValueError, r"scale has shape \(3,\); expected \(18,\)"),
        ({"epsilon": -1}, ValueError, "epsilon is -1"),
        ({"x": np.ones((1, 6, 8, 8), np.uint8)}, TypeError, "x has type uint8"),
        ({"x": normal(0, 6, 8, 8)}, ValueError, "a batch that is not empty"),
    ],
)
def test_bad_arguments(change, error, message):
    with pytest.raises(error, match=message):
        ks.conv_bn_scale(**{"x": normal(1, 6, 8, 8), "w": W, "scale": SCALE} | change)
