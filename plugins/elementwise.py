"""A formula for each element, with broadcasting, on any device."""

import math
from typing import NamedTuple

import numpy as np

import selector_core as ks

from .support.visits import UNBLOCKED_LAYOUTS, Visits, size_refusal, visiting_key

_AXES, _MOST_LAUNCHES = 5, 256


class _Axis(NamedTuple):
    size: int
    pitches: tuple[int, ...]  # in each tensor, the output last


class Elementwise(ks.Kernel):
    name = operation = "elementwise"
    key = visiting_key(list(ks.DType), UNBLOCKED_LAYOUTS)

    def decline(self, params: ks.ElementwiseParams, device: ks.DeviceInfo) -> str | None:
        if (launches := math.prod(axis.size for axis in _axes(params, device)[:-_AXES])) > _MOST_LAUNCHES:
            return f"takes {_AXES} axes in a launch, and this would need {launches} launches"
        return size_refusal(params, device)

    def cost(self, params: ks.ElementwiseParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return _visits(params, device, _axes(params, device)).seconds(len(params.operands), len(params.formula.terms))

    def plan(self, params: ks.ElementwiseParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        axes, real, formula = _axes(params, device), params.real_type, params.formula
        reads = zip(params.inputs, axes[-1].pitches, strict=False)
        constants: dict[str, ks.Constant] = {
            "READ_OPERANDS": " ".join(
                f"const vreal {n} = {'VARYING' if step else 'UNIFORM'}({n});" for n, step in reads
            ),
            "FORMULA": formula.opencl(real),
            "COPIES_INTEGERS": formula.is_copy and not any(t.dtype.is_float for t in params.tensors.values()),
        }
        with np.errstate(over="ignore"):
            plan = ks.Plan([], tables={"numbers": np.array([*formula.numbers, 0], real.numpy)})
        for outer in np.ndindex(*(axis.size for axis in axes[:-_AXES])):
            visits = _visits(params, device, axes, outer)
            plan += visits.plan("elementwise.cl", constants, {"numbers": ks.Pointer("numbers", real.c_name)})
        return plan


def _axes(params: ks.ElementwiseParams, device: ks.DeviceInfo) -> list[_Axis]:
    """In the output's memory order, with neighbours merged where every tensor allows. The lanes take the last."""
    tensors, merged = params.tensors.values(), list[_Axis]()
    axes = [
        _Axis(size, tuple(tensor.pitches[axis] * (tensor.shape[axis] > 1) for tensor in tensors))
        for axis, size in enumerate(params.output.shape)
        if size > 1
    ]
    for axis in sorted(axes, key=lambda axis: -abs(axis.pitches[-1])):
        if merged and merged[-1].pitches == tuple(pitch * axis.size for pitch in axis.pitches):
            axis = _Axis(merged.pop().size * axis.size, axis.pitches)
        merged.append(axis)
    # A short innermost axis would leave most lanes empty.
    if device.is_cpu and len(merged) > 1 and merged[-1].size < min(merged[-2].size, 4):
        merged[-2:] = merged[-1], merged[-2]
    return [_Axis(1, (0,) * len(tensors))] * (_AXES - len(merged)) + merged


def _visits(
    params: ks.ElementwiseParams, device: ks.DeviceInfo, axes: list[_Axis], outer: tuple[int, ...] = ()
) -> Visits:
    extent, tensors = tuple(axis.size for axis in axes[-_AXES:]), {}
    for rank, (name, tensor) in enumerate(params.tensors.items()):
        pitches = [axis.pitches[rank] for axis in axes]
        offset = tensor.offset + sum(index * pitch for index, pitch in zip(outer, pitches, strict=False))
        tensors[name] = ks.TensorDesc(tensor.dtype, extent, ks.Layout.STRIDED, tuple(pitches[-_AXES:]), offset)
    return Visits(params, device, tensors, extent, along_x=True, lanes=extent[-1])


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Elementwise()]
