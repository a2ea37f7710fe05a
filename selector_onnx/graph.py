"""A model as nodes and constants, and running one node on the host."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from .host import attributes_of, function_for
from .host.control import Body
from .signature import TensorSpec

_RANDOM = {
    "Bernoulli",
    "Dropout",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
}


class ModelError(ValueError):
    """A model cannot be read, is not valid, has an operator that nothing implements, or a node that cannot run."""


class _NodeError(ModelError):
    """It already names the node that failed, which may be in a subgraph."""


@dataclass(frozen=True, eq=False)
class Node:
    proto: onnx.NodeProto
    opsets: Mapping[str, int]

    def __reduce__(self) -> tuple[Any, ...]:
        return Node, (self.proto, self.opsets)

    @functools.cached_property
    def op(self) -> str:
        return f"{self.proto.domain}.{self.proto.op_type}".lstrip(".")

    @functools.cached_property
    def inputs(self) -> list[str]:
        """An input that is left out is "", as is an output."""
        return list(self.proto.input)

    @functools.cached_property
    def outputs(self) -> list[str]:
        return list(self.proto.output)

    @functools.cached_property
    def reads(self) -> list[str]:
        """The inputs, and what its subgraphs take from outside."""
        return list(dict.fromkeys(filter(None, reads_of(self.proto))))

    @property
    def name(self) -> str:
        return self.proto.name or self.outputs[0]

    @functools.cached_property
    def attributes(self) -> dict[str, Any]:
        return attributes_of(self.proto)

    @property
    def is_deterministic(self) -> bool:
        return not any(node.op_type in _RANDOM for node in with_inner_nodes(self.proto))

    def rewired(self, inputs: list[str], outputs: list[str]) -> Node:
        proto = onnx.helper.make_node(self.proto.op_type, inputs, outputs, self.proto.name, domain=self.proto.domain)
        proto.attribute.extend(self.proto.attribute)
        return Node(proto, self.opsets)

    @functools.cached_property
    def evaluator(self) -> Callable[[Mapping[str, Any]], Any]:
        """From the tensors by name to the output, or a tuple with a place for each."""
        if not (function := function_for(self.proto, self.opsets.get("", 0))):
            return self._by_reference()
        inputs, reads = self.inputs, self.reads
        inner = {each.name: _Subgraph(each.g, self.opsets) for each in self.proto.attribute if each.HasField("g")}

        def by_function(values: Mapping[str, Any]) -> Any:
            arguments = [values[name] if name else None for name in inputs]
            if not inner:
                return function(*arguments)
            outer = {name: values[name] for name in reads}
            return function(*arguments, **{key: graph.within(outer) for key, graph in inner.items()})

        return by_function

    def _by_reference(self) -> Callable[[Mapping[str, Any]], tuple[Any, ...]]:
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs if name]
        graph = onnx.helper.make_graph([self.proto], "node", [], outputs)
        opsets = dict(self.opsets)
        if self.op == "DequantizeLinear":  # the reference lacks the earlier ones, which only take fewer types
            opsets[""] = max(opsets[""], 19)
        try:
            reference = ReferenceEvaluator(graph, opsets=opsets)
        except (NotImplementedError, RuntimeError, ValueError) as error:
            raise ModelError(f"the operator {self.op!r}, of node {self.name!r}, is not implemented") from error

        def by_reference(values: Mapping[str, Any]) -> tuple[Any, ...]:
            results = iter(reference.run(None, {name: values[name] for name in self.reads}))
            return tuple(next(results) if name else None for name in self.outputs)

        return by_reference

    def evaluate(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The outputs, from NumPy arrays for all that it reads."""
        evaluator = self.evaluator
        try:
            results = evaluator(values)
        except MemoryError, _NodeError:
            raise
        except Exception as error:
            raise self.failure(error) from error
        if isinstance(results, np.ndarray):  # a detector runs thousands of such nodes, which take a microsecond each
            return {self.outputs[0]: results}
        results = results if isinstance(results, tuple) else (results,)
        named = zip(self.outputs, results, strict=True)
        return {name: np.asarray(each) if isinstance(each, np.generic) else each for name, each in named if name}

    def failure(self, error: Exception) -> ValueError:
        return _NodeError(f"the {self.op} node {self.name!r} cannot run: {one_line(error.__cause__ or error)}")


class _Subgraph:
    """The body of an If, a Loop or the like, which runs on the host."""

    def __init__(self, proto: onnx.GraphProto, opsets: Mapping[str, int]) -> None:
        self._constants = {each.name: frozen(onnx.numpy_helper.to_array(each)) for each in proto.initializer}
        self._inputs, self._outputs = [each.name for each in proto.input], [each.name for each in proto.output]
        self._specs, self._nodes = [TensorSpec.of(each.type) for each in proto.output], list[Node]()
        for node in (Node(each, opsets) for each in proto.node):
            node.evaluator  # noqa: B018 - refuses an operator that nothing implements
            if node.op == "Constant":
                self._constants |= {name: frozen(value) for name, value in node.evaluate({}).items()}
            else:
                self._nodes.append(node)

    def within(self, outer: dict[str, Any]) -> Body:
        def run(*inputs: Any) -> list[Any]:
            values = outer | self._constants | dict(zip(self._inputs, inputs, strict=False))
            for node in self._nodes:
                values |= node.evaluate(values)
            return [values[name] for name in self._outputs]

        return Body(run, self._specs)


@dataclass
class Graph:
    nodes: list[Node]  # each after those that it reads from
    constants: dict[str, Any]
    inputs: dict[str, TensorSpec]
    outputs: dict[str, TensorSpec]
    inferred: dict[str, TensorSpec]  # of the other tensors, as far as it is known without the inputs

    def readers(self) -> dict[str, list[Node | None]]:
        """None stands for the caller."""
        readers = defaultdict[str, list[Node | None]](list, {name: [None] for name in self.outputs})
        for node in self.nodes:
            for name in node.reads:
                readers[name].append(node)
        return readers

    def drop_unused(self) -> None:
        needed, kept = set(self.outputs), []
        for node in reversed(self.nodes):
            if needed.intersection(node.outputs):
                needed.update(node.reads)
                kept.append(node)
        self.nodes, self.constants = kept[::-1], {n: value for n, value in self.constants.items() if n in needed}


def one_line(error: BaseException) -> str:
    """onnx's messages quote a model's names as they are, with any codes for a terminal."""
    return "".join(each if each.isprintable() else "?" for each in " ".join(str(error).split()))


def frozen(value: Any) -> Any:
    """Read-only, so that every plan can share it."""
    array = value
    while isinstance(array, np.ndarray):
        array.flags.writeable, array = False, array.base
    return value


def with_inner_nodes(node: onnx.NodeProto) -> Iterator[onnx.NodeProto]:
    yield node
    for graph in subgraphs_of(node):
        for inner in graph.node:
            yield from with_inner_nodes(inner)


def subgraphs_of(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        yield from [attribute.g] if attribute.HasField("g") else attribute.graphs


def reads_of(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for graph in subgraphs_of(node):
        own = {each.name for each in (*graph.input, *graph.initializer)}
        own |= {name for inner in graph.node for name in inner.output}
        used = [*(name for inner in graph.node for name in reads_of(inner)), *(each.name for each in graph.output)]
        yield from (name for name in used if name not in own)
