"""An engine in a process of its own."""

import multiprocessing
import os
import signal
import statistics
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Self


class Process:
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

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        os.kill(self._pid, signal.SIGCONT)
        self._pool.shutdown()


def median_seconds(run: Callable[[], object], least_seconds: float) -> float:
    time.sleep(0.02)  # lets the threads of whatever ran before go to sleep
    times: list[float] = []
    while sum(times) < least_seconds or (len(times) < 4 and sum(times) < 4 * least_seconds):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times[len(times) // 4 :])  # the first calls warm the caches
