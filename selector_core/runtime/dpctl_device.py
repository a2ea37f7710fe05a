"""Compiling and launching on a SYCL queue, through dpctl."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

import dpctl
import dpctl.memory
import dpctl.program
import numpy as np

from ..device_info import DeviceInfo
from ..key import DeviceFeature
from . import program_cache, sycl_binaries
from .byte_products import with_byte_products
from .compiler import compile_text
from .device import Buffer, Device, Known, Launcher, Start
from .errors import BuildError, no_room_for
from .program import CACHED_PROGRAMS, Program
from .workspace import ALIGNMENT


class DpctlDevice(Device):
    def __init__(self, queue: dpctl.SyclQueue) -> None:
        device = queue.sycl_device
        shares_host_memory = device.is_cpu and device.has_aspect_usm_system_allocations
        super().__init__(device.get_filter_string(), with_byte_products(_describe(device)), shares_host_memory)
        self.queue, self.can_use_helpers = queue, sycl_binaries.can_load()
        # Launches are waited for, so they need no place in the caller's queue, and an in-order one is quicker.
        self._launch_queue = dpctl.SyclQueue(queue.sycl_context, device, property="in_order")

    def allocate_own(self, nbytes: int) -> Buffer:
        try:
            return dpctl.memory.MemoryUSMDevice(nbytes, alignment=ALIGNMENT, queue=self.queue), 0
        except dpctl.memory.USMAllocationError as error:
            raise no_room_for(nbytes) from error

    def write_own(self, buffer: Buffer, data: np.ndarray) -> None:
        _slice(buffer, data.size).copy_from_host(np.require(data, requirements="W"))

    def read_own(self, buffer: Buffer, nbytes: int) -> np.ndarray:
        return np.frombuffer(_slice(buffer, nbytes).copy_to_host(), np.uint8)

    def wait(self) -> None:
        self._launch_queue.wait()

    def build(self, program: Program) -> Launcher:
        function = _compile(self.queue.sycl_context, self.queue.sycl_device, program.text, program.entry)
        if function is None:
            raise program.missing_entry()
        program.check_parameters(function.num_args, self.shares_host_memory)
        # SYCL lists the axes in the opposite order to OpenCL.
        global_size = list(reversed(program.global_size))
        local_size = program.local_size and list(reversed(program.local_size))
        submit = self._launch_queue.submit_async

        def bind(known: Known) -> Start:
            arguments = program.arguments(known, self.shares_host_memory, dpctl.RawKernelArg)

            def start(buffers: Mapping[str, Buffer]) -> dpctl.SyclEvent:
                try:
                    return submit(function, arguments(buffers), global_size, local_size)
                except dpctl.SyclKernelSubmitError as error:
                    raise program.refused_launch() from error

            return start

        return bind


def builds_opencl_c(device: dpctl.SyclDevice) -> bool:
    return bool(device.backend == dpctl.backend_type.opencl)


@functools.lru_cache(maxsize=64)
def device_on(queue: dpctl.SyclQueue) -> DpctlDevice:
    return DpctlDevice(queue)


def opencl_devices() -> list[DpctlDevice]:
    return [device_on(dpctl.get_device_cached_queue(d)) for d in dpctl.get_devices() if builds_opencl_c(d)]


def open_device(device: object) -> DpctlDevice | None:
    if isinstance(device, str):
        text = "".join(device.lower().split())
        # "gpu" alone would prefer Level Zero, which cannot build OpenCL C.
        for name in f"opencl:{text}", text:
            with contextlib.suppress(dpctl.SyclDeviceCreationError):
                return open_device(dpctl.SyclDevice(name))
        return None
    queue = dpctl.get_device_cached_queue(device) if isinstance(device, dpctl.SyclDevice) else device
    queue = getattr(queue, "sycl_queue", queue)  # a dpnp array's `.device`
    if not isinstance(queue, dpctl.SyclQueue):
        return None
    if not builds_opencl_c(queue.sycl_device):
        name = queue.sycl_device.get_filter_string()
        raise ValueError(f'device is {name}, which cannot build OpenCL C; expected one such as "opencl:gpu"')
    return device_on(queue)


@functools.lru_cache(maxsize=CACHED_PROGRAMS)
def _compile(context: dpctl.SyclContext, device: dpctl.SyclDevice, text: str, entry: str) -> Any:
    """The kernel, or None if the program has no such function."""
    info = _describe(device)

    def loaded(whole: bytes | None, is_stored: bool) -> Any:
        binary = whole and sycl_binaries.lightened(info, whole)
        function = sycl_binaries.load(context, device, binary, entry) if binary else None
        if binary and function and not (is_stored and binary is whole):
            program_cache.store(info, text, binary)
        return function

    if sycl_binaries.can_load():
        function = loaded(program_cache.read(info, text), is_stored=True)
        if function := function or loaded(compile_text(info.name, info.driver, text).binary, is_stored=False):
            return function
    try:
        compiled = dpctl.program.create_program_from_source(dpctl.SyclQueue(context, device), text)
    except dpctl.program.SyclProgramCompilationError:
        raise BuildError.from_log(compile_text(info.name, info.driver, text).log) from None
    # dpctl hands out a null kernel for an unknown name, which crashes the process when launched.
    return compiled.get_sycl_kernel(entry) if compiled.has_sycl_kernel(entry) else None


def _describe(device: dpctl.SyclDevice) -> DeviceInfo:
    features = DeviceFeature.CPU if device.is_cpu else DeviceFeature.GPU
    return DeviceInfo(
        name=device.name.strip(),
        driver=device.driver_version,
        features=features | DeviceFeature.FP64 if device.has_aspect_fp64 else features,
        compute_units=device.max_compute_units,
        vector_bytes=4 * device.native_vector_width_float if device.is_cpu else 4,
        cache_bytes=device.global_mem_cache_size,
        max_work_group_size=device.max_work_group_size,
        max_allocation_bytes=device.max_mem_alloc_size,
        local_bytes=device.local_mem_size,
    )


def _slice(buffer: Buffer, nbytes: int) -> Any:
    """Part of a USM block, as a memory object of its own."""
    memory, start = buffer

    class Part:
        __sycl_usm_array_interface__ = memory.__sycl_usm_array_interface__ | {
            "shape": (nbytes,),
            "offset": start,
        }

    return dpctl.memory.as_usm_memory(Part())
