"""The tensor-core kernel, with its PTX instructions emulated."""

from dataclasses import replace
from pathlib import Path

import selector_core as ks
from selector_plugins.tensor_core import TensorCore


class EmulatedTensorCore(TensorCore):
    key = replace(TensorCore.key, device_features=ks.DeviceFeature.GPU)

    def variants(self, params, device):
        """The small tiles, which compile soon enough."""
        return [each for each in super().variants(params, device) if each["row_tiles"] * each["column_tiles"] <= 8]

    def plan(self, params, device, variant):
        plan = super().plan(params, device, variant)
        return replace(plan, steps=list(map(_emulated, plan.steps)), packing=list(map(_emulated, plan.packing)))


def _emulated(launch):
    instructions = Path(__file__).with_name("emulated_ptx.h").read_text()
    split = ks.read_source("selector_kernels.include", "split.h").text.replace('#include "ptx.h"', instructions)
    return replace(launch, source=ks.Source(launch.source.name, launch.source.text.replace('#include "split.h"', split)))
