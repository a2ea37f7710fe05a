"""As much of a graph as can be planned from the tensors at hand: one pipeline, and then the nodes for the host.

Most networks are one stage. Where kernels wait for the host's results, whose shapes may depend on the data, the rest of
the graph is planned as a next stage, once those are there.
"""

import contextlib
import time
from collections import ChainMap
from collections.abc import Collection, Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np

import selector_core as ks

from .fusing import fuse
from .graph import Graph, Node, frozen
from .layers import Value
from .lowering import HEAVY, LOWERINGS, lower
from .placing import Placement
from .profile import HOST, LayerTime
from .tracing import KERNEL_TYPES, Trace, Unsupported, stand_in

_OF_SHAPES = "Shape", "Size"
_RAGGED = "Compress", "Loop", "NonMaxSuppression", "NonZero", "Unique"  # their sizes change with the data


def worth_waiting_for(graph: Graph) -> set[Node]:
    """The nodes that go to the next stage instead of following the host's results on the host."""
    ragged, leading, waiting = set[str](), set[str](), set[Node]()
    for node in graph.nodes:
        if node.op in _RAGGED or (node.op not in HEAVY and ragged.intersection(node.reads)):
            ragged.update(node.outputs)
    for node in reversed(graph.nodes):
        if node.op in HEAVY or leading.intersection(node.outputs):
            leading.update(node.reads)
            inferred = graph.inferred.get(node.outputs[0])
            has_kernel = (
                node.op in LOWERINGS and inferred and inferred.dtype is not None and inferred.dtype in KERNEL_TYPES
            )
            if node.op in HEAVY or (has_kernel and ragged.isdisjoint(node.outputs)):
                waiting.add(node)
    return waiting


