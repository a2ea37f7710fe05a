"""Loading a model, and running it."""

import copy
import numbers
import statistics
import threading
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

import selector_core as ks

from .folding import fold_constants
from .graph import Graph, frozen
from .lowering import LOWERINGS
from .profile import LayerTime, Profile
from .pruning import merge_repeats, shorten_suppressions
from .reading import Source, read
from .scaling import fold_scales
from .signature import TensorSpec, checked_inputs
from .stage import Stage, on_host, worth_waiting_for

_KEPT_SHAPES, _KEPT_LATER_STAGES = 16, 128
_TUNING_SECONDS = 120.0
_quietly = np.errstate(all="ignore")  # work on the host overflows as silently as kernels do


@_quietly
def load(source: Source, device: Any = None, *, fuse: bool = True) -> Model:
    """A model from a path, bytes or a ModelProto. One that is not valid, or not implemented, raises ModelError.

    Args:
        device: as for `selector_core.conv`. By default it runs where its first input is, and host arrays on the CPU.
        fuse: False runs each node by itself, for comparing results.
    """
    if fuse not in (True, False):
        raise TypeError(f"fuse is {fuse!r}; expected True or False")
    graph = read(source)
    fold_constants(graph)
    if fuse:
        fold_scales(graph)
        merge_repeats(graph)
        shorten_suppressions(graph)
    for node in graph.nodes:
        if node.op not in LOWERINGS:
            node.evaluator  # noqa: B018 - refuses an operator that nothing implements
    return Model(graph, device, fuse)


class Model:
    """It plans and compiles at the first run with each shape of input. Threads may share it, and it pickles."""

    def __init__(self, graph: Graph, device: Any, fuses: bool) -> None:
        self._graph, self._fuses, self._waiting = graph, fuses, worth_waiting_for(graph)
        self._device = None if device is None else ks.device_for(None, device)
        # Both are replaced and never changed, so that a run reads them without the lock.
        self._stages: dict[Stage, Hashable] = {}  # oldest first, each with the forms of the model's inputs
        self._shortcuts: dict[Hashable, ks.Pipeline] = {}  # for the inputs whose run is just one pipeline
        self._lock = threading.Lock()
        for constant in graph.constants.values():
            frozen(constant)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy plans and compiles for itself, as programs and queues do not pickle."""
        return Model, (self._graph, self._device and self._device.label, self._fuses)

    def __repr__(self) -> str:
        inputs, outputs = (", ".join(f"{n!r}: {s}" for n, s in each.items()) for each in (self.inputs, self.outputs))
        return f"Model({inputs} -> {outputs})"

    @property
    def inputs(self) -> Mapping[str, TensorSpec]:
        return dict(self._graph.inputs)

    @property
    def outputs(self) -> Mapping[str, TensorSpec]:
        return dict(self._graph.outputs)

    @property
    def packed_bytes(self) -> int:
        """Of the weights in the kernels' own forms, for the shape of input that was planned last."""
        stage, total = next(reversed(self._stages), None), 0
        while stage:
            total += sum(report.winner.packed_bytes for report in stage.pipeline.reports) if stage.pipeline else 0
            stage = stage.before
        return total

    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """New arrays for the outputs, by name, of the first input's type of array."""
        signature = ks.signature(inputs) if isinstance(inputs, dict) else None
        if pipeline := self._shortcuts.get(signature):
            made = pipeline(inputs)
            return {name: made[name] for name in self._graph.outputs}
        results, (stage, *later) = self._run(inputs, None)
        is_one_kind = signature and len({*map(type, inputs.values())}) == 1
        if is_one_kind and not later and (pipeline := stage.pipeline_for(results.keys())):
            self._shortcuts = dict([*list(self._shortcuts.items())[1 - _KEPT_SHAPES :], (signature, pipeline)])
        return results

    def profile(self, inputs: Mapping[str, Any], runs: int = 10) -> Profile:
        """Each layer's median time. Waiting for each makes their sum a little more than a whole run takes."""
        if not isinstance(runs, numbers.Integral) or runs < 1:
            raise ValueError(f"runs is {runs!r}; expected a whole number, 1 or more")
        self._run(inputs, None)
        samples: list[list[LayerTime]] = [[] for _ in range(runs)]
        for sample in samples:
            self._run(inputs, sample)
        medians = [
            each[0]._replace(seconds=statistics.median(t.seconds for t in each)) for each in zip(*samples, strict=False)
        ]
        return Profile(tuple(medians))

    def tune(self, inputs: Mapping[str, Any], budget: float = _TUNING_SECONDS) -> list[ks.TuningResult]:
        """Tune the convolutions for inputs like these, in about `budget` seconds in all, and store the winners."""
        return list(self.tuning(inputs, budget))

    def tuning(self, inputs: Mapping[str, Any], budget: float = _TUNING_SECONDS) -> Iterator[ks.TuningResult]:
        """`tune`, a layer at a time."""
        pipelines = [stage.pipeline for stage in self._run(inputs, None)[1] if stage.pipeline]
        try:
            yield from ks.tune_pipelines(pipelines, budget)
        finally:
            self._stages, self._shortcuts = {}, {}

    @_quietly
    def _run(self, inputs: Mapping[str, Any], times: list[LayerTime] | None) -> tuple[dict[str, Any], list[Stage]]:
        given = values = checked_inputs(self._graph.inputs, inputs)
        like = next((inputs[name] for name in given if hasattr(inputs[name], "dtype")), None)
        like = None if isinstance(like, np.ndarray | np.generic | ks.Tensor) else like
        device = self._device or ks.device_for(like)
        forms = (
            device,
            *[(type(each), getattr(each, "shape", None), getattr(each, "strides", None)) for each in given.values()],
        )
        stages = list[Stage]()
        while not stages or stages[-1].later_nodes:
            before = stages[-1] if stages else None
            stages.append(self._find(before, forms, values) or self._plan(before, forms, values, device))
            values = stages[-1].run(values, times)
        made = {name for stage in stages if stage.pipeline for name in stage.pipeline.outputs}
        results = {name: values[name] if name in values else stages[-1].constants[name] for name in self._graph.outputs}
        return {name: _handed_back(value, name in made, like) for name, value in results.items()}, stages

    def _find(self, before: Stage | None, forms: Hashable, values: Mapping[str, Any]) -> Stage | None:
        for stage, its_forms in self._stages.items():
            if stage.before is before and its_forms == forms and stage.holds_for(values):
                return stage
        return None

    def _plan(self, before: Stage | None, forms: Hashable, values: Mapping[str, Any], device: Any) -> Stage:
        with self._lock:
            stage = Stage(self._graph, before, values, self._waiting, device, self._fuses)
            self._stages, self._shortcuts = _most_recent(self._stages | {stage: forms}), {}
        return stage


def _most_recent(stages: dict[Stage, Hashable]) -> dict[Stage, Hashable]:
    """A detector's later stages are kept for many counts of boxes, as those change with each image."""
    kept = set([stage for stage in stages if not stage.before][-_KEPT_SHAPES:])
    for stage in [stage for stage in stages if stage.before][-_KEPT_LATER_STAGES:]:
        if stage.before in kept:
            kept.add(stage)
    return {stage: forms for stage, forms in stages.items() if stage in kept}


def _handed_back(value: Any, is_new: bool, like: Any) -> Any:
    """What no kernel made may be an input or a constant, or a view of one."""
    if not hasattr(value, "dtype"):
        return copy.deepcopy(value)
    if not is_new:
        value = np.array(on_host(value), order="C")
    return on_host(value) if like is None else ks.array_like(value, like)
