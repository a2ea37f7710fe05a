"""Many problems that run one after another, with all their launches prepared and their memory shared."""

import functools
import itertools
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..report import Report, UnsupportedError
from ..runtime import Buffer, Device
from ..runtime.device import Start
from ..runtime.devices import find_device
from ..runtime.executable import Executable
from ..runtime.workspace import LARGEST_SHARED_BYTES, Workspace
from ..selection import Options
from ..tensors import TensorDesc
from ..tuning.tuner import TuningResult, checked_budget, tune
from . import operands
from .arena import share_out
from .arrangement import check_form, result_form
from .kept import Kept, keep
from .prepared_call import PreparedCall
from .preparing import prepare_all
from .short_cuts import needed_no_converting, remember, signature
from .steps import Step, inner_lifetimes

_CACHED_WEIGHTS = 16  # times a core's own cache: about what stays in the shared one from call to call


class _CompiledStep(NamedTuple):
    step: Step
    options: Options
    executable: Executable
    kept: Kept


class Pipeline:
    """`inputs` and `outputs` describe the buffers that are the caller's arrays. The others last for a call.

    Constants are copied, but for read-only ones, which must never change. Pipelines that share those pack them once.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        inputs: Mapping[str, TensorDesc],
        outputs: Mapping[str, TensorDesc],
        device: Any = None,
    ) -> None:
        self.steps, self.inputs, self.outputs = list(steps), dict(inputs), dict(outputs)
        self.device: Device = find_device(device)
        self.reports: list[Report] = []
        self._compiled: list[_CompiledStep] = []
        lifetimes = inner_lifetimes(self.steps, self.inputs, self.outputs)
        constant_bytes = sum(array.nbytes for step in self.steps for array in step.constants.values())
        is_cold = self.device.info.is_cpu and constant_bytes > _CACHED_WEIGHTS * self.device.info.cache_bytes
        problems = [
            (step.params, Options(packs_every_call=step.has_loose_parameters, cold_weights=is_cold))
            for step in self.steps
        ]
        prepared = prepare_all(problems, self.device)
        for step, (params, options) in zip(self.steps, problems, strict=True):
            report, executable = prepared[params, options]
            if executable is None:
                raise UnsupportedError(report)
            constants = {name: a if _is_read_only(a) else a.copy() for name, a in step.constants.items()}
            self.reports.append(report)
            self._compiled.append(_CompiledStep(step, options, executable, keep(step.params, executable, constants)))
        scratch_bytes = max(each.executable.workspace_bytes for each in self._compiled)
        self._offsets, self.workspace_bytes = share_out(lifetimes, scratch_bytes)
        if self.workspace_bytes > (limit := self.device.info.max_allocation_bytes):
            raise ValueError(f"the steps need {self.workspace_bytes} bytes; {self.device.info.name} allows {limit}")
        self._workspace = self.device.workspace if self.workspace_bytes <= LARGEST_SHARED_BYTES else Workspace()
        self._calls: dict[Hashable, PreparedCall] = {}
        self._short_cuts: dict[Hashable, PreparedCall] = {}

    def __call__(self, arrays: Mapping[str, Any], seconds: list[float] | None = None) -> dict[str, Any]:
        """The outputs, as the first input's type of array. Each step's time is appended to `seconds`, if given."""
        run, key = functools.partial(self._run, seconds=seconds), signature(arrays)
        if call := self._short_cuts.get(key):
            return call(arrays, run)
        if missing := self.inputs.keys() - arrays.keys():
            raise ValueError(f"arrays has {list(arrays)}; the pipeline also expects {min(missing)!r}")
        placed = {name: operands.place(arrays[name], name, self.device) for name in self.inputs}
        forms = tuple([(kind, form) for kind, _, form in placed.values()])
        call = self._calls.get(forms) or self._calls.setdefault(forms, self._prepare_call(placed))
        made = call({name: each.array for name, each in placed.items()}, run)
        results = call.handed_back(made, placed, arrays)
        if key and len(arrays) == len(placed) and needed_no_converting(arrays, placed, made, results):
            remember(self._short_cuts, key, call)
        return results

    def _prepare_call(self, placed: Mapping[str, operands.Placed]) -> PreparedCall:
        for name, tensor in self.inputs.items():
            check_form(placed[name].form, name, tensor)
        results = {name: result_form(tensor) for name, tensor in self.outputs.items()}
        return PreparedCall(self.inputs | self.outputs, self.device, placed, results)

    def _run(self, buffers: Mapping[str, Buffer], seconds: list[float] | None) -> None:
        starts = self._workspace.carved(self, self.device, self.workspace_bytes, self._bind)
        if seconds is None:
            self.device.run(itertools.chain.from_iterable(starts), buffers)
            return
        for of_step in starts:
            self.device.wait()
            begin = time.perf_counter()
            self.device.run(of_step, buffers)
            self.device.wait()
            seconds.append(time.perf_counter() - begin)

    def _bind(self, block: Buffer) -> list[list[Start]]:
        """Each step's launches. The caller's arrays stay names."""
        memory, position = block
        inner = {buffer: (memory, position + offset) for buffer, offset in self._offsets.items()}
        return [
            executable.bind(block, kept.buffers | {name: inner.get(b, b) for name, b in step.buffers.items()})
            for step, _, executable, kept in self._compiled
        ]


def _is_read_only(array: Any) -> bool:
    """Also through whatever it is a view of."""
    while isinstance(array, np.ndarray) and not array.flags.writeable:
        array = array.base
    return array is None or isinstance(array, bytes)


def tune_pipelines(pipelines: Sequence[Pipeline], budget: float) -> Iterator[TuningResult]:
    """Tune each distinct step that has weights, sharing out the seconds by their estimates. New pipelines use that."""
    deadline = time.monotonic() + checked_budget(budget)
    costs = {
        (step.params, pipeline.device, options): min(report.winner.seconds, 1)
        for pipeline in pipelines
        for (step, options, *_), report in zip(pipeline._compiled, pipeline.reports, strict=True)
        if step.params.parameters
    }
    for key in sorted(costs, key=costs.__getitem__, reverse=True):
        share = (deadline - time.monotonic()) * costs[key] / sum(costs.values())
        del costs[key]
        if share > 0:
            yield tune(*key, share, progress=False)