class Stage:
    def __init__(
        self,
        graph: Graph,
        before: Stage | None,
        given: Mapping[str, Any],
        waiting: Collection[Node],
        device: Any,
        fuses: bool,
    ) -> None:
        self.before = before
        self.constants: ChainMap[str, Any] = before.constants.new_child() if before else ChainMap({}, graph.constants)
        self.later_nodes: list[Node] = []
        self._host_nodes: list[Node] = []
        self._device, self._trace = device, Trace(given, fuses)
        self._values = {name: Value.of(array, name) for name, array in given.items()}
        self._seen: set[str] = set()
        self._assign(before.later_nodes if before else graph.nodes, graph.readers(), waiting)

        self._kept = {*graph.outputs, *(name for node in self.later_nodes for name in node.reads)}
        made = {name for node in self._host_nodes for name in node.outputs}
        read = {name for node in self._host_nodes for name in node.reads} - made
        self._host_constants = {name: self.constants[name] for name in read if name in self.constants}
        self._host_inputs, self._host_outputs = read - self._host_constants.keys(), made & self._kept
        wanted = self._kept | read
        results = {name: value for name, value in self._values.items() if name in wanted and name not in given}
        self._aliases = {name: value.name for name, value in results.items() if value.name}
        self._scalars = [name for name, value in results.items() if value.layer and not value.shape]
        outputs = {name: value for name, value in results.items() if value.layer}
        if fuses:
            fuse(outputs.values(), device.info.is_cpu)
        placement = Placement(outputs, graph.outputs, lambda name: ks.describe(given[name], device))
        self._step_nodes = placement.nodes
        self._inputs = {name: placement.inputs[name] for name in given if name in placement.inputs}
        self.pipeline = ks.Pipeline(placement.steps, self._inputs, placement.outputs, device) if outputs else None
        self._forms, self._assumed = self._forms_of(given), self._trace.assumed
        del self._trace, self._values  # they hold this call's arrays

    def holds_for(self, given: Mapping[str, Any]) -> bool:
        return self._forms == self._forms_of(given) and all(
            np.array_equal(ks.to_numpy(given[name]), assumed) for name, assumed in self._assumed.items()
        )

    def pipeline_for(self, names: Set[str]) -> ks.Pipeline | None:
        """The pipeline, if it alone makes these tensors, from any inputs of the same forms."""
        is_alone = not (self._host_nodes or self._scalars or self._assumed)
        return self.pipeline if is_alone and self.pipeline and self.pipeline.outputs.keys() == names else None

    def run(self, given: Mapping[str, Any], times: list[LayerTime] | None) -> dict[str, Any]:
        """The tensors that later stages or the caller need, but for constants."""
        values = {**given, **{name: given[source] for name, source in self._aliases.items()}}
        if self.pipeline:
            seconds: list[float] = []
            values |= self.pipeline(given, None if times is None else seconds)
            values |= {name: values[name].reshape(()) for name in self._scalars}
            if times is not None:
                times += map(_layer_time, self._step_nodes, self.pipeline.reports, seconds, strict=True)
        known = self._host_constants | {name: on_host(values[name]) for name in self._host_inputs}
        for node in self._host_nodes:
            start = time.perf_counter()
            known |= node.evaluate(known)
            if times is not None:
                times.append(LayerTime(node.name, (node.op,), HOST, "", time.perf_counter() - start))
        values |= {name: known[name] for name in self._host_outputs}
        return {name: value for name, value in values.items() if name in self._kept}

    def _assign(self, nodes: Sequence[Node], readers: Mapping[str, Any], waiting: Collection[Node]) -> None:
        """Each node is folded, lowered, left to the host, or left for later."""
        from_host, from_later = set[str](), set[str]()
        for node in nodes:
            follows_host = not from_host.isdisjoint(node.reads)
            if not from_later.isdisjoint(node.reads) or (follows_host and node in waiting):
                self.later_nodes.append(node)
                from_later.update(node.outputs)
            elif follows_host or not (self._fold(node) or self._lower(node, readers)):
                self._host_nodes.append(node)
                from_host.update(node.outputs)

    def _fold(self, node: Node) -> bool:
        known: Mapping[str, Any] = self.constants
        if node.op in _OF_SHAPES:
            known = {node.inputs[0]: stand_in(self._value(node.inputs[0]))}
        elif node.op == "DequantizeLinear" or not (all(name in known for name in node.reads) and node.is_deterministic):
            return False
        self.constants.update({name: frozen(value) for name, value in node.evaluate(known).items()})
        return True

    def _lower(self, node: Node, readers: Mapping[str, Any]) -> bool:
        with contextlib.suppress(Unsupported):
            if node.op in LOWERINGS:
                inputs = [self._value(name) if name else None for name in node.inputs]
                results = lower(self._trace, node, inputs, [name in readers for name in node.outputs])
                for name, value in zip(node.outputs, results, strict=False):
                    if value.constant is None:
                        self._values[name] = value
                    else:
                        self.constants[name] = value.constant
                return True
        return False

    def _value(self, name: str) -> Value:
        if name not in self._values:
            return Value.of(self.constants[name])
        self._seen.add(self._values[name].name)
        return self._values[name]

    def _forms_of(self, given: Mapping[str, Any]) -> list[Hashable]:
        """Of the tensors that planning looked at."""
        return [
            ks.describe(given[name], self._device)
            if name in self._inputs
            else (getattr(given[name], "shape", None), getattr(given[name], "dtype", None))
            for name in self._seen
            if name
        ]


def on_host(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value if value.dtype.isnative else value.astype(value.dtype.newbyteorder("="))
    return ks.to_numpy(value) if hasattr(value, "dtype") else value


def _layer_time(nodes: list[Node], report: ks.Report, seconds: float) -> LayerTime:
    nodes, layout = list(dict.fromkeys(nodes)), str(report.params.outputs["output"].layout)
    name, operators = nodes[0].name if nodes else "", tuple(node.op for node in nodes)
    return LayerTime(name, operators, report.winner.label, layout, seconds, str(report.params))
