"""Timing engines side by side: a process each, all but one stopped, in interleaved rounds."""

import contextlib
import functools
import multiprocessing
import os
import signal
import statistics
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .engines import ENGINES, pytorch_functional
from .layers import INPUT_SCALE, INPUT_ZERO_POINT, WEIGHT_SCALE, Layer

_ROUND_SECONDS = 0.05
_TOLERANCES = {"float16": 1e-3, "float32": 1e-5, "float64": 1e-13}


@dataclass(frozen=True)
class Timing:
    engine: str
    channels_last: bool
    seconds: float
    is_right: bool


class _Process:
    """Stopped except during a call, as idle thread pools spin and would slow the engine being timed."""

    def __init__(self) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), warnings.simplefilter, ("ignore",))
        self._pid = self._pool.submit(os.getpid).result()

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        os.kill(self._pid, signal.SIGCONT)
        try:
            return self._pool.submit(function, *arguments).result()
        finally:
            os.kill(self._pid, signal.SIGSTOP)

    def close(self) -> None:
        os.kill(self._pid, signal.SIGCONT)
        self._pool.shutdown()


def measure(layers: Sequence[Layer], engines: Sequence[str], rounds: int) -> Iterator[tuple[Layer, list[Timing]]]:
    """For each layer, the median time of every way that each engine has, in each memory order."""
    with contextlib.ExitStack() as stack:
        judge, *others = (stack.enter_context(contextlib.closing(_Process())) for _ in range(len(engines) + 1))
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
    medians = []
    for run in _prepared():
        time.sleep(0.02)  # lets the previous way's threads go to sleep
        times: list[float] = []
        while len(times) < 4 or sum(times) < _ROUND_SECONDS:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        medians.append(statistics.median(times[len(times) // 4 :]))  # the first calls warm the caches
    return medians


def _exact_result(layer: Layer) -> np.ndarray:
    x, w, bias = (array.astype(np.float64) for array in layer.arrays())
    x -= INPUT_ZERO_POINT * (layer.dtype == "uint8")
    y: np.ndarray = next(pytorch_functional(replace(layer, dtype="float64"), x, w, bias, False))().numpy()
    if layer.dtype == "uint8":
        return np.rint(y * INPUT_SCALE * WEIGHT_SCALE / layer.output_scale).clip(0, 255)
    return y
