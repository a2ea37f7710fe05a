"""A formula for each element, with broadcasting, on any device."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import selector_core as ks

from .support.visits import UNBLOCKED_LAYOUTS, Visiting, Visits, visiting_key

_AXES, _MOST_LAUNCHES, _MOST_INTERLEAVED = 5, 4096, 4


class _Axis(NamedTuple):
    size: int
    pitches: tuple[int, ...]  # in each tensor, the output last


class Elementwise(Visiting):
    name = operation = "elementwise"
    key = visiting_key(list(ks.DType), UNBLOCKED_LAYOUTS)

    def decline(self, params: ks.ElementwiseParams, device: ks.DeviceInfo) -> str | None:
        if (launches := math.prod(axis.size for axis in _axes(params, device)[:-_AXES])) > _MOST_LAUNCHES:
            return f"takes {_AXES} axes in a launch, and this would need {launches} launches"
        return super().decline(params, device)

    def variants(self, params: ks.ElementwiseParams, device: ks.DeviceInfo) -> list[ks.Variant]:
        return [{}]  # the axes are sorted so that the lanes lie along the last

    def cost(self, params: ks.ElementwiseParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        axes = _axes(params, device)
        if _as_reorder(params, axes):
            return 0
        return _visits(params, device, axes).seconds(len(params.operands), len(params.formula.terms))

    def plan(self, params: ks.ElementwiseParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        axes, real, formula = _axes(params, device), params.real_type, params.formula
        if reorder := _as_reorder(params, axes):
            return ks.Plan([ks.Delegate(reorder, {"input": "a"})])
        reads = zip(params.inputs, axes[-1].pitches, strict=False)
        constants: dict[str, ks.Constant] = {
            "DECLARE_OPERANDS": " ".join(
                f"const vreal {n} = {'VARYING' if step else 'UNIFORM'}({n});" for n, step in reads
            ),
            "FORMULA": formula.opencl(real),
            "COPIES_INTEGERS": formula.is_copy and not any(t.dtype.is_float for t in params.tensors.values()),
        }
        constants["INTERLEAVED"] = _interleaved_rows(params, device, axes)
        with np.errstate(over="ignore"):
            bits = np.array(formula.numbers, real.numpy).view(f"i{real.size}").tolist()
        plan, numbers = ks.Plan([]), {f"number{rank}": each for rank, each in enumerate(bits)}
        for outer in np.ndindex(*(axis.size for axis in axes[:-_AXES])):
            plan += _visits(params, device, axes, outer).plan("elementwise.cl", constants, numbers)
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
    if device.is_cpu and len(merged) > 1 and merged[-1].size < min(merged[-2].size, _MOST_INTERLEAVED + 1):
        merged[-2:] = merged[-1], merged[-2]
    if len(merged) > _AXES:  # the first ones take a launch for each index
        merged[:-2] = sorted(merged[:-2], key=lambda axis: axis.size)
    return [_Axis(1, (0,) * len(tensors))] * (_AXES - len(merged)) + merged


def _as_reorder(params: ks.ElementwiseParams, axes: list[_Axis]) -> ks.ReorderParams | None:
    """A copy that changes which axis is innermost is quicker in transposed squares."""
    *outer, last = axes
    features = next((axis for axis in outer if axis.pitches[0] == 1), None)
    if not (params.formula.is_copy and features and last.pitches[1] == 1 and len(axes) == _AXES):
        return None
    outer.remove(features)
    sizes, pitches = zip(outer[0], features, *outer[1:], last, strict=True)
    x, out = (
        ks.TensorDesc(tensor.dtype, sizes, ks.Layout.STRIDED, tuple(each[rank] for each in pitches), tensor.offset)
        for rank, tensor in enumerate(params.tensors.values())
    )
    return ks.ReorderParams(x, out) if min(features.size, last.size) >= 8 and last.pitches[0] > 1 else None


def _interleaved_rows(params: ks.ElementwiseParams, device: ks.DeviceInfo, axes: list[_Axis]) -> int:
    """Or 0, unless the output has the last two axes the other way round with no gaps, as `_axes` leaves a short one."""
    rows, last = axes[-2:]
    is_dense = (rows.pitches[-1], last.pitches[-1]) == (1, rows.size)
    return rows.size if is_dense and device.is_cpu and params.output.dtype.is_float else 0


def _visits(
    params: ks.ElementwiseParams, device: ks.DeviceInfo, axes: list[_Axis], outer: tuple[int, ...] = ()
) -> Visits:
    extent, tensors = tuple(axis.size for axis in axes[-_AXES:]), {}
    for rank, (name, tensor) in enumerate(params.tensors.items()):
        pitches = [axis.pitches[rank] for axis in axes]
        offset = tensor.offset + sum(index * pitch for index, pitch in zip(outer, pitches, strict=False))
        tensors[name] = ks.TensorDesc(tensor.dtype, extent, ks.Layout.STRIDED, tuple(pitches[-_AXES:]), offset)
    if rows := _interleaved_rows(params, device, axes):
        extent, output = (*extent[:3], 1, extent[4]), tensors["output"]
        tensors["output"] = replace(output, shape=(*extent[:4], extent[4] * rows), pitches=(*output.pitches[:3], 0, 1))
    return Visits(params, device, tensors, extent, along_x=True, lanes=extent[-1], most_vectors=1 if rows else 2)


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Elementwise()]
