"""A plan compiled for a device, and the scratch memory that it runs in."""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from ..plan import JOB_COUNTER, Launch, Plan
from ..tensors import round_up
from .device import Buffer, Device, Known, Launcher, Start
from .errors import BuildError
from .program import Program, assemble
from .workspace import ALIGNMENT


class _Starts(NamedTuple):
    """The launches of `pack` and of `run`, bound to one thread's workspace."""

    packing: list[Start]
    steps: list[Start]


class Executable:
    def __init__(self, plan: Plan, device: Device, parameters: Collection[str], tensors: Collection[str]) -> None:
        """`tensors` names all of the problem's buffers, and `parameters` those that packing may read."""
        self.plan, self.device = plan, device
        self._tables = {name: device.upload(table) for name, table in plan.tables.items()}
        for_packing = {JOB_COUNTER, *parameters, *plan.tables, *plan.packed}
        packing = [self._build(launch, for_packing) for launch in plan.packing]
        steps = [self._build(launch, {*for_packing, *tensors, *plan.scratch}) for launch in plan.launches]
        clearing = [functools.partial(_clearing, device, name, plan.scratch[name]) for name in plan.cleared]
        self._packing = [launcher for _, launcher in packing]
        self._steps: list[Launcher] = [*clearing, *(launcher for _, launcher in steps)]

        read = dict.fromkeys(name for program, _ in packing for name in program.buffers)
        self.packed_parameters = [name for name in read if name in parameters]
        # Executables with equal keys make the same packed buffers of the same parameters.
        self.packing_key = (
            tuple(program for program, _ in packing),
            tuple(plan.packed.items()),
            tuple(plan.tables[name].tobytes() for name in read if name in plan.tables),
        )

        self._scratch_offsets = {JOB_COUNTER: 0}
        self.workspace_bytes = ALIGNMENT
        for name, nbytes in plan.scratch.items():
            self._scratch_offsets[name] = self.workspace_bytes
            self.workspace_bytes += round_up(int(nbytes), ALIGNMENT)

    def pack(self, buffers: Mapping[str, Buffer]) -> dict[str, Buffer]:
        """Fill the packed buffers from the parameters. Those that `buffers` lacks are allocated."""
        packed = {name: buffers.get(name) or self.device.allocate(int(size)) for name, size in self.plan.packed.items()}
        self.device.run(self._starts().packing, {**buffers, **packed})
        return packed

    def run(self, buffers: Mapping[str, Buffer]) -> None:
        """Run on the problem's tensors and the packed buffers."""
        self.device.run(self._starts().steps, buffers)

    def bind(self, block: Buffer, known: Known) -> list[Start]:
        """The launches of `run`, with their scratch in a workspace's block."""
        known = {**self._carve(block), **known}
        return [launcher(known) for launcher in self._steps]

    def _starts(self) -> _Starts:
        return self.device.workspace.carved(self, self.device, self.workspace_bytes, self._bind_all)

    def _bind_all(self, block: Buffer) -> _Starts:
        return _Starts([launcher(self._carve(block)) for launcher in self._packing], self.bind(block, {}))

    def _carve(self, block: Buffer) -> dict[str, Buffer]:
        memory, position = block
        return {name: (memory, position + offset) for name, offset in self._scratch_offsets.items()} | self._tables

    def _build(self, launch: Launch, allowed: Collection[str]) -> tuple[Program, Launcher]:
        try:
            program = assemble(launch, self.device.info, self.device.shares_host_memory)
            if unknown := [name for name in program.buffers if name not in allowed]:
                raise BuildError(f"{launch.entry} uses the buffer {unknown[0]!r}; it may use {sorted(allowed)}")
            return program, self.device.build(program)
        except MemoryError:
            raise
        except Exception as error:
            failure = error if isinstance(error, BuildError) else BuildError(f"{launch.entry}: {error!r}")
            failure.kernel = launch.kernel
            raise failure from error.__cause__


def _clearing(device: Device, name: str, nbytes: int, known: Known) -> Start:
    scratch = known[name]
    assert not isinstance(scratch, str)

    def start(_: object) -> None:
        device.wait()
        device.write(scratch, np.zeros(nbytes, np.uint8))

    return start
