"""The host's memory, by address."""

import ctypes
from typing import Any

import numpy as np

from .workspace import ALIGNMENT


def address_of(array: Any) -> int:
    """Three times as quick as `array.ctypes.data`, for a writable array without gaps."""
    return ctypes.addressof(ctypes.c_char.from_buffer(array))


def allocate_host(nbytes: int) -> tuple[np.ndarray, int, int]:
    """A block of bytes, the first aligned address in it, and that address's index."""
    block = np.empty(nbytes + ALIGNMENT, np.uint8)
    address = address_of(block)
    skipped = -address % ALIGNMENT
    return block, address + skipped, skipped


def host_bytes(address: int, nbytes: int) -> np.ndarray:
    """The bytes at an address, in place. The caller keeps their owner alive."""
    return np.frombuffer(memoryview((ctypes.c_char * nbytes).from_address(address)), np.uint8)
