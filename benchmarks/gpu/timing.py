"""A call's time, by the wall clock or on the device.

For the device's time, many calls are queued first and then run back to back, so that the host costs nothing.
"""

import collections
import functools
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
import torch

_ROUNDS, _ROUND_SECONDS, _MOST_CALLS = 5, 0.004, 200
_WALL_RUNS = 20
_QUEUEING_SECONDS = 80e-6  # more than the host takes for a call

type Call = Callable[[Any], Any]


# Waits for a number of nanoseconds, and notes the device's clock.
_STAMP = """
kernel void stamp(global long* times, int index, long wait) {
    long start, now;
    __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do __asm__ volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < wait);
    times[index] = now;
}
"""


def wall_seconds(call: Call, x: Any, wait: Callable[[], object]) -> float:
    times = []
    for _ in range(_WALL_RUNS):
        wait()
        start = time.perf_counter()
        call(x)
        wait()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def opencl_seconds(queue: cl.CommandQueue, call: Call, inputs: Sequence[Any]) -> float:
    stamp, times = _stamp_kernel(queue.context), cl.array.empty(queue, 2, np.int64)

    def run(calls: int) -> float:
        stamp(queue, (1,), None, times.data, np.int32(0), np.int64(calls * _QUEUEING_SECONDS * 1e9))
        _rotate(call, inputs, calls)
        stamp(queue, (1,), None, times.data, np.int32(1), np.int64(0))
        return float(np.diff(times.get())[0]) / 1e9

    _rotate(call, inputs, len(inputs) + 1)  # compiles, and fills the pool
    few, many = _call_counts(run, len(inputs))
    return statistics.median((run(many) - run(few)) / (many - few) for _ in range(_ROUNDS))


@functools.cache
def _stamp_kernel(context: cl.Context) -> cl.Kernel:
    return cl.Kernel(cl.Program(context, _STAMP).build(), "stamp")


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
