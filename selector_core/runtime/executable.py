"""A plan compiled for a device, and the scratch memory that it runs in."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np

from ..plan import JOB_COUNTER, Launch, Plan
from ..tensors import round_up
from .interface import Buffer, BuildError, Device, Launcher
from .program import Program, assemble

_ALIGNMENT = 128
_LARGEST_KEPT_WORKSPACE = 256 << 20
_KEPT_CARVINGS = 1024


class Executable:
    def __init__(self, plan: Plan, device: Device, parameters: Collection[str], tensors: Collection[str]) -> None:
        """`tensors` names all of the problem's buffers, and `parameters` those that packing may read."""
        self.plan, self.device = plan, device
        self._tables = {name: device.upload(table) for name, table in plan.tables.items()}
        for_packing = {JOB_COUNTER, *parameters, *plan.tables, *plan.packed}
        packing = [self._build(launch, for_packing) for launch in plan.packing]
        steps = [self._build(launch, {*for_packing, *tensors, *plan.scratch}) for launch in plan.launches]
        self._packing = [(launch.kernel, run) for launch, (_, run) in zip(plan.packing, packing, strict=True)]
        self._steps = [(launch.kernel, run) for launch, (_, run) in zip(plan.launches, steps, strict=True)]
        # Executables with equal keys make the same packed buffers of the same weights.
        self.packing_key = (
            tuple(program for program, _ in packing),
            tuple(plan.packed.items()),
            tuple(
                plan.tables[name].tobytes() for program, _ in packing for name in program.buffers if name in plan.tables
            ),
        )
        self._token = object()  # stands for this executable without keeping it alive
        self._scratch_starts = {JOB_COUNTER: 0}
        self._workspace_bytes = _ALIGNMENT
        for name, nbytes in plan.scratch.items():
            self._scratch_starts[name] = self._workspace_bytes
            self._workspace_bytes += round_up(int(nbytes), _ALIGNMENT)

    def pack(self, buffers: Mapping[str, Buffer]) -> dict[str, Buffer]:
        """Fill the packed buffers from the parameters. Those that `buffers` lacks are allocated."""
        packed = {name: buffers.get(name) or self.device.allocate(int(size)) for name, size in self.plan.packed.items()}
        _launch_all(self._packing, {**self.workspace(), **buffers, **packed})
        return packed

    def run(self, buffers: Mapping[str, Buffer]) -> None:
        """Run on the problem's tensors and the packed buffers."""
        buffers = {**self.workspace(), **buffers}
        for name in self.plan.cleared:
            self.device.write(buffers[name], np.zeros(self.plan.scratch[name], np.uint8))
        _launch_all(self._steps, buffers)

    def workspace(self) -> dict[str, Buffer]:
        """The tables and scratch. All of a thread's calls share one block, which so stays in the cache."""
        kept = self.device.workspaces
        if buffers := kept.carved.get(self._token):
            return buffers
        block = kept.block
        if block is None or kept.nbytes < self._workspace_bytes:
            block = self.device.allocate(self._workspace_bytes)
            self.device.write(block, np.zeros(_ALIGNMENT, np.uint8))
        buffers = {name: (block[0], block[1] + offset) for name, offset in self._scratch_starts.items()} | self._tables
        if self._workspace_bytes <= _LARGEST_KEPT_WORKSPACE:
            if block is not kept.block or len(kept.carved) >= _KEPT_CARVINGS:
                kept.block, kept.nbytes, kept.carved = block, max(kept.nbytes, self._workspace_bytes), {}
            kept.carved[self._token] = buffers
        return buffers

    def _build(self, launch: Launch, known: Collection[str]) -> tuple[Program, Launcher]:
        try:
            program = assemble(launch, self.device.info, self.device.shares_host_memory)
            if unknown := [name for name in program.buffers if name not in known]:
                raise BuildError(f"{launch.entry} uses the buffer {unknown[0]!r}; it may use {sorted(known)}")
            return program, self.device.build(program)
        except Exception as error:
            failure = error if isinstance(error, BuildError) else BuildError(f"{launch.entry}: {error!r}")
            failure.kernel = launch.kernel
            raise failure from error.__cause__


def _launch_all(launchers: list[tuple[str, Launcher]], buffers: Mapping[str, Buffer]) -> None:
    for kernel, launch in launchers:
        try:
            launch(buffers)
        except BuildError as error:
            error.kernel = kernel
            raise
