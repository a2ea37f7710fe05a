"""Reusing the USM blocks of results. A new block faults on every page, which can take as long as the convolution."""

from typing import Any

import dpctl
import dpctl.memory

from .errors import no_room_for

SMALLEST_POOLED_BYTES = 64 << 10
_MOST_IDLE_BYTES, _MOST_IDLE_BLOCKS = 256 << 20, 32
_CLASSES = {
    "device": dpctl.memory.MemoryUSMDevice,
    "shared": dpctl.memory.MemoryUSMShared,
    "host": dpctl.memory.MemoryUSMHost,
}

type Key = tuple[dpctl.SyclQueue, str, int]

# By id, oldest first. Leases end in any thread, even inside a garbage collection, so this takes no lock and relies
# on single dict operations being atomic.
_idle: dict[int, tuple[Key, Any]] = {}


class _Lease:
    """Owns a block. Every array on it, and every pending dpnp operation on those, keeps the lease alive."""

    def __init__(self, key: Key, block: Any) -> None:
        self._entry, self._pool = (key, block), _idle
        self.__sycl_usm_array_interface__ = block.__sycl_usm_array_interface__

    def __del__(self) -> None:
        blocks = [self._entry, *self._pool.copy().values()]
        if len(blocks) <= _MOST_IDLE_BLOCKS and sum(key[2] for key, _ in blocks) <= _MOST_IDLE_BYTES:
            self._pool[id(self._entry[1])] = self._entry


def lease(queue: dpctl.SyclQueue, usm_type: str, nbytes: int) -> Any:
    """A memory object whose block returns to the pool once nothing uses it."""
    key, idle = (queue, usm_type, nbytes), _idle.copy()
    for name, (its_key, _) in reversed(idle.items()):
        if its_key == key and (entry := _idle.pop(name, None)) and entry[0] == key:
            return dpctl.memory.as_usm_memory(_Lease(*entry))
    if len(idle) >= _MOST_IDLE_BLOCKS or nbytes + sum(each[2] for each, _ in idle.values()) > _MOST_IDLE_BYTES:
        _idle.clear()  # makes room for the sizes now in use
    try:
        return dpctl.memory.as_usm_memory(_Lease(key, _CLASSES[usm_type](nbytes, queue=queue)))
    except dpctl.memory.USMAllocationError as error:
        raise no_room_for(nbytes) from error
