"""Placing buffers in one block, so that those which are never needed at the same time share memory."""

from collections.abc import Mapping
from typing import NamedTuple

from ..runtime.workspace import ALIGNMENT
from ..tensors import round_up


class Lifetime(NamedTuple):
    first: int  # the steps that use it
    last: int
    nbytes: int


def share_out(lifetimes: Mapping[str, Lifetime], reserved: int) -> tuple[dict[str, int], int]:
    """Where each buffer starts, after the reserved bytes, and the block's size. The largest take the lowest gaps."""
    starts: dict[str, int] = {}
    taken: dict[int, list[tuple[int, int]]] = {}  # at each step
    size = reserved
    for name, (first, last, nbytes) in sorted(lifetimes.items(), key=lambda item: -item[1].nbytes):
        steps, start = range(first, last + 1), reserved
        for begin, end in sorted({span for step in steps for span in taken.get(step, ())}):
            if start + nbytes <= begin:
                break
            start = max(start, end)
        starts[name], end = start, start + round_up(nbytes, ALIGNMENT)
        for step in steps:
            taken.setdefault(step, []).append((start, end))
        size = max(size, end)
    return starts, size
