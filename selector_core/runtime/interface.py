"""What a runtime plugin provides: it finds devices, and knows the kind of array that lives on them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..tensors import Shape
from .device import Buffer, Device


class ArrayKind(ABC):
    """A library's arrays. Those used in place have NumPy's `shape`, `strides` and `dtype`."""

    @abstractmethod
    def to_numpy(self, array: Any) -> np.ndarray: ...

    @abstractmethod
    def from_numpy(self, values: np.ndarray, like: Any) -> Any: ...

    def assign(self, array: Any, values: np.ndarray) -> None:
        array[...] = self.from_numpy(values, array)

    def copy(self, array: Any) -> Any:
        return array.copy(order="K")

    def cast(self, array: Any, dtype: np.dtype[Any]) -> Any:
        return array.astype(dtype, order="C")

    def is_writable(self, array: Any) -> bool:
        return True

    def home(self, array: Any) -> Device | None:
        """The device that the array lives on, or None to use the default one."""
        return None

    def is_usable_on(self, array: Any, device: Device) -> bool:
        """Whether kernels can use it in place. If not it goes through NumPy, and needs nothing below."""
        return False

    def signature(self, array: Any) -> Hashable:
        """Quickly, all that its home, its usability and its form depend on; or None."""
        return None

    def address(self, array: Any) -> int:
        """Where its first element is, for telling its alignment and whether two arrays overlap."""
        raise NotImplementedError

    def buffer(self, array: Any, device: Device) -> Buffer:
        """Its first element, for launches that will follow all pending work on the array."""
        raise NotImplementedError

    def launched(self, array: Any, device: Device, is_written: bool) -> None:  # noqa: B027
        """Make the library's later work on the array wait for launches that may still be running."""

    def allocate(
        self, like: Any, device: Device, nbytes: int, shape: Shape, strides: Shape, dtype: np.dtype[Any]
    ) -> tuple[Any, Buffer]:
        """A new array that lives where `like` does, and its buffer."""
        raise NotImplementedError


class Runtime(ABC):
    @abstractmethod
    def devices(self) -> list[Device]:
        """The devices that can build OpenCL C."""

    @abstractmethod
    def open(self, device: object) -> Device | None:
        """The device that a `device=` argument names, or None if that is not this runtime's form."""

    @abstractmethod
    def diagnosis(self) -> str:
        """Why it may have found no device, and what to try."""

    def array_kind(self, array: object) -> ArrayKind | None:
        """The kind of a device array of this runtime, or None for anything else."""
        return None
