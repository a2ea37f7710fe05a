"""Numbering a tensor's axes, and matching them with a kernel's."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import selector_core as ks

type Shape = tuple[int, ...]


def from_front(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis is {axis}; expected one of {rank} axes")
    return int(axis % rank)


def along(shape: Shape, axis: int, size: int) -> Shape:
    """The shape in which a vector repeats along all other axes."""
    return tuple(size if each == axis else 1 for each in range(len(shape)))


@dataclass(frozen=True)
class Axes:
    """For each axis of a kernel's [batch, features, *space], the tensor's axis, or None for one of size 1."""

    sources: tuple[int | None, ...]

    @classmethod
    def with_space(cls, rank: int, space: Iterable[int]) -> Axes | None:
        """Any that puts these axes in the space."""
        space = sorted(space)
        others: list[int | None] = [axis for axis in range(rank) if axis not in space]
        others = [None] * (2 - len(others)) + others
        if rank > 2 and min(space, default=2) < 2 and others[-1] == rank - 1:  # then the last axis has the features
            others.insert(1, others.pop())
        sources = (*others[:2], *sorted([*others[2:], *space], key=lambda axis: axis or 0))
        return cls((*sources, *[None] * (3 - len(sources)))) if len(sources) <= 5 else None

    @classmethod
    def with_features(cls, rank: int, axis: int) -> Axes | None:
        others: list[int | None] = [None] * (3 - rank) + [each for each in range(rank) if each != axis]
        return cls((others[0], axis, *others[1:])) if rank <= 5 else None

    @property
    def is_in_order(self) -> bool:
        """Whether the kernel's axes are just the tensor's own."""
        return self.sources == tuple(range(len(self.sources)))

    def pick(self, values: Sequence[Any], missing: Any) -> tuple[Any, ...]:
        return tuple(missing if axis is None else values[axis] for axis in self.sources)

    def put_back(self, shape: Shape) -> Shape:
        """From the kernel's shape to the tensor's."""
        sizes = {axis: size for axis, size in zip(self.sources, shape, strict=True) if axis is not None}
        return tuple(sizes[axis] for axis in sorted(sizes))

    def of(self, tensor: ks.TensorDesc) -> ks.TensorDesc:
        return described(tensor.dtype, self.pick(tensor.shape, 1), self.pick(tensor.pitches, 0), tensor.offset)


def described(dtype: ks.DType, shape: Shape, pitches: Shape, offset: int = 0) -> ks.TensorDesc:
    """Channels-last wherever that is one way to see it. A scalar gets an axis."""
    tensor = ks.TensorDesc.strided(dtype, shape or (1,), pitches or (1,), offset)
    return (tensor.rank > 2 and tensor.relabelled(ks.Layout.channels_last(tensor.rank))) or tensor
