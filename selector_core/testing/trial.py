"""Running one plan on one set of data, and naming what went wrong."""

from collections.abc import Mapping

import numpy as np

from ..params import Params
from ..plan import JOB_COUNTER, Plan
from ..runtime import Device
from ..runtime.executable import Executable
from ..runtime.workspace import ALIGNMENT
from ..tensors import round_up
from .expected import Expected
from .fenced_memory import HUGE_BYTE, NAN_BYTE, FencedBuffer, filled_bytes, values_in
from .operation import Arrays


class Fault(Exception):
    """What a kernel did wrong, as a phrase that follows its name."""


class Trial:
    def __init__(self, params: Params, plan: Plan, device: Device) -> None:
        self._params, self._device = params, device
        self._executable = Executable(plan, device, params.parameters, params.tensors)

    def judge(self, data: Arrays, expected: Mapping[str, Expected]) -> None:
        """Raise the first `Fault` that shows without crashing the process."""
        first = self._run(data, around_inputs=NAN_BYTE, in_scratch=NAN_BYTE, in_outputs=NAN_BYTE)
        again = self._run(data, around_inputs=NAN_BYTE, in_scratch=HUGE_BYTE, in_outputs=HUGE_BYTE)
        for name, values in first.items():
            unwritten = _is_filler(values, NAN_BYTE) & _is_filler(again[name], HUGE_BYTE)
            if unwritten.any():
                raise Fault(
                    f"leaves {unwritten.sum()} of {values.size} elements of {name} unwritten, first {_first(unwritten)}"
                )
        _compare(first, again, "differs from run to run, or depends on what its output or scratch held")
        moved = self._run(data, around_inputs=HUGE_BYTE, in_scratch=NAN_BYTE, in_outputs=NAN_BYTE)
        _compare(first, moved, "reads outside its inputs: the result depends on what lies around them")
        for name, values in first.items():
            if mismatch := expected[name].mismatch(values):
                raise Fault(f"computes a wrong {name}: {mismatch}")

    def run_fenced(self, data: Arrays) -> None:
        """Run with each buffer against protected memory, so that any access past its end is a crash."""
        for fence in "after", "before":
            self._run(data, NAN_BYTE, NAN_BYTE, NAN_BYTE, fence)

    def _run(
        self, data: Arrays, around_inputs: int, in_scratch: int, in_outputs: int, fence: str | None = None
    ) -> Arrays:
        params, device, plan = self._params, self._device, self._executable.plan
        inputs = {
            name: FencedBuffer(device, filled_bytes(params.tensors[name], around_inputs, values), around_inputs, fence)
            for name, values in data.items()
        }
        outputs = {
            name: FencedBuffer(device, filled_bytes(tensor, in_outputs), in_outputs, fence)
            for name, tensor in params.outputs.items()
        }
        sizes = {**plan.scratch, **plan.packed}
        own = {
            name: FencedBuffer(device, np.full(round_up(nbytes, ALIGNMENT), in_scratch, np.uint8), in_scratch, fence)
            for name, nbytes in sizes.items()
        }
        counter = FencedBuffer(device, np.zeros(4, np.uint8), in_scratch)
        buffers = {name: each.buffer for name, each in (inputs | outputs | own | {JOB_COUNTER: counter}).items()}
        self._executable.pack(buffers)
        packed = {name: own[name].content() for name in plan.packed}
        self._executable.run(buffers)

        for name, content in packed.items():
            if not np.array_equal(content, own[name].content()):
                raise Fault(f"modifies its packed buffer {name!r}, which later calls reuse")
        if counter.changed().size:
            raise Fault("does not leave the job counter at zero")
        for name, buffer in inputs.items():
            if buffer.changed().size:
                raise Fault(f"modifies its {name}")
        for name, buffer in own.items():
            if ((changed := buffer.changed()) < 0).any() or (changed >= sizes[name]).any():
                raise Fault(f"writes outside its buffer {name!r}")
        for name, tensor in params.outputs.items():
            written = outputs[name].changed() // tensor.dtype.size
            stray = written[np.isin(written, tensor.positions(), invert=True, kind="table")]
            if stray.size:
                raise Fault(f"writes outside its {name}, first at position {stray[0]} of the buffer")
        return {name: values_in(outputs[name].content(), tensor) for name, tensor in params.outputs.items()}


def _bits(values: np.ndarray) -> np.ndarray:
    return values.view(f"u{values.itemsize}")


def _is_filler(values: np.ndarray, filler: int) -> np.ndarray:
    return np.asarray(_bits(values) == int.from_bytes(bytes([filler] * values.itemsize)))


def _first(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(map(int, np.argwhere(mask)[0]))


def _compare(first: Arrays, second: Arrays, fault: str) -> None:
    for name, values in first.items():
        if (differs := _bits(values) != _bits(second[name])).any():
            at = _first(differs)
            raise Fault(f"{fault} ({name} at {at} is {values[at]}, then {second[name][at]})")
