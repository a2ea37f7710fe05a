"""Timing engines side by side: a process each, all but one stopped, in interleaved rounds."""

import contextlib
import functools
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .engines import ENGINES, pytorch_functional
from .layers import INPUT_SCALE, INPUT_ZERO_POINT, WEIGHT_SCALE, Layer
from .processes import Process, median_seconds

_ROUND_SECONDS = 0.05
_TOLERANCES = {"float16": 1e-3, "float32": 1e-5, "float64": 1e-13}


@dataclass(frozen=True)
class Timing:
    engine: str
    channels_last: bool
    seconds: float
    is_right: bool


def measure(layers: Sequence[Layer], engines: Sequence[str], rounds: int) -> Iterator[tuple[Layer, list[Timing]]]:
    """For each layer, the median time of every way that each engine has, in each memory order."""
    with contextlib.ExitStack() as stack:
        judge, *others = (stack.enter_context(contextlib.closing(Process())) for _ in range(len(engines) + 1))
        processes = dict(zip(engines, others, strict=True))
        for layer in layers:
            expected = judge.call(_exact_result, layer)
            ways = {engine: process.call(_prepare, engine, layer, expected) for engine, process in processes.items()}
            samples = [
                {engine: process.call(_time_ways) for engine, process in processes.items()} for _ in range(rounds)
            ]
            yield (
                layer,
                [
                    Timing(engine, last, statistics.median(sample[engine][index] for sample in samples), is_right)
                    for engine in engines
                    for index, (last, is_right) in enumerate(ways[engine])
                ],
            )


@functools.cache
def _prepared() -> list[Callable[[], Any]]:
    """The ways of this process's engine for the current layer."""
    return []


def _prepare(engine: str, layer: Layer, expected: np.ndarray) -> list[tuple[bool, bool]]:
    x, w, bias = layer.arrays()
    _prepared().clear()
    outcomes = []
    for last in False, True:
        for run in ENGINES[engine](layer, np.ascontiguousarray(np.moveaxis(x, 1, -1)) if last else x, w, bias, last):
            result = run()
            result = result.int_repr() if getattr(result, "is_quantized", False) else result
            values = np.asarray(result.asnumpy() if hasattr(result, "asnumpy") else result, np.float64)
            error = (np.moveaxis(values, -1, 1) if last else values) - expected
            if layer.dtype == "uint8":
                is_right = np.abs(error).max() <= 1
            else:
                is_right = np.linalg.norm(error) <= _TOLERANCES[layer.dtype] * np.linalg.norm(expected)
            _prepared().append(run)
            outcomes.append((last, bool(is_right)))
    return outcomes


def _time_ways() -> list[float]:
    return [median_seconds(run, _ROUND_SECONDS) for run in _prepared()]


def _exact_result(layer: Layer) -> np.ndarray:
    x, w, bias = (array.astype(np.float64) for array in layer.arrays())
    x -= INPUT_ZERO_POINT * (layer.dtype == "uint8")
    y: np.ndarray = next(pytorch_functional(replace(layer, dtype="float64"), x, w, bias, False))().numpy()
    if layer.dtype == "uint8":
        return np.rint(y * INPUT_SCALE * WEIGHT_SCALE / layer.output_scale).clip(0, 255)
    return y
