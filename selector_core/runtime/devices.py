"""Finding a device, and the kind of an array, among the registered runtimes."""

import functools
import sys
from typing import Any

import numpy as np

from ..registry import installed
from .device import Device
from .errors import NoDeviceError
from .forking import check_not_forked
from .host_arrays import NUMPY, TORCH
from .interface import ArrayKind


def all_devices() -> list[Device]:
    return [device for runtime in installed().runtimes for device in runtime.devices()]


@functools.cache
def default_device() -> Device:
    """Where host arrays run: on the CPU if it is a device, else on the largest device there is."""
    devices: list[Device] = []
    for runtime in installed().runtimes:
        if not any(device.info.is_cpu for device in devices):  # which spares loading another runtime
            devices += runtime.devices()
    if not devices:
        raise NoDeviceError(" ".join(["No OpenCL device was found.", *(r.diagnosis() for r in installed().runtimes)]))
    return max(devices, key=lambda device: (device.info.is_cpu, device.info.operations_per_second))


def find_device(device: object = None) -> Device:
    check_not_forked()
    if device is None:
        return default_device()
    if isinstance(device, Device):
        return device
    for runtime in installed().runtimes:
        if found := runtime.open(device):
            return found
    labels = ", ".join(repr(known.label) for known in all_devices())
    hints = [runtime.diagnosis() for runtime in installed().runtimes if not runtime.devices()]
    expected = f'expected a SYCL filter string, "cl:N", a device or a queue. There are: {labels or "none"}.'
    raise ValueError(" ".join([f"device is {device!r}; {expected}", *hints]))


_kinds: dict[type, ArrayKind | None] = {np.ndarray: NUMPY}


def kind_of(array: Any) -> ArrayKind | None:
    """None for lists and whatever else NumPy must first turn into an array."""
    try:
        return _kinds[type(array)]
    except KeyError:
        kinds = [runtime.array_kind(array) for runtime in installed().runtimes]
        if "torch" in sys.modules and isinstance(array, sys.modules["torch"].Tensor):
            kinds.append(TORCH)
        return _kinds.setdefault(type(array), next(filter(None, kinds), None))
