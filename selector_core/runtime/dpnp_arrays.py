"""dpnp arrays, used in place on their own queue. Imported only once a caller has brought one."""

import functools
import warnings
from collections.abc import Hashable
from typing import Any

import dpctl
import dpctl.utils
import dpnp
import numpy as np

from ..tensors import BUFFER_ALIGNMENT, Shape
from . import dpctl_device, usm_pool
from .device import Buffer, Device
from .errors import StagingWarning
from .interface import ArrayKind


class _Dpnp(ArrayKind):
    def to_numpy(self, array: dpnp.ndarray) -> np.ndarray:
        return np.asarray(array.asnumpy())

    def from_numpy(self, values: np.ndarray, like: dpnp.ndarray) -> dpnp.ndarray:
        return dpnp.asarray(values, order="K", sycl_queue=like.sycl_queue, usm_type=like.usm_type)

    def is_writable(self, array: dpnp.ndarray) -> bool:
        return bool(array.flags.writable)

    def home(self, array: dpnp.ndarray) -> Device | None:
        if dpctl_device.builds_opencl_c(array.sycl_device):
            return dpctl_device.device_on(array.sycl_queue)
        warn_of_staging(array.sycl_device.get_filter_string())
        return None

    def is_usable_on(self, array: dpnp.ndarray, device: Device) -> bool:
        if not isinstance(device, dpctl_device.DpctlDevice) or not dpctl_device.builds_opencl_c(array.sycl_device):
            return False
        theirs, ours = array.sycl_queue, device.queue
        return theirs is ours or (theirs.sycl_context, theirs.sycl_device) == (ours.sycl_context, ours.sycl_device)

    def signature(self, array: dpnp.ndarray) -> Hashable:
        inner = array.get_array()
        return inner.sycl_queue, inner.shape, inner.strides, inner.dtype, self.address(array) % BUFFER_ALIGNMENT

    def address(self, array: dpnp.ndarray) -> int:
        return int(array.get_array()._pointer)  # what `array.data.ptr` returns, after making a memory object

    def buffer(self, array: dpnp.ndarray, device: Device) -> Buffer:
        # Launches run to their end, so waiting here is all the ordering that dpnp's queue needs.
        if pending := dpctl.utils.SequentialOrderManager[array.sycl_queue].submitted_events:
            dpctl.SyclEvent.wait_for(pending)
        return self._locate(array, device)

    def allocate(
        self,
        like: dpnp.ndarray,
        device: Device,
        nbytes: int,
        shape: Shape,
        strides: Shape,
        dtype: np.dtype[Any],
    ) -> tuple[dpnp.ndarray, Buffer]:
        queue, usm_type = like.sycl_queue, like.usm_type
        memory = usm_pool.lease(queue, usm_type, nbytes) if nbytes >= usm_pool.SMALLEST_POOLED_BYTES else None
        array = dpnp.ndarray(shape, dtype, memory, strides=strides, usm_type=usm_type, sycl_queue=queue)
        return array, self._locate(array, device)

    def _locate(self, array: dpnp.ndarray, device: Device) -> Buffer:
        if device.shares_host_memory:
            return array, self.address(array)
        # A memory object always stands for the start of its allocation, not of the view.
        return array.get_array().usm_data, array.__sycl_usm_array_interface__["offset"] * array.itemsize


@functools.cache
def warn_of_staging(device_name: str) -> None:
    warnings.warn(
        f"arrays on {device_name} are copied through the host, as that backend cannot build OpenCL C. To avoid "
        'the copy, make them with device="opencl:gpu", or set ONEAPI_DEVICE_SELECTOR=opencl:* before starting.',
        StagingWarning,
        stacklevel=2,
    )


DPNP = _Dpnp()
