"""NumPy arrays and torch tensors, which a CPU device uses where they are."""

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..tensors import Shape
from .device import Buffer, Device
from .host_memory import address_of, allocate_host
from .interface import ArrayKind


class _NumPy(ArrayKind):
    def to_numpy(self, array: np.ndarray) -> np.ndarray:
        return array

    def from_numpy(self, values: np.ndarray, like: Any) -> np.ndarray:
        return values

    def is_writable(self, array: np.ndarray) -> bool:
        return array.flags.writeable

    def is_usable_on(self, array: np.ndarray, device: Device) -> bool:
        return device.shares_host_memory and array.flags.aligned and array.dtype.isnative

    def signature(self, array: np.ndarray) -> Hashable:
        return array.shape, array.strides, array.dtype, array.flags.aligned

    def address(self, array: np.ndarray) -> int:
        return array.ctypes.data

    def buffer(self, array: np.ndarray, device: Device) -> Buffer:
        if array.flags.carray and array.size:
            return array, address_of(array)
        return array, array.ctypes.data

    def allocate(
        self, like: Any, device: Device, nbytes: int, shape: Shape, strides: Shape, dtype: np.dtype[Any]
    ) -> tuple[np.ndarray, Buffer]:
        block, address, skipped = allocate_host(nbytes)
        return np.ndarray(shape, dtype, block, skipped, strides), (block, address)


class _Torch(ArrayKind):
    """Goes through NumPy, which shares a CPU tensor's memory."""

    def to_numpy(self, array: Any) -> np.ndarray:
        return array.detach().resolve_neg().numpy()

    def from_numpy(self, values: np.ndarray, like: Any) -> Any:
        return sys.modules["torch"].from_numpy(values)

    def assign(self, array: Any, values: np.ndarray) -> None:
        if array.is_neg():  # NumPy has only a copy of it
            array.detach().copy_(self.from_numpy(values, array))
        else:
            self.to_numpy(array)[...] = values  # NumPy skips a copy of memory onto itself

    def copy(self, array: Any) -> Any:
        return array.clone()


NUMPY = _NumPy()
TORCH = _Torch()
