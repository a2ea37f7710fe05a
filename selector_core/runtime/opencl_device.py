"""Compiling and launching on any OpenCL device, through pyopencl."""

import contextlib
import functools
import re
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.tools import ImmediateAllocator, MemoryPool

from ..device_info import DeviceInfo
from ..key import DeviceFeature
from . import nvidia, program_cache
from .device import Buffer, Device, Launcher
from .errors import BuildError, no_room_for
from .program import CACHED_PROGRAMS, Program

_MOST_IDLE_SHARE = 1 / 4  # of the device's memory, in the pool


class OpenclDevice(Device):
    """Launches are asynchronous, unless the device works on the host's own memory."""

    def __init__(self, queue: cl.CommandQueue, shares_host_memory: bool) -> None:
        device = queue.device
        index = _listed_devices().index(device) if device in _listed_devices() else "?"
        super().__init__(f"cl:{index}", _describe(device), shares_host_memory)
        self.queue, self.context = queue, queue.context
        self.last_launch: cl.Event | None = None
        self._is_out_of_order = bool(queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
        self._pool, self._most_idle = MemoryPool(ImmediateAllocator(queue)), device.global_mem_size * _MOST_IDLE_SHARE
        self._lock = threading.Lock()  # a kernel object holds its arguments until it is enqueued

    @property
    def is_asynchronous(self) -> bool:
        return not self.shares_host_memory

    def allocate_own(self, nbytes: int) -> Buffer:
        if self._pool.managed_bytes - self._pool.active_bytes > self._most_idle:
            self._pool.free_held()
        try:
            return self._pool.allocate(nbytes), 0
        except cl.MemoryError as error:
            raise no_room_for(nbytes) from error

    def write_own(self, buffer: Buffer, data: np.ndarray) -> None:
        self._keep_order()
        cl.enqueue_copy(self.queue, buffer[0], data, dst_offset=buffer[1])

    def read_own(self, buffer: Buffer, nbytes: int) -> np.ndarray:
        self._keep_order()
        cl.enqueue_copy(self.queue, data := np.empty(nbytes, np.uint8), buffer[0], src_offset=buffer[1])
        return data

    def wait(self) -> None:
        self.queue.finish()

    def build(self, program: Program) -> Launcher:
        compiled = _compile(self.context, self.queue.device, program.text)
        if program.entry not in compiled.kernel_names.split(";"):
            raise program.missing_entry()
        function = cl.Kernel(compiled, program.entry)
        program.check_parameters(function.num_args, self.shares_host_memory)
        # Without being told, pyopencl takes 10 us to find out that the last argument is plain bytes.
        function.set_scalar_arg_dtypes([*[None] * (function.num_args - 1), np.void])

        last_values = None  # setting the arguments takes as long as the launch

        def start(
            arguments_for: Callable[[Mapping[str, Buffer]], list[Any]], buffers: Mapping[str, Buffer]
        ) -> cl.Event:
            nonlocal last_values
            arguments = arguments_for(buffers)
            try:
                with self._lock:
                    if arguments[-1] is not last_values:
                        function.set_args(*arguments)
                        last_values = arguments[-1]
                    self._keep_order()
                    event = cl.enqueue_nd_range_kernel(self.queue, function, program.global_size, program.local_size)
                    self.last_launch = event
            except cl.MemoryError as error:
                raise MemoryError(f"{self.info.name} has no memory left for {program.entry}") from error
            except cl.Error as error:
                raise program.refused_launch() from error
            return event

        return lambda known: functools.partial(start, program.arguments(known, self.shares_host_memory, bytes))

    def _keep_order(self) -> None:
        if self._is_out_of_order:
            cl.enqueue_barrier(self.queue)


@functools.lru_cache(maxsize=64)
def device_on(queue: cl.CommandQueue) -> OpenclDevice:
    """For the arrays of a caller's queue."""
    return OpenclDevice(queue, shares_host_memory=False)


def all_devices() -> list[OpenclDevice]:
    return list(map(_on_own_queue, _listed_devices()))


def open_device(device: object) -> OpenclDevice | None:
    if isinstance(device, str) and (match := re.fullmatch(r"\s*cl\s*:\s*([0-9]+)\s*", device, re.IGNORECASE)):
        device = dict(enumerate(_listed_devices())).get(int(match[1]))
    if isinstance(device, cl.CommandQueue):
        return device_on(device)
    return _on_own_queue(device) if isinstance(device, cl.Device) else None


@functools.cache
def _listed_devices() -> list[cl.Device]:
    devices = []
    with contextlib.suppress(cl.LogicError):  # which is how the loader says that there is no driver
        for platform in cl.get_platforms():
            devices += [device for device in platform.get_devices() if device.compiler_available]
    return list(dict.fromkeys(devices))  # a driver may be registered twice


@functools.cache
def _on_own_queue(device: cl.Device) -> OpenclDevice:
    context = cl.Context([device])  # a queue alone does not keep its context valid on every driver
    return OpenclDevice(cl.CommandQueue(context), _is_cpu(device) and bool(device.host_unified_memory))


@functools.lru_cache(maxsize=CACHED_PROGRAMS)
def _compile(context: cl.Context, device: cl.Device, text: str) -> cl.Program:
    info = _describe(device)

    def load(binary: bytes) -> cl.Program:
        return cl.Program(context, [device], [binary]).build(devices=[device])

    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        with contextlib.suppress(cl.Error):
            if stored := program_cache.read(info, text):
                return load(stored)
        try:
            program = cl.Program(context, text).build("-w", [device], cache_dir=False)
            binary = bytes(program.binaries[program.devices.index(device)])
            amended = nvidia.amended(binary) if DeviceFeature.TENSOR_CORES in info.features else binary
            program_cache.store(info, text, amended)
            return program if amended == binary else load(amended)
        except cl.RuntimeError as error:
            raise BuildError.from_log(str(error)) from None


def _is_cpu(device: cl.Device) -> bool:
    """A simulator may claim to be every type at once."""
    return bool(device.type & (cl.device_type.CPU | cl.device_type.GPU) == cl.device_type.CPU)


def _describe(device: cl.Device) -> DeviceInfo:
    features = DeviceFeature.CPU if _is_cpu(device) else DeviceFeature.GPU
    if "cl_khr_fp64" in device.extensions:
        features |= DeviceFeature.FP64
    info = DeviceInfo(
        name=device.name.strip(),
        driver=device.driver_version,
        features=features,
        compute_units=device.max_compute_units,
        vector_bytes=4 * device.native_vector_width_float if _is_cpu(device) else 4,
        # PoCL gives the last cache, which all cores share, as the global one, and a core's own as local memory.
        cache_bytes=device.local_mem_size if "pocl" in device.version.lower() else device.global_mem_cache_size,
        max_work_group_size=device.max_work_group_size,
        max_allocation_bytes=device.max_mem_alloc_size,
        local_bytes=device.local_mem_size,
    )
    return nvidia.with_capabilities(info, device)
