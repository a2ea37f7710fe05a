"""Against PyTorch, in float64."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import selector_core as ks

from ..helpers import assert_close, normal


def exact(*arrays):
    return [torch.from_numpy(array).double() for array in arrays]


@pytest.mark.parametrize("seed", range(24))
def test_random_convolutions(seed):
    rng = np.random.default_rng(seed)
    axes, groups, transposed = 1 + seed % 3, int(rng.choice([1, 1, 2, 17])), seed % 2
    stride, dilation, kernel, padding = (rng.integers(1, most, axes).tolist() for most in (4, 3, 5, 3))
    inputs, outputs = rng.integers(1, 40 // groups + 1, 2)
    x = normal(2, groups * inputs, *rng.integers(8, 14, axes))
    w = normal(*((groups * inputs, outputs) if transposed else (groups * outputs, inputs)), *kernel)
    bias = normal(groups * outputs)
    options = {"stride": stride, "dilation": dilation, "padding": padding, "groups": groups}
    options |= {"output_padding": [int(rng.integers(step)) for step in stride]} if transposed else {}
    name = "conv_transpose" if transposed else "conv"
    assert_close(
        getattr(ks, name)(x, w, bias, **options),
        getattr(functional, f"{name}{axes}d")(*exact(x, w, bias), **options).numpy(),
    )


@pytest.mark.parametrize("mode", ["reflect", "replicate", "circular"])
def test_padding_modes(mode):
    x, w = normal(1, 3, 7, 9), normal(4, 3, 3, 3)
    expected = functional.conv2d(functional.pad(*exact(x), (1, 2, 3, 0), mode), *exact(w))
    assert_close(ks.conv(x, w, padding=[(3, 0), (1, 2)], padding_mode=mode), expected.numpy())


NAMES = "relu relu6 leaky_relu elu selu silu gelu hardswish hardsigmoid hardtanh softplus softsign sigmoid tanh sign"


@pytest.mark.parametrize("name", NAMES.split())
def test_activations_with_their_defaults(name):
    v = np.append(np.linspace(-25, 25, 401), np.nan).astype(np.float32)
    expected = (getattr(functional, name, None) or getattr(torch, name))(*exact(v))
    np.testing.assert_allclose(ks.conv(v, [1.0], activation=name), expected, rtol=1e-5, atol=1e-7)


def test_batch_norm():
    x, w, bias, scale, shift = (
        normal(5, 20, 9, 9),
        normal(24, 20, 3, 3),
        normal(24),
        normal(24, seed=1),
        normal(24, seed=2),
    )
    expected = functional.batch_norm(
        functional.conv2d(*exact(x, w, bias)), None, None, *exact(scale, shift), training=True
    )
    assert_close(ks.conv_bn_scale(x, w, bias, scale=scale, shift=shift, activation="relu"), expected.relu().numpy())


def test_local_convolution():
    x, w = normal(2, 3, 8, 9), normal(4, 3, 6, 7, 3, 3)
    columns = functional.unfold(*exact(x), 3).reshape(2, 3, 3, 3, 6, 7)
    assert_close(ks.local_conv(x, w), torch.einsum("bijkyx,oiyxjk->boyx", columns, *exact(w)).numpy())


def test_tensors_are_used_in_place_and_keep_their_memory_format():
    layer = torch.nn.Conv2d(8, 8, 3, padding=1)
    x = torch.randn(2, 8, 9, 9).to(memory_format=torch.channels_last)
    y = ks.conv(x, layer.weight, layer.bias, padding=1)
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert_close(y, layer(x).detach().numpy())
    assert ks.Conv(layer.weight, layer.bias, padding=1)(x, out=x) is x
    assert_close(x, y.numpy())
    _, placed, _ = ks.ops.operands.place(x, "input", ks.runtime.devices.default_device())
    assert placed.ctypes.data == x.data_ptr()
    with pytest.raises(TypeError, match=r"x cannot be used.*BFloat16"):
        ks.conv(x.bfloat16(), layer.weight)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
@pytest.mark.parametrize("antialias", [False, True])
@pytest.mark.parametrize("size", [(7, 9), (40, 33)])
def test_resize(mode, antialias, size):
    x = torch.from_numpy(normal(2, 5, 19, 23))
    expected = functional.interpolate(x, size, mode=mode, antialias=antialias).numpy()
    assert_close(ks.resize(x, size, mode=mode.removeprefix("bi"), antialias=antialias), expected)


@pytest.mark.parametrize("ceil_mode", [False, True])
def test_pooling_and_lrn(ceil_mode):
    x, window = torch.from_numpy(normal(2, 9, 14, 11)), {"stride": 2, "padding": 1, "ceil_mode": ceil_mode}
    assert_close(ks.max_pool(x, 3, **window), functional.max_pool2d(x, 3, **window).numpy())
    assert_close(ks.average_pool(x, 3, **window), functional.avg_pool2d(x, 3, **window).numpy())
    assert_close(ks.lrn(x, 5, alpha=0.3), functional.local_response_norm(x, 5, 0.3).numpy())
