"""NumPy arrays on a device with memory of its own: copied there, and results copied back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..tensors import Shape
from .device import Buffer, Device
from .host_arrays import NUMPY
from .interface import ArrayKind


@dataclass
class Mirror:
    """An array without gaps, and its copy on a device once that is made."""

    host: np.ndarray
    device: Device
    buffer: Buffer | None = None


class _Mirrors(ArrayKind):
    def to_numpy(self, array: Mirror) -> np.ndarray:
        if array.buffer and array.host.size:
            array.host.ravel("K").view(np.uint8)[:] = array.device.read(array.buffer, array.host.nbytes)
        return array.host

    def from_numpy(self, values: np.ndarray, like: Mirror) -> Mirror:
        return Mirror(values, like.device)

    def cast(self, array: Mirror, dtype: np.dtype[Any]) -> Mirror:
        return Mirror(NUMPY.cast(array.host, dtype), array.device)

    def address(self, array: Mirror) -> int:
        return NUMPY.address(array.host)

    def buffer(self, array: Mirror, device: Device) -> Buffer:
        array.buffer = device.upload(array.host.ravel("K"))
        return array.buffer

    def allocate(
        self, like: Any, device: Device, nbytes: int, shape: Shape, strides: Shape, dtype: np.dtype[Any]
    ) -> tuple[Mirror, Buffer]:
        host, buffer = NUMPY.allocate(like, device, nbytes, shape, strides, dtype)[0], device.allocate(nbytes)
        return Mirror(host, device, buffer), buffer


MIRRORS = _Mirrors()
