"""A device: its memory, and compiling and launching on it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..device_info import DeviceInfo
from ..key import DeviceFeature
from ..params import Params
from . import forking
from .host_memory import allocate_host, host_bytes
from .workspace import LARGEST_SHARED_BYTES, Workspace

if TYPE_CHECKING:
    from .program import Program

# An object that owns memory, and a position in it in bytes. On a device that shares the host's memory
# the position is a plain address. A tuple, as several are made on every call.
type Buffer = tuple[Any, int]
# Queues a launch after all that came before, given a call's buffers. It returns an event with a `wait` method, or None
# if it has ended.
type Start = Callable[[Mapping[str, Buffer]], Any]
# The buffers that are the same in each call. A call brings the others, by the name given here or else by their own.
type Known = Mapping[str, Buffer | str]
# A compiled program. Binding it to the known buffers is done once, and leaves a call as little as possible to do.
type Launcher = Callable[[Known], Start]


class Device(ABC):
    """A queue on a device."""

    can_use_helpers = False  # whether it loads the binaries that compiler.py makes in other processes

    def __init__(self, label: str, info: DeviceInfo, shares_host_memory: bool) -> None:
        self.label = label  # what `device=` takes to find it
        self.info = info
        self.shares_host_memory = shares_host_memory
        self.workspace = Workspace(LARGEST_SHARED_BYTES)
        forking.note_device()

    @abstractmethod
    def build(self, program: Program) -> Launcher:
        """Compile a program, or raise BuildError. Doing so again for the same text is quick."""

    @abstractmethod
    def allocate_own(self, nbytes: int) -> Buffer:
        """`allocate`, for a device with memory of its own. Neither this nor the next two is given 0 bytes."""

    @abstractmethod
    def write_own(self, buffer: Buffer, data: np.ndarray) -> None: ...

    @abstractmethod
    def read_own(self, buffer: Buffer, nbytes: int) -> np.ndarray: ...

    @abstractmethod
    def wait(self) -> None:
        """Return once all launches have ended."""

    @property
    def is_asynchronous(self) -> bool:
        """Whether `run` may return early, as the device's arrays and memory wait for launches by themselves."""
        return False

    def run(self, starts: Iterable[Start], buffers: Mapping[str, Buffer]) -> None:
        event = None
        try:
            for start in starts:
                event = start(buffers)
            if event is not None and not self.is_asynchronous:
                event.wait()
        except BaseException:  # such as Ctrl-C, after which the buffers may be freed
            self.wait()
            raise

    def allocate(self, nbytes: int) -> Buffer:
        """Memory aligned for any vector."""
        return allocate_host(nbytes)[:2] if self.shares_host_memory else self.allocate_own(max(nbytes, 1))

    def write(self, buffer: Buffer, data: np.ndarray) -> None:
        """Copy a flat array of bytes to the device."""
        if self.shares_host_memory:
            host_bytes(buffer[1], data.size)[:] = data
        elif data.size:
            self.write_own(buffer, data)

    def read(self, buffer: Buffer, nbytes: int) -> np.ndarray:
        """A flat array of the bytes in a buffer."""
        if self.shares_host_memory:
            return host_bytes(buffer[1], nbytes).copy()
        return self.read_own(buffer, nbytes) if nbytes else np.empty(0, np.uint8)

    def as_gpu(self) -> Device:
        """This device, described as a GPU with memory of its own: for trying a GPU's kernels on a CPU."""
        twin, features = copy.copy(self), self.info.features & ~DeviceFeature.CPU | DeviceFeature.GPU
        info = replace(self.info, features=features, vector_bytes=4, local_bytes=min(self.info.local_bytes, 64 << 10))
        Device.__init__(twin, self.label, info, shares_host_memory=False)
        return twin

    def check_fits(self, params: Params) -> None:
        for name, tensor in params.tensors.items():
            if (nbytes := tensor.buffer_bytes) > self.info.max_allocation_bytes:
                limit = f"{self.info.name} allows {self.info.max_allocation_bytes}"
                raise ValueError(f"the {name} of shape {tensor.shape} takes {nbytes} bytes; {limit}")

    def upload(self, array: np.ndarray) -> Buffer:
        buffer = self.allocate(array.nbytes)
        self.write(buffer, np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        return buffer
