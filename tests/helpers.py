"""What the tests share, including a convolution that owes nothing to the library's own reference."""

import functools
import subprocess
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import selector_core as ks

AVX2 = ks.DeviceInfo("a CPU", "1", ks.DeviceFeature.CPU | ks.DeviceFeature.FP64, 2, 32, 512 << 10, 8192, 1 << 34)
GPU = ks.DeviceInfo("a GPU", "1", ks.DeviceFeature.GPU, 96, 4, 4 << 20, 256, 1 << 32)
slow = functools.partial(pytest.param, marks=pytest.mark.campaign)


def normal(*shape, seed=0, dtype=np.float32):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def integers(*shape, dtype, seed=0):
    limits = np.iinfo(dtype)
    return np.random.default_rng([seed, *shape]).integers(limits.min, limits.max, shape, dtype, endpoint=True)


def channels_last(x):
    """The same axes, with the channels innermost in memory."""
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(x, 1, -1)), -1, 1)


def misaligned(x):
    copy = np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), offset=1)
    copy[...] = x
    return copy


VIEWS = {
    "channels last": channels_last,
    "fortran": np.asfortranarray,
    "reversed": lambda x: np.flip(np.flip(x, (0, -1)).copy(), (0, -1)),
    "every other": lambda x: x.repeat(2, -1)[..., ::2],
    "inside NaN": lambda x: np.pad(x, 1, constant_values=np.nan)[(slice(1, -1),) * x.ndim],
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "misaligned": misaligned,
}


def windows(x, kernel, stride=1, padding=0, dilation=1, mode="constant"):
    """[batch, channels, *output size, *kernel], in float64 or int64."""
    axes = len(kernel)
    stride, dilation = np.broadcast_to(stride, axes), np.broadcast_to(dilation, axes)
    pads = np.broadcast_to(padding, (axes, 2)) if np.ndim(padding) != 1 else np.transpose([padding, padding])
    padded = np.pad(x.astype(np.float64 if x.dtype.kind == "f" else np.int64), [(0, 0), (0, 0), *pads], mode)
    view = sliding_window_view(padded, (np.array(kernel) - 1) * dilation + 1, tuple(range(2, 2 + axes)))
    return view[:, :, *(slice(None, None, step) for step in [*stride, *dilation])]


def correlate(x, w, groups=1, **geometry):
    axes = w.ndim - 2
    view = windows(x, w.shape[2:], **geometry)
    taps = list(range(-axes, 0))
    parts = zip(np.split(view, groups, 1), np.split(w.astype(np.result_type(view, w)), groups), strict=True)
    with np.errstate(invalid="ignore"):
        return np.concatenate([np.moveaxis(np.tensordot(a, b, ([1, *taps], [1, *taps])), -1, 1) for a, b in parts], 1)


def contract_bound(x, w, groups=1, **geometry):
    axes = w.ndim - 2
    largest = np.abs(windows(x, w.shape[2:], **geometry)).max(axis=tuple(range(-axes, 0)))
    largest = largest.reshape(len(x), groups, -1, *largest.shape[2:]).max(axis=2).repeat(len(w) // groups, axis=1)
    return largest * np.abs(w.astype(np.float64)).reshape(len(w), -1).sum(axis=1).reshape(-1, *[1] * axes)


def assert_close(got, expected, relative_l2=1e-5):
    got = np.asarray(got)
    assert got.shape == expected.shape
    assert np.linalg.norm(got - expected) <= relative_l2 * np.linalg.norm(expected)


def accepting_kernels(x, w, bias=None, **options):
    return [each.name for each in ks.Conv(w, bias, **options).explain(x).candidates if each.accepted]


def python(code, **options):
    """The output of a new process."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
