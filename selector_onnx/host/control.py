"""The operators that run subgraphs. onnx's reference would run those on its own operators, and gets Loop wrong."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..signature import TensorSpec


class Body(NamedTuple):
    """A subgraph, with the tensors that it takes from outside."""

    run: Callable[..., list[Any]]
    outputs: list[TensorSpec]


def branch(condition: np.ndarray, *, then_branch: Body, else_branch: Body) -> tuple[Any, ...]:
    return tuple((then_branch if condition.item() else else_branch).run())


def loop(count: Any = None, goes_on: Any = None, *carried: Any, body: Body) -> tuple[Any, ...]:
    has_condition, steps, kept = goes_on is not None, [], len(carried)
    goes_on = goes_on if has_condition else np.array(True)
    for iteration in itertools.count() if count is None else range(count.item()):
        if has_condition and not goes_on:
            break
        goes_on, *results = body.run(np.array(iteration, np.int64), goes_on, *carried)
        carried = tuple(results[:kept])
        steps.append(results[kept:])
    return *carried, *_stacked(steps, body.outputs[1 + kept :])


def scan(
    *inputs: Any,
    body: Body,
    num_scan_inputs: int,
    scan_input_axes: Sequence[int] = (),
    scan_input_directions: Sequence[int] = (),
    scan_output_axes: Sequence[int] = (),
    scan_output_directions: Sequence[int] = (),
) -> tuple[Any, ...]:
    kept, steps = len(inputs) - num_scan_inputs, []
    carried = inputs[:kept]
    ins: Any = itertools.zip_longest(inputs[kept:], scan_input_axes, scan_input_directions, fillvalue=0)
    scanned = [_directed(np.moveaxis(x, axis, 0), is_reversed) for x, axis, is_reversed in ins]
    for index in range(_common_length(scanned)):
        results = body.run(*carried, *(x[index, ...] for x in scanned))
        carried = tuple(results[:kept])
        steps.append(results[kept:])
    stacks = _stacked(steps, body.outputs[kept:])
    outs = itertools.zip_longest(stacks, scan_output_axes, scan_output_directions, fillvalue=0)
    return *carried, *(np.moveaxis(_directed(y, is_reversed), 0, axis) for y, axis, is_reversed in outs)


def sequence_map(*inputs: Any, body: Body) -> tuple[Any, ...]:
    count = _common_length([each for each in inputs if isinstance(each, list)])
    steps = [body.run(*(x[index] if isinstance(x, list) else x for x in inputs)) for index in range(count)]
    return tuple([step[index] for step in steps] for index in range(len(body.outputs)))


def _common_length(sequences: list[Any]) -> int:
    if len(set(lengths := [len(each) for each in sequences])) != 1:
        raise ValueError(f"the sequences have lengths {lengths}; expected the same for all")
    return lengths[0]


def _stacked(steps: list[list[Any]], specs: list[TensorSpec]) -> list[Any]:
    if steps:
        return [np.stack(each) for each in zip(*steps, strict=True)]
    return [np.empty((0, *(n if isinstance(n, int) else 0 for n in spec.shape or ())), spec.dtype) for spec in specs]


def _directed(x: Any, is_reversed: int) -> np.ndarray:
    return x[::-1] if is_reversed else x


FUNCTIONS: dict[str, Callable[..., Any]] = {"If": branch, "Loop": loop, "Scan": scan, "SequenceMap": sequence_map}
