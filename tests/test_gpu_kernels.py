"""The GPU kernels, as far as a CPU can check them. The conformance suite has them too."""

import re
import shutil
import subprocess
import sys
from dataclasses import replace

import dpnp
import numpy as np
import pytest

import selector_core as ks
from selector_core.runtime.devices import find_device
from selector_core.tuning.measuring import Bench

from . import under_oclgrind
from .emulated_tensor_cores import (
    EmulatedDepthwiseBytes,
    EmulatedRealigned,
    EmulatedTensorCore,
    EmulatedTensorStencil,
    EmulatedWideTensorCore,
)
from .helpers import GPU, assert_close, correlate, normal, slow

AMPERE = ks.DeviceInfo(
    "an NVIDIA GPU", "1", GPU.features | ks.DeviceFeature.TENSOR_CORES, 84, 4, 4 << 20, 1024, 1 << 34, 99 << 10
)
HOPPER = replace(
    AMPERE, features=AMPERE.features | ks.DeviceFeature.WARP_GROUPS, compute_units=132, local_bytes=227 << 10
)


@pytest.mark.parametrize("device", [GPU, AMPERE, HOPPER], ids=["portable", "ampere", "hopper"])
@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        ("conv x=32x128x28x28:byxf w=128x128x3x3 padding=1", "product"),
        ("conv x=32x58x27x27:f16 w=122x58x3x3:f16", "product"),
        ("conv x=32x256x14x14:u8:byxf w=256x256x1x1:i8 bias quant=zero_points", "product"),
        ("conv x=8x64x16x16x16:f16:bzyxf w=64x32x4x4x4:f16 stride=2 transposed", "product"),
        ("conv x=32x128x56x56:byxf w=128x1x3x3 groups=128", "depthwise_gpu"),
        ("conv x=8x1x1080x1920 w=1x1x7x7 padding=3", "stencil_gpu"),
    ],
)
def test_selection(device, problem, expected):
    product = "gemm" if device is GPU else "tensor_core"
    winner = ks.Selector(device).select(ks.parse(problem)).winner
    assert (winner.name, winner.helpers) == (expected.replace("product", product), ())
    assert winner.variant.get("warp_groups", 0) == (device is HOPPER and expected == "product")


def test_a_large_depthwise_filter_goes_to_the_tensor_cores():
    params = ks.parse("conv x=32x96x48x48:f16 w=96x1x21x21:f16 groups=96 padding=10")
    assert ks.Selector(HOPPER).select(params).chosen == "tensor_stencil"


def test_many_planes_are_realigned_for_the_tensor_cores():
    winner = ks.Selector(HOPPER).select(ks.parse("conv x=256x1001x7x7:f16 w=256x1001x1x1:f16")).winner
    assert (winner.name, winner.helpers) == ("realigned", ("reorder_gpu", "tensor_core"))


def test_a_gpu_without_tensor_cores_says_so():
    report = ks.Selector(GPU).select(ks.parse("conv x=1x64x9x9:f16 w=64x64x3x3:f16"))
    assert {each.name: each.reason for each in report.candidates}["tensor_core"] == "lacks a device with tensor_cores"


def test_kernels_with_32_bit_indices_decline_what_needs_more():
    report = ks.Selector(HOPPER).select(ks.parse("conv x=1x2x32768x32769:i8 w=1x2x1x1:i8 stride=32767x32768"))
    assert [each.name for each in report.candidates if each.accepted] == ["reference"]


def test_a_view_that_starts_off_the_alignment():
    x, w = normal(3, 9, 5, 4), normal(4, 1, 3, 3)
    flat = dpnp.asarray(np.concatenate([[0], x.ravel()], dtype=np.float32))
    layer = ks.Conv(w, groups=4, layout="NHWC", kernel="depthwise_gpu", device=find_device("cpu").as_gpu())
    expected = correlate(x.transpose(0, 3, 1, 2), w, 4).transpose(0, 2, 3, 1)
    for view, alignment in (dpnp.asarray(x), 16), (flat[1:].reshape(x.shape), 4):
        assert layer.explain(view).params.input.alignment == alignment
        assert_close(layer(view).asnumpy(), expected)


@pytest.mark.parametrize(
    ("kernel", "problem"),
    [
        slow(EmulatedTensorCore(), "conv x=2x20x5x6:f16:byxf w=20x20x3x1:f16 padding=1 bias"),
        slow(EmulatedTensorCore(), "conv x=1x8x4x4 w=8x2x2x2 groups=2 stride=2 transposed"),
        (EmulatedTensorCore(), "conv x=1x16x4x9:i8:byxf w=16x16x1x2:u8 padding=1 bias quant=zero_points"),
        slow(EmulatedTensorCore(), "conv x=2x19x5x6:u8:byxf_af32 w=21x19x3x1:i8 padding=1 bias quant=zero_points"),
        slow(EmulatedWideTensorCore(), "conv x=1x16x4x9:f16:byxf w=53x16x1x1:f16 bias"),
        (EmulatedRealigned(), "conv x=2x19x5x6:f16 w=21x19x3x1:f16 padding=1 bias residual"),
        slow(EmulatedTensorStencil(), "conv x=1x2x9x21 w=2x2x2x5 stride=1x2 padding=1 bias"),
        (EmulatedTensorStencil(), "conv x=2x3x18x12:u8 w=3x1x3x3:i8 groups=3 dilation=2 padding=1 quant=zero_points"),
        (EmulatedDepthwiseBytes(), "conv x=2x11x19x9:i8:byxf w=11x1x5x3:u8 groups=11 padding=2 bias quant=zero_points"),
    ],
)
def test_tensor_cores_by_emulation(kernel, problem):
    params, device = ks.parse(problem), find_device("cpu").as_gpu()
    candidate = next(ks.Selector(device.info).candidates(kernel, params))
    assert not Bench(params, device).measure(candidate).rejection


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="needs Oclgrind")
def test_no_races_and_no_access_out_of_bounds():
    command = ["oclgrind", "--data-races", sys.executable, "-m", under_oclgrind.__name__]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    faults = re.sub(r"\d+ warnings? generated.\n", "", done.stderr)  # Oclgrind ignores the option that hides those
    assert (faults, done.stdout.strip()) == ("", f"Oclgrind Simulator {len(under_oclgrind.PROBLEMS)}")
