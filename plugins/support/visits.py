"""Kernels for any device that visit each vector of their output. See visits.h."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import selector_core as ks

from . import built_in_source, in_5d
from .jobs import worker_plan
from .threads import index_refusal, places, threads_launch

LONGEST_PLAIN_SUM = 1024  # its worst rounding is then within the contract's 1e-4
_GPU_VECTOR_BYTES = 16
_JOB_OPERATIONS = 30_000

UNBLOCKED_LAYOUTS = [layout for layout in ks.Layout if layout.feature_block == 1]


def visiting_key(types: Iterable[ks.DType], layouts: Iterable[ks.Layout] = ks.Layout) -> ks.ParamsKey:
    return ks.ParamsKey(types, (), types, layouts, layouts, ks.Feature.VIEWS | ks.Feature.DIFFERENT_TYPES)


class Visiting(ks.Kernel):
    """Its lanes may lie along the features or along x."""

    def decline(self, params: Any, device: ks.DeviceInfo) -> str | None:
        return None if device.is_cpu else index_refusal(params)

    def variants(self, params: Any, device: ks.DeviceInfo) -> Iterable[ks.Variant]:
        return [{"along_x": 0}, {"along_x": 1}]


@dataclass(frozen=True)
class Visits:
    """`tensors` are those that are read and written a vector at a time, and `extent` is (b, f, z, y, x)."""

    params: ks.Params
    device: ks.DeviceInfo
    tensors: Mapping[str, ks.TensorDesc]
    extent: tuple[int, ...]
    along_x: bool
    lanes: int  # the most that a vector could use
    most_vectors: int = 1

    @classmethod
    def of(cls, params: ks.UnaryParams, device: ks.DeviceInfo, along_x: int, most_vectors: int = 1) -> Visits:
        """Over a problem's output."""
        order = (ks.Layout.planar if along_x else ks.Layout.channels_last)(params.input.rank)
        tensors = {name: tensor.relabelled(order) or tensor for name, tensor in params.tensors.items()}
        lanes = params.output.shape[-1 if along_x else 1]
        return cls(params, device, tensors, in_5d(params.output.shape), bool(along_x), lanes, most_vectors)

    @property
    def width(self) -> int:
        if self.device.is_cpu:
            return min(self.device.vector_width(self.params.real_type), 1 << self.lanes.bit_length() - 1)
        if self._scattered_tensors:
            return 1
        return math.gcd(self.lanes, _GPU_VECTOR_BYTES // self.params.real_type.size)

    @property
    def vectors(self) -> int:
        return min(self.most_vectors, self.lanes // self.width) if self.device.is_cpu else 1

    @property
    def _scattered_tensors(self) -> int:
        axis = -1 if self.along_x else 1
        return sum(t.pitches[axis] not in (0, 1) and (self.along_x or t.unit_axis != 1) for t in self.tensors.values())

    def seconds(self, loads: float = 1, cycles: float = 0) -> float:
        """For vectors that each take so many loads, and so many other cycles."""
        width, device = self.width, self.device
        cycles += (loads + 1) * (1 + 4 / self.vectors) + self._scattered_tensors * (loads + 2) * width
        vectors = (
            self.params.outputs["output"].size / self.lanes * ks.round_up(self.lanes, width * self.vectors) / width
        )
        if device.is_cpu:
            operations = vectors * cycles * 4 * device.vector_width(ks.DType.F32)
            return ks.estimate_seconds(device, operations, self.params.nbytes / 2)
        # A work-item's loads wait for each other, which shows where there are few work-items.
        waiting = loads * 1e-7
        return waiting + ks.estimate_seconds(
            device, vectors * cycles * 8, self.params.nbytes * (1 + self._scattered_tensors)
        )

    def plan(
        self,
        source: str,
        constants: Mapping[str, ks.Constant],
        arguments: Mapping[str, ks.Argument],
        has_aligned_runs: bool = True,
    ) -> ks.Plan:
        step = [1] * 5
        step[-1 if self.along_x else 1] = self.width * self.vectors
        constants = {**self.params.constants(self.width), "ALONG_X": self.along_x, "VECTORS": self.vectors, **constants}
        operands = {name: ks.Operand(name, tensor) for name, tensor in self.tensors.items()}
        arguments = {**operands, "extent": self.extent, **arguments}
        if not self.device.is_cpu:
            counts = tuple(map(ks.ceil_div, self.extent, step, strict=True))
            constants["ALIGNED_RUNS"] = has_aligned_runs
            return ks.Plan([threads_launch(source, math.prod(counts), constants, arguments | places(counts))])
        size = self._job_size(step)
        counts = tuple(map(ks.ceil_div, self.extent, size, strict=True))
        arguments |= {"job_size": size, "places": counts}
        return worker_plan(built_in_source(source), self.device, self.params, math.prod(counts), constants, arguments)

    def _job_size(self, step: list[int]) -> tuple[int, ...]:
        """Whole inner axes, up to an amount of work that leaves several jobs for each core."""
        elements = math.prod(self.extent)
        left = min(_JOB_OPERATIONS * elements // self.params.operations, elements // (4 * self.device.compute_units))
        size = list(step)
        for axis in (4, 3, 2, 1, 0) if self.along_x else (1, 4, 3, 2, 0):
            size[axis] = ks.round_up(max(min(self.extent[axis], left), 1), step[axis])
            left //= size[axis]
        return tuple(size)
