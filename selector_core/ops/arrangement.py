"""Between the axes of a caller's array and the [batch, channels, *space] of a descriptor."""

import functools
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from ..line import write_tensor
from ..tensors import BUFFER_ALIGNMENT, DType, Layout, Shape, TensorDesc


class Form(NamedTuple):
    """An array without its data. For a `Tensor` it is the flat buffer, and `desc` is set."""

    shape: Shape
    strides: Shape
    dtype: np.dtype[Any]
    desc: TensorDesc | None = None
    skew: int | None = None  # where buffers must be aligned, the bytes by which its first element is not

    @property
    def logical_shape(self) -> Shape:
        return self.desc.shape if self.desc else self.shape


@dataclass(frozen=True)
class Arrangement:
    """An array's axis i is a descriptor's axis `axes[i]`. The descriptor's other axes have size 1."""

    axes: tuple[int, ...]
    rank: int

    @classmethod
    def plain(cls, rank: int) -> Arrangement:
        return cls(tuple(range(rank)), rank)

    @classmethod
    def of(
        cls, layout: Layout | None, rank: int, without: tuple[int, ...] = (), argument: str = "layout"
    ) -> Arrangement:
        layout = layout or Layout.planar(rank)
        if not layout.is_axis_order:
            raise ValueError(f"{argument} is {layout}, which a plain array cannot have; a Tensor carries its own")
        if not layout.suits(rank):
            raise ValueError(f"{argument} is {layout}; expected one for {rank - 2}-D data")
        return cls(tuple(axis for axis in layout.axis_order(rank) if axis not in without), rank)

    def array_shape(self, shape: Shape) -> Shape:
        return tuple(shape[axis] for axis in self.axes)

    def describe(self, form: Form, argument: str, dtype: DType | None = None) -> TensorDesc:
        """The descriptor of an array or, if `dtype` is another type, of its copy in that type."""
        if form.desc:
            return replace(form.desc, offset=form.desc.offset + (form.skew or 0) // form.dtype.itemsize)
        if len(form.shape) != len(self.axes):
            raise ValueError(f"{argument} has shape {form.shape}; expected {len(self.axes)} axes")
        is_copied = dtype is not None and dtype.numpy != form.dtype
        dtype = dtype or DType.of(form.dtype, argument)
        steps = TensorDesc.dense(dtype, form.shape).pitches if is_copied else [s // dtype.size for s in form.strides]
        shape, pitches = [1] * self.rank, [0] * self.rank
        for axis, size, step in zip(self.axes, form.shape, steps, strict=True):
            shape[axis], pitches[axis] = size, step
        view = TensorDesc.strided(dtype, shape, pitches) if all(shape) else TensorDesc.dense(dtype, shape)
        lowest = view.span.start
        skew = 0 if is_copied or form.skew is None else (form.skew + lowest * dtype.size) % BUFFER_ALIGNMENT
        return replace(view, offset=skew // dtype.size - lowest)

    def describe_like(self, form: Form, argument: str, shape: Shape, dtype: DType | None = None) -> TensorDesc:
        """As `describe`, for an array that must stand for `shape`."""
        expected = shape if form.desc else self.array_shape(shape)
        if form.logical_shape != expected:
            raise ValueError(f"{argument} has shape {form.logical_shape}; expected {expected}, as the result has")
        return self.describe(form, argument, dtype)

    def form(self, tensor: TensorDesc) -> Form:
        """The array that holds a tensor without gaps."""
        strides = tuple(tensor.pitches[axis] * tensor.dtype.size for axis in self.axes)
        return Form(self.array_shape(tensor.shape), strides, tensor.dtype.numpy)


def tensor_form(tensor: TensorDesc) -> Form:
    """The flat buffer of a new `Tensor`."""
    return Form((tensor.span.stop,), (tensor.dtype.size,), tensor.dtype.numpy, tensor)


def result_form(tensor: TensorDesc) -> Form:
    """A new array for a tensor if one can hold it, and else a `Tensor`."""
    is_plain = tensor.span == range(tensor.size) and min(tensor.pitches, default=0) >= 0
    is_plain &= tensor.layout.feature_alignment == 1
    return Arrangement.plain(tensor.rank).form(tensor) if is_plain else tensor_form(tensor)


@functools.lru_cache(maxsize=1024)
def plain_descriptor(form: Form, argument: str) -> TensorDesc:
    return Arrangement.plain(len(form.shape)).describe(form, argument)


def check_form(form: Form, argument: str, expected: TensorDesc) -> None:
    if (given := plain_descriptor(form, argument)).relabelled(expected.layout) != expected:
        raise ValueError(f"{argument} is {write_tensor(given)}; the problem expects {write_tensor(expected)}")
