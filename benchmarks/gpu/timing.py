"""Device time for a call: many calls are queued first and then run back to back, so that the host costs nothing."""

import collections
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl
import torch

_ROUNDS, _ROUND_SECONDS, _MOST_CALLS = 5, 0.004, 200

Call = Callable[[Any], Any]


def opencl_seconds(queue: cl.CommandQueue, call: Call, inputs: Sequence[Any]) -> float:
    def run(calls: int) -> float:
        gate = cl.UserEvent(queue.context)
        cl.enqueue_barrier(queue, wait_for=[gate])
        _rotate(call, inputs, calls)
        start = time.perf_counter()
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()
        return time.perf_counter() - start

    _rotate(call, inputs, len(inputs) + 1)  # compiles, and fills the pool
    queue.finish()
    few, many = _call_counts(run, len(inputs))
    return statistics.median((run(many) - run(few)) / (many - few) for _ in range(_ROUNDS))


def cuda_seconds(call: Call, inputs: Sequence[Any]) -> float:
    graphs: dict[int, Any] = {}

    def run(calls: int) -> float:
        if calls not in graphs:
            with torch.cuda.graph(graphs.setdefault(calls, torch.cuda.CUDAGraph())):
                _rotate(call, inputs, calls)
            graphs[calls].replay()
        torch.cuda.synchronize()
        start = time.perf_counter()
        graphs[calls].replay()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    call(inputs[0])  # lets cuDNN try its algorithms
    few, many = _call_counts(run, len(inputs))
    return statistics.median((run(many) - run(few)) / (many - few) for _ in range(_ROUNDS))


def _rotate(call: Call, inputs: Sequence[Any], calls: int) -> None:
    """Results stay alive for a turn, so that their buffers rotate too."""
    collections.deque(map(call, itertools.islice(itertools.cycle(inputs), calls)), maxlen=len(inputs))


def _call_counts(run: Callable[[int], float], few: int) -> tuple[int, int]:
    """The difference between two rounds of these lengths leaves out what it costs to start and end one."""
    return few, few + min(max(round(_ROUND_SECONDS * few / run(few)), few), _MOST_CALLS)
