"""Tensor descriptors: where each element of a tensor lies in its buffer. They hold no data."""

import contextlib
import enum
import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

type Shape = tuple[int, ...]
type Pads = tuple[tuple[int, int], ...]

# On a device with memory of its own, every buffer starts at a multiple of this many bytes.
BUFFER_ALIGNMENT = 16


def round_up(value: int, multiple: int) -> int:
    return ceil_div(value, multiple) * multiple


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def byte_span(shape: Shape, strides: Shape, itemsize: int) -> range:
    """The bytes of an array from its lowest element to its highest, counted from its first."""
    if 0 in shape:
        return range(0)
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return range(sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0) + itemsize)


class DType(enum.Enum):
    """An element type, with its names in NumPy and in OpenCL C."""

    F16 = "float16", "half"
    F32 = "float32", "float"
    F64 = "float64", "double"
    I8 = "int8", "char"
    U8 = "uint8", "uchar"
    I32 = "int32", "int"

    def __init__(self, numpy_name: str, c_name: str) -> None:
        self.numpy: np.dtype[Any] = np.dtype(numpy_name)
        self.c_name = c_name
        self.size = self.numpy.itemsize
        self.is_float = self.numpy.kind == "f"

    def __str__(self) -> str:
        return self.name.lower()

    @classmethod
    def of(cls, dtype: Any, argument: str = "dtype", allowed: Iterable[DType] = ()) -> DType:
        """The member for a torch type or for anything that NumPy takes as one. To NumPy, "i8" is int64."""
        if isinstance(dtype, str) or type(dtype).__module__ == "torch":
            dtype = str(dtype).strip().lower().removeprefix("torch.")
        with contextlib.suppress(TypeError):
            dtype = dtype.numpy if isinstance(dtype, DType) else np.dtype(dtype)
        members = list(allowed) or list(cls)
        for member in members:
            if getattr(dtype, "name", None) == member.numpy.name:
                return member
        raise TypeError(f"{argument} has type {dtype}; expected {', '.join(m.numpy.name for m in members)}")


class Layout(enum.Enum):
    """A memory order. Its name lists the axes outermost first; a 1-D tensor is a 2-D one without y."""

    BFYX = "bfyx"
    BYXF = "byxf"
    YXFB = "yxfb"
    FYXB = "fyxb"
    BFZYX = "bfzyx"
    BZYXF = "bzyxf"
    BYXF_AF32 = "byxf_af32"  # features padded to a multiple of 32
    BFYX_F16 = "bfyx_f16"  # features in blocks of 16, innermost
    BFZYX_F16 = "bfzyx_f16"
    STRIDED = "strided"  # any other pitches: reversed, broadcast or permuted views

    def __str__(self) -> str:
        return self.value

    @classmethod
    def of(cls, name: str | Layout, argument: str = "layout") -> Layout:
        """The member for one of its own names or for a name such as "NHWC", in any letter case."""
        text = str(name).strip().lower()
        try:
            return cls(_LAYOUT_ALIASES.get(text, text))
        except ValueError:
            known = [str(layout) for layout in cls if layout is not cls.STRIDED]
            known += [alias.upper() for alias in _LAYOUT_ALIASES]
            raise ValueError(f"{argument} is {name!r}; expected one of {', '.join(known)}") from None

    @staticmethod
    def dimensions_in(name: Any) -> int | None:
        """Those of space, in a name such as "NHWC". A layout itself serves signals and images alike."""
        letters = str(name).strip().lower()
        return len(letters.replace("n", "")) - 1 if letters in _LAYOUT_ALIASES else None

    @classmethod
    def planar(cls, rank: int) -> Layout:
        return cls.BFZYX if rank == 5 else cls.BFYX

    @classmethod
    def channels_last(cls, rank: int) -> Layout:
        return cls.BZYXF if rank == 5 else cls.BYXF

    @functools.cached_property
    def feature_block(self) -> int:
        return 16 if self.value.endswith("_f16") else 1

    @functools.cached_property
    def feature_alignment(self) -> int:
        return 32 if self is Layout.BYXF_AF32 else self.feature_block

    @functools.cached_property
    def is_axis_order(self) -> bool:
        """Whether a plain array can have this layout, by ordering its axes."""
        return self is not Layout.STRIDED and self.feature_alignment == 1

    def suits(self, rank: int) -> bool:
        if self is Layout.STRIDED or (self.feature_alignment > 1 and not 3 <= rank <= 5):
            return False
        return ("z" in self.value) == (rank == 5)

    @functools.cache
    def axis_order(self, rank: int) -> tuple[int, ...]:
        """The axes of a [batch, features, *space] tensor, outermost first."""
        axes = {"b": [0], "f": [1], "x": list(range(2, rank))}
        order = [axis for letter in self.value.partition("_")[0] for axis in axes.get(letter, [])]
        return tuple(axis for axis in order if axis < rank)


