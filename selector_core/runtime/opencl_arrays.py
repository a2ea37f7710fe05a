"""pyopencl arrays, used in place on their own queue. Imported only once a caller has brought one."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from ..tensors import BUFFER_ALIGNMENT, Shape, byte_span
from .device import Buffer, Device
from .interface import ArrayKind
from .opencl_device import OpenclDevice, device_on


class _Opencl(ArrayKind):
    """pyopencl copies only arrays without gaps, so this moves the whole span from the lowest element to the highest."""

    def to_numpy(self, array: Array) -> np.ndarray:
        return self._download(array)[1]

    def from_numpy(self, values: np.ndarray, like: Array) -> Array:
        values = values.copy(order="K")
        buffer = self.home(like).upload(values.ravel("K"))
        return Array(like.queue, values.shape, values.dtype, data=buffer[0], strides=values.strides)

    def assign(self, array: Array, values: np.ndarray) -> None:
        content, view = self._download(array)
        view[...] = values
        self.home(array).write((array.base_data, array.offset + _span(array).start), content)

    def copy(self, array: Array) -> Array:
        device, span = self.home(array), _span(array)
        (source, position), (memory, _) = self.buffer(array, device), device.allocate(len(span))
        cl.enqueue_barrier(device.queue)
        cl.enqueue_copy(device.queue, memory, source, src_offset=position + span.start, byte_count=len(span))
        return Array(array.queue, array.shape, array.dtype, data=memory, offset=-span.start, strides=array.strides)

    def cast(self, array: Array, dtype: np.dtype[Any]) -> Array:
        return self.from_numpy(self.to_numpy(array).astype(dtype, order="C"), array)

    def home(self, array: Array) -> OpenclDevice:
        if array.queue is None:
            raise ValueError("a pyopencl array has no queue; expected one, as `with_queue` gives")
        return device_on(array.queue)

    def is_usable_on(self, array: Array, device: Device) -> bool:
        span, nbytes = _span(array), getattr(array.base_data, "size", 0)
        if span and not -span.start <= array.offset <= nbytes - span.stop:
            raise ValueError(f"a pyopencl array of shape {array.shape} reaches outside its buffer of {nbytes} bytes")
        if not isinstance(device, OpenclDevice) or device.shares_host_memory or array.context != device.context:
            return False
        return array.dtype.isnative and not any(step % array.dtype.itemsize for step in (array.offset, *array.strides))

    def signature(self, array: Array) -> Hashable:
        memory = array.base_data
        if array.queue is None or memory is None:
            return None
        skew = getattr(memory, "svm_ptr", 0) % BUFFER_ALIGNMENT  # a buffer starts aligned
        return array.queue, array.shape, array.strides, array.dtype, array.offset, memory.size, skew

    def address(self, array: Array) -> int:
        """Buffers have no addresses, so each is given a range of its own."""
        memory: Any = array.base_data
        if memory is None or isinstance(memory, cl.SVMPointer):
            return int(getattr(memory, "svm_ptr", 0) + array.offset)
        whole = memory.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT) or memory
        return int((whole.int_ptr << 64) + memory.get_info(cl.mem_info.OFFSET) + array.offset)

    def buffer(self, array: Array, device: Any) -> Buffer:
        if array.queue is not None and array.queue != device.queue:
            array.queue.finish()
        if others := [e for e in array.events if e is not device.last_launch and e.command_queue != device.queue]:
            cl.enqueue_barrier(device.queue, wait_for=others)
        return array.base_data, array.offset

    def launched(self, array: Array, device: Any, is_written: bool) -> None:
        if array.queue != device.queue:
            device.wait()
        elif is_written:
            array.add_event(device.last_launch)

    def allocate(
        self, like: Array, device: Device, nbytes: int, shape: Shape, strides: Shape, dtype: np.dtype[Any]
    ) -> tuple[Array, Buffer]:
        buffer = device.allocate(nbytes)
        # Checking these arguments again would take as long as the launch.
        checked: dict[str, Any] = {"_fast": True, "_size": math.prod(shape), "_context": like.context}
        array = Array(None, shape, dtype, data=buffer[0], strides=strides, _queue=like.queue, **checked)
        return array, buffer

    def _download(self, array: Array) -> tuple[np.ndarray, np.ndarray]:
        """The bytes of the span, and the array as a view of them."""
        device, span = self.home(array), _span(array)
        memory, position = self.buffer(array, device)
        content = device.read((memory, position + span.start), len(span))
        return content, np.ndarray(array.shape, array.dtype, content, -span.start, array.strides)


def _span(array: Array) -> range:
    return byte_span(array.shape, array.strides, array.dtype.itemsize)


OPENCL = _Opencl()
