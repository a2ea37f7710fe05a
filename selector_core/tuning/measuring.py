"""Timing candidates on buffers of their own, after checking their results."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..kernel import LAST_RESORT
from ..params import Params
from ..registry import installed
from ..report import Candidate
from ..runtime import BuildError, Device
from ..runtime.executable import Executable
from ..testing.fenced_memory import HUGE_BYTE, NAN_BYTE, filled_bytes, values_in

_ROUND_SECONDS = 0.02
_CHECKING_BYTES = 48  # for each element, in the reference's float64 arrays
_COLD_BYTES, _MOST_COPIES = 128 << 20, 128  # of packed weights, used in turn so that the caches hold none
# A launch cannot be interrupted, and a last resort could take minutes over more than this.
_LAST_RESORT_OPERATIONS = 10**9


class WrongResultError(RuntimeError):
    """A variant broke the accuracy contract, or none was left to time."""


@dataclass(frozen=True)
class Measurement:
    candidate: Candidate
    seconds: float = math.inf
    rejection: str = ""  # why it has no time


class Bench:
    """One problem's data and expected results, on a device."""

    def __init__(self, params: Params, device: Device, cold_weights: bool = False) -> None:
        self._params, self._device, self._cold_weights = params, device, cold_weights
        device.check_fits(params)
        nbytes = _CHECKING_BYTES * sum(tensor.size for tensor in params.tensors.values())
        if nbytes > (limit := device.info.max_allocation_bytes):
            raise ValueError(f"checking the results of {params} takes about {nbytes} bytes; expected at most {limit}")
        operation = installed().operation(params.operation)
        kind = operation.data_kinds(params)[0]
        data = operation.data(params, kind)
        self._expected = operation.reference(params, data, kind)
        self._inputs = {name: filled_bytes(params.tensors[name], NAN_BYTE, values) for name, values in data.items()}

    def measure(self, candidate: Candidate, rounds: int = 1) -> Measurement:
        if candidate.seconds == LAST_RESORT and self._params.operations > _LAST_RESORT_OPERATIONS:
            return Measurement(candidate, rejection="not run: a last resort, on a problem this large")
        try:
            run = self.checked_runner(candidate)
        except (BuildError, WrongResultError) as error:
            return Measurement(candidate, rejection=str(error))
        return Measurement(candidate, min(time_round(run) for _ in range(rounds)))

    def checked_runner(self, candidate: Candidate) -> Callable[[], None]:
        params, device = self._params, self._device
        executable = Executable(candidate.plan, device, params.parameters, params.tensors)
        # New buffers each time, or one candidate's output would hide the next one's gaps.
        blanks = {name: filled_bytes(tensor, HUGE_BYTE) for name, tensor in params.outputs.items()}
        buffers = {name: device.upload(content) for name, content in (self._inputs | blanks).items()}
        buffers |= executable.pack(buffers)
        executable.run(buffers)
        for name, tensor in params.outputs.items():
            got = values_in(device.read(buffers[name], blanks[name].size), tensor)
            if mismatch := self._expected[name].mismatch(got):
                raise WrongResultError(f"a wrong {name}: {mismatch}")

        sets, packed = [buffers], candidate.plan.packed
        while self._cold_weights and 0 < len(sets) * sum(packed.values()) < _COLD_BYTES and len(sets) < _MOST_COPIES:
            sets.append(buffers | executable.pack({name: each for name, each in buffers.items() if name not in packed}))
        turns = itertools.cycle(sets)

        def run() -> None:
            executable.run(next(turns))
            device.wait()

        return run


def time_round(run: Callable[[], object]) -> float:
    """The median of a short burst of runs."""
    times: list[float] = []
    while sum(times) < _ROUND_SECONDS or (len(times) < 3 and sum(times) < 10 * _ROUND_SECONDS):
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return float(np.median(times))