_LAYOUT_ALIASES = {
    **dict.fromkeys(["ncl", "ncw", "nchw", "chw"], "bfyx"),
    **dict.fromkeys(["nlc", "nwc", "nhwc", "hwc"], "byxf"),
    "ncdhw": "bfzyx",
    "ndhwc": "bzyxf",
}


@dataclass(frozen=True)
class TensorDesc:
    """A tensor of shape [batch, features, *space], whatever its memory order. Units are elements.

    An element lies at `offset + sum(index * pitch)`. In a blocked layout the feature pitch is the
    distance between blocks, and features are adjacent within a block.
    """

    dtype: DType
    shape: Shape
    layout: Layout
    pitches: Shape
    offset: int = 0

    @classmethod
    def dense(cls, dtype: DType, shape: Sequence[int], layout: Layout | None = None) -> TensorDesc:
        return cls.padded(dtype, shape, layout or Layout.planar(len(shape)), ((0, 0),) * len(shape))

    @classmethod
    def padded(cls, dtype: DType, shape: Sequence[int], layout: Layout, pads: Pads) -> TensorDesc:
        """A tensor with (before, after) unused elements around each axis."""
        rank = len(shape)
        if not layout.suits(rank):
            raise ValueError(f"layout {layout} cannot hold shape {tuple(shape)}")
        extents = [before + size + after for size, (before, after) in zip(shape, pads, strict=True)]
        first = [before for before, _ in pads]
        if layout.feature_alignment > 1:
            if first[1] % layout.feature_block or (layout is Layout.BYXF_AF32 and any(pads[1])):
                allowed = "none" if layout is Layout.BYXF_AF32 else "a multiple of 16 before"
                raise ValueError(f"the feature pads are {pads[1]}; layout {layout} takes {allowed}")
            extents[1] = round_up(extents[1], layout.feature_alignment) // layout.feature_block
            first[1] //= layout.feature_block
        pitches = _nested_pitches(extents, layout.axis_order(rank), layout.feature_block)
        offset = sum(index * pitch for index, pitch in zip(first, pitches, strict=True))
        return cls(dtype, tuple(shape), layout, pitches, offset)

    @classmethod
    def strided(cls, dtype: DType, shape: Sequence[int], pitches: Sequence[int], offset: int = 0) -> TensorDesc:
        """A tensor with the given pitches, in the layout that they imply."""
        return _best_labelled(cls(dtype, tuple(shape), Layout.STRIDED, tuple(pitches), offset))

    @classmethod
    def with_pitches(
        cls, dtype: DType, shape: Sequence[int], layout: Layout, pitches: Sequence[int], offset: int
    ) -> TensorDesc:
        """A tensor whose pitches a user stated: refused unless they agree with its layout."""
        if len(pitches) != len(shape):
            raise ValueError(f"pitches is {tuple(pitches)}; expected one for each axis of {tuple(shape)}")
        tensor = cls(dtype, tuple(shape), layout, tuple(pitches), offset)
        if layout is not Layout.STRIDED:
            dense = cls.dense(dtype, shape, layout).pitches
            order = layout.axis_order(len(shape))
            nested = all(
                pitches[outer] * dense[inner] >= pitches[inner] * dense[outer]
                for outer, inner in itertools.pairwise(order)
            )
            if not nested or pitches[order[-1]] != dense[order[-1]]:
                raise ValueError(f"pitches {tuple(pitches)} do not fit layout {layout}; dense ones are {dense}")
        if tensor.span.start < 0:
            raise ValueError(f"offset is {offset}; these pitches need at least {offset - tensor.span.start}")
        return tensor

    def relabelled(self, layout: Layout) -> TensorDesc | None:
        """The same memory under another layout's name, if that describes it too (as with one feature)."""
        if layout is self.layout:
            return self
        if not (layout.is_axis_order and layout.suits(self.rank)) or self.layout.feature_block > 1:
            return None
        pitches, inner_extent = list(self.pitches), 1
        for depth, axis in enumerate(reversed(layout.axis_order(self.rank))):
            if self.shape[axis] <= 1:
                pitches[axis] = inner_extent
            elif pitches[axis] < inner_extent or (depth == 0 and pitches[axis] != 1):
                return None
            inner_extent = pitches[axis] * max(self.shape[axis], 1)
        return replace(self, layout=layout, pitches=tuple(pitches))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def batch(self) -> int:
        return self.shape[0]

    @property
    def features(self) -> int:
        return self.shape[1]

    @property
    def space(self) -> Shape:
        return self.shape[2:]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.size

    @functools.cached_property
    def has_pitches(self) -> bool:
        """Whether there are gaps between the elements, or an order that no layout names."""
        if self.layout is Layout.STRIDED:
            return True
        packed_layout = Layout.BYXF if self.layout is Layout.BYXF_AF32 else self.layout
        return self.pitches != TensorDesc.dense(self.dtype, self.shape, packed_layout).pitches

    @functools.cached_property
    def unit_axis(self) -> int | None:
        """The axis, features or x, along which elements are adjacent in memory."""
        if self.layout.feature_block > 1:
            return 1
        if self.layout in (Layout.YXFB, Layout.FYXB) or not self.shape:
            return None
        axes = [1] if self.layout.value.partition("_")[0].endswith("f") else [self.rank - 1, min(1, self.rank - 1)]
        return next((axis for axis in axes if self.pitches[axis] == 1), None)

    @functools.cached_property
    def alignment(self) -> int:
        """The bytes that each row along the unit axis starts at a multiple of, if the buffer is aligned."""
        is_blocked = self.layout.feature_block > 1
        steps = [
            p for axis, p in enumerate(self.pitches) if self.shape[axis] > 1 and (is_blocked or axis != self.unit_axis)
        ]
        return math.gcd(BUFFER_ALIGNMENT, math.gcd(self.offset, *steps) * self.dtype.size)

    @functools.cached_property
    def span(self) -> range:
        """The buffer positions from the lowest element to the highest, with the features' alignment."""
        if self.size == 0:
            return range(0)
        block = self.layout.feature_block
        extents = list(self.shape)
        if self.layout.feature_alignment > 1:
            extents[1] = round_up(extents[1], self.layout.feature_alignment) // block
        around_first = byte_span(tuple(extents), self.pitches, block)
        return range(self.offset + around_first.start, self.offset + around_first.stop)

    @property
    def buffer_bytes(self) -> int:
        """The size of the smallest buffer that holds it, with its offset and gaps."""
        return self.span.stop * self.dtype.size

    @property
    def overlaps_itself(self) -> bool:
        """Whether two elements may share a position, which an output cannot allow."""
        block = self.layout.feature_block
        extents = [ceil_div(size, block) if axis == 1 else size for axis, size in enumerate(self.shape)]
        reach = block - 1
        for pitch, extent in sorted(zip(map(abs, self.pitches), extents, strict=True)):
            if extent > 1 and pitch <= reach:
                return self.size > 0
            reach += pitch * (extent - 1)
        return False

    def is_contiguous_from(self, axis: int) -> bool:
        """Whether the axes from this one on are in their plain order, without gaps."""
        shape = self.shape[axis:]
        dense = zip(shape, self.pitches[axis:], _nested_pitches(shape, range(len(shape)), 1), strict=True)
        return self.layout.feature_block == 1 and all(size == 1 or pitch == plain for size, pitch, plain in dense)

    def packed(self, dtype: DType | None = None, shape: Shape | None = None) -> TensorDesc:
        """A tensor without gaps, in this one's memory order."""
        dtype, shape = dtype or self.dtype, shape or self.shape
        if self.layout.feature_alignment > 1:
            return TensorDesc.dense(dtype, shape, self.layout)
        order = list(self.layout.axis_order(self.rank) if self.layout.is_axis_order else range(self.rank))
        distances = [abs(pitch) if size > 1 else math.inf for size, pitch in zip(self.shape, self.pitches, strict=True)]
        if self.layout is Layout.STRIDED and all(distances):
            order.sort(key=distances.__getitem__, reverse=True)
        return TensorDesc.strided(dtype, shape, _nested_pitches(shape, order, 1))

    def flipped(self, axes: Sequence[int]) -> TensorDesc:
        """The view with `axes` reversed."""
        pitches = [-pitch if axis in axes else pitch for axis, pitch in enumerate(self.pitches)]
        offset = self.offset + sum((self.shape[axis] - 1) * self.pitches[axis] for axis in axes)
        return TensorDesc.strided(self.dtype, self.shape, pitches, offset)

    def view_of(self, flat: np.ndarray) -> np.ndarray:
        """Its elements in a buffer that is known to hold them. In a blocked layout the features are two axes."""
        shape, pitches, block = list(self.shape), list(self.pitches), self.layout.feature_block
        if block > 1:
            shape[1:2], pitches[2:2] = [ceil_div(self.features, block), block], [1]
        return np.lib.stride_tricks.as_strided(flat[self.offset :], shape, [pitch * flat.itemsize for pitch in pitches])

    def positions(self) -> np.ndarray:
        """Each element's position in the buffer, as an array of this shape."""
        block = self.layout.feature_block
        positions = np.full(self.shape, self.offset, np.int64)
        for axis, index in enumerate(np.indices(self.shape, sparse=True)):
            pitch = self.pitches[axis]
            positions += index // block * pitch + index % block if axis == 1 else index * pitch
        return positions


@functools.lru_cache(maxsize=256)
def _best_labelled(view: TensorDesc) -> TensorDesc:
    fitting = [fit for layout in Layout if layout.is_axis_order and (fit := view.relabelled(layout))]
    return min(fitting, key=lambda fit: fit.has_pitches, default=view)


def _nested_pitches(extents: Sequence[int], order: Sequence[int], innermost: int) -> Shape:
    pitches, pitch = [0] * len(extents), innermost
    for axis in reversed(order):
        pitches[axis] = pitch
        pitch *= max(extents[axis], 1)
    return tuple(pitches)
