"""Timing engines side by side: a process each, all but one stopped, in interleaved rounds."""

import contextlib
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .checking import is_right
from .engines import ENGINES, pytorch_functional
from .layers import INPUT_ZERO_POINT, Layer
from .processes import Process, median_seconds

_ROUND_SECONDS = 0.05

_prepared: list[Callable[[], Any]] = []  # in an engine's process: its ways to run the current layer


@dataclass(frozen=True)
class Timing:
    engine: str
    channels_last: bool
    seconds: float
    is_right: bool


def measure(layers: Sequence[Layer], engines: Sequence[str], rounds: int) -> Iterator[tuple[Layer, list[Timing]]]:
    """For each layer, the median time of every way that each engine has, in each memory order."""
    with contextlib.ExitStack() as stack:
        judge, *others = (stack.enter_context(Process()) for _ in range(len(engines) + 1))
        processes = dict(zip(engines, others, strict=True))
        for layer in layers:
            exact = judge.call(_exact_result, layer)
            ways = {engine: process.call(_prepare, engine, layer, exact) for engine, process in processes.items()}
            samples = [
                {engine: process.call(_time_ways) for engine, process in processes.items()} for _ in range(rounds)
            ]
            timings = [
                Timing(engine, last, statistics.median(sample[engine][index] for sample in samples), was_right)
                for engine in engines
                for index, (last, was_right) in enumerate(ways[engine])
            ]
            yield layer, timings


def _prepare(engine: str, layer: Layer, exact: np.ndarray) -> list[tuple[bool, bool]]:
    """For each way, whether it is channels-last, and whether its result is right."""
    x, w, bias = layer.arrays()
    _prepared.clear()
    outcomes = []
    for last in False, True:
        for run in ENGINES[engine](layer, np.ascontiguousarray(np.moveaxis(x, 1, -1)) if last else x, w, bias, last):
            result = run()
            result = result.int_repr() if getattr(result, "is_quantized", False) else result
            values = np.asarray(result.asnumpy() if hasattr(result, "asnumpy") else result, np.float64)
            _prepared.append(run)
            outcomes.append((last, is_right(layer, np.moveaxis(values, -1, 1) if last else values, exact)))
    return outcomes


def _time_ways() -> list[float]:
    return [median_seconds(run, _ROUND_SECONDS) for run in _prepared]


def _exact_result(layer: Layer) -> np.ndarray:
    x, w, bias = (array.astype(np.float64) for array in layer.arrays())
    x -= INPUT_ZERO_POINT * (layer.dtype == "uint8")
    return next(pytorch_functional(replace(layer, dtype="float64"), x, w, bias, False))().numpy()
