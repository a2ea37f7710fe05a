"""Memory that lasts for one call. All of a thread's calls share one block, which so stays in the cache."""

import math
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .device import Buffer, Device


ALIGNMENT = 128  # of blocks and their parts; also the room for the job counter, with which a workspace starts
LARGEST_SHARED_BYTES = 256 << 20


class Workspace(threading.local):
    """A block above `largest_kept` is freed after each call."""

    def __init__(self, largest_kept: float = math.inf) -> None:
        self._largest_kept = largest_kept
        self._block: Buffer | None = None
        self._nbytes = 0
        self._carvings = weakref.WeakKeyDictionary[object, Any]()

    def carved[T](self, owner: object, device: Device, nbytes: int, carve: Callable[[Buffer], T]) -> T:
        """What `carve` makes of this thread's block. It is kept until the block moves, and must not hold `owner`."""
        if (carving := self._carvings.get(owner)) is not None:
            return carving
        if self._block is None or self._nbytes < nbytes:
            block = device.allocate(nbytes)
            device.write(block, np.zeros(ALIGNMENT, np.uint8))
            if nbytes > self._largest_kept:
                return carve(block)
            self._block, self._nbytes = block, nbytes
            self._carvings.clear()
        return self._carvings.setdefault(owner, carve(self._block))
