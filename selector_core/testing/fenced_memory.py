"""Buffers that show what a kernel does around them."""

import ctypes
import mmap
import os
from dataclasses import replace

import numpy as np

from ..runtime import Buffer, Device
from ..runtime.host_memory import address_of
from ..tensors import TensorDesc, round_up

# Fillers. As floats of any width, bytes of the first are NaN and bytes of the second are huge.
NAN_BYTE, HUGE_BYTE = 0xFF, 0x7A

_MARGIN = 4 * mmap.PAGESIZE
_FENCE = 256 * mmap.PAGESIZE


class FencedBuffer:
    """`content` between margins of a filler byte.

    With `fence` "before" or "after", on a device that shares the host's memory, that side has protected
    pages instead, so that even a read whose value is never used crashes the process.
    """

    def __init__(self, device: Device, content: np.ndarray, filler: int, fence: str | None = None) -> None:
        is_fenced = fence is not None and device.shares_host_memory and os.name == "posix"
        self._device, self._size = device, content.size
        total = round_up(content.size + 2 * _MARGIN, mmap.PAGESIZE)
        self._start = _MARGIN if not is_fenced else 0 if fence == "before" else total - content.size
        self._before = np.full(total, filler, np.uint8)
        self._before[self._start : self._start + content.size] = content
        self._block = _protected_block(total) if is_fenced else device.allocate(total)
        device.write(self._block, self._before)

    @property
    def buffer(self) -> Buffer:
        return self._block[0], self._block[1] + self._start

    def content(self) -> np.ndarray:
        return self._device.read(self.buffer, self._size)

    def changed(self) -> np.ndarray:
        """The positions of the bytes that have changed, counted from the start of the content."""
        return np.flatnonzero(self._device.read(self._block, self._before.size) != self._before) - self._start


def filled_bytes(tensor: TensorDesc, filler: int, values: np.ndarray | None = None) -> np.ndarray:
    """The buffer of a tensor, with `filler` in each byte that none of the `values` occupies."""
    content = np.full(tensor.buffer_bytes, filler, np.uint8)
    if values is not None:
        elements = content.view(tensor.dtype.numpy)
        if (alignment := tensor.layout.feature_alignment) > 1:
            aligned = (tensor.batch, round_up(tensor.features, alignment), *tensor.space)
            elements[replace(tensor, shape=aligned).positions()] = 0
        elements[tensor.positions()] = values
    return content


def values_in(content: np.ndarray, tensor: TensorDesc) -> np.ndarray:
    return np.asarray(content.view(tensor.dtype.numpy)[tensor.positions()])


def _protected_block(nbytes: int) -> Buffer:
    pages = mmap.mmap(-1, nbytes + 2 * _FENCE)
    address = address_of(pages)
    for fence in address, address + _FENCE + nbytes:
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(_FENCE), 0)
    return pages, address + _FENCE
