"""Copies between any two layouts and types."""

import math

import selector_core as ks

from .support import built_in_source

_CPU_STRETCH = 256  # pixels for a work-item: few enough that its squares' cache lines are still there to reuse


def copy_constants(params: ks.ReorderParams, width: int) -> dict[str, ks.Constant]:
    """For copying.h."""
    return params.constants(width) | {"BOTH_INTEGER": not (params.input.dtype.is_float or params.output.dtype.is_float)}


class Reorder(ks.Kernel):
    name = "reorder"
    operation = "reorder"
    key = ks.ParamsKey(
        input_types=list(ks.DType),
        output_types=list(ks.DType),
        input_layouts=list(ks.Layout),
        output_layouts=list(ks.Layout),
        features=ks.Feature.VIEWS | ks.Feature.DIFFERENT_TYPES,
    )

    def cost(self, params: ks.ReorderParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        gathered = sum(tensor.unit_axis is None for tensor in params.tensors.values())
        nbytes = params.nbytes * (1 if device.is_cpu else 6)  # a GPU's neighbouring work-items would be a pixel apart
        return ks.estimate_seconds(device, params.output.size * (16 + 48 * gathered), nbytes)

    def plan(self, params: ks.ReorderParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        x = params.input
        stretch = _CPU_STRETCH if device.is_cpu else 1
        items = x.batch * math.prod(x.space[:-1]) * ks.ceil_div(x.space[-1], stretch)
        constants = copy_constants(params, device.vector_width(params.real_type))
        arguments = params.arguments() | {"stretch": stretch}
        local_size = (1,) if device.is_cpu else None
        return ks.Plan(
            [ks.Launch(built_in_source("reorder.cl"), "reorder", (items,), local_size, constants, arguments)]
        )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Reorder()]
