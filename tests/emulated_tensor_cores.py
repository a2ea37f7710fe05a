"""The tensor-core kernels, with their PTX instructions emulated.

A CPU runs a work-group's warps in turn, so none can wait for another. Here each work-group has one job and a slot for
all that it needs, and the feeding ends before the multiplying starts.
"""

from dataclasses import replace
from pathlib import Path

import selector_core as ks
from selector_plugins.depthwise_bytes_gpu import DepthwiseBytesGpu
from selector_plugins.realigned import Realigned
from selector_plugins.tensor_core import TensorCore
from selector_plugins.tensor_stencil import TensorStencil


class EmulatedTensorCore(TensorCore):
    key = replace(TensorCore.key, device_features=ks.DeviceFeature.GPU)

    def variants(self, params, device):
        """The small tiles, which compile soon enough."""
        return [each for each in super().variants(params, device) if each["row_tiles"] * each["column_tiles"] <= 4]

    def plan(self, params, device, variant):
        plan = super().plan(params, replace(device, compute_units=10**6), variant)
        [launch] = map(_emulated, plan.launches)
        sizes, slabs = launch.constants, launch.arguments["slabs"] * launch.constants["MOST_PASSES"]
        slots = {"PATCH_SLOTS": slabs + 1, "WEIGHT_SLOTS": slabs * sizes["ENTRIES"] // 2 // sizes["BATCH_STEPS"]}
        return replace(
            plan, steps=[replace(launch, constants=sizes | slots)], packing=list(map(_emulated, plan.packing))
        )


class EmulatedWideTensorCore(EmulatedTensorCore):
    def variants(self, params, device):
        """The smallest tiles that spread an odd number of features over the lanes."""
        return [each for each in TensorCore.variants(self, params, device) if each["column_tiles"] == 8]


class EmulatedRealigned(Realigned):
    """It leaves the convolution to a portable kernel."""

    key = EmulatedTensorCore.key


class EmulatedTensorStencil(TensorStencil):
    key = replace(TensorStencil.key, device_features=ks.DeviceFeature.GPU)

    def plan(self, params, device, variant):
        plan = super().plan(params, device, variant)
        return replace(plan, steps=list(map(_emulated, plan.launches)), packing=list(map(_emulated, plan.packing)))


class EmulatedDepthwiseBytes(DepthwiseBytesGpu):
    key = replace(DepthwiseBytesGpu.key, device_features=ks.DeviceFeature.GPU)

    def plan(self, params, device, variant):
        plan = super().plan(params, device, variant)
        return replace(plan, steps=list(map(_emulated, plan.launches)))


def _emulated(launch):
    text = launch.source.text
    for name in "feeding.h", "split.h":
        text = text.replace(f'#include "{name}"', ks.read_source("selector_kernels.include", name).text)
    text = text.replace('#include "ptx.h"', Path(__file__).with_name("emulated_ptx.h").read_text())
    text = text.replace(
        "else {\n        take_registers", "barrier(CLK_LOCAL_MEM_FENCE); if (warp < MULTIPLYING_WARPS) { //"
    )
    return replace(launch, source=ks.Source(launch.source.name, text))
