"""Tensor: a buffer with a descriptor, for the layouts and pads that a plain array cannot express."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .. import geometry
from ..params import check_rank
from ..runtime.devices import kind_of
from ..tensors import DType, Layout, Shape, TensorDesc

_LARGEST_PITCH = 2**48  # beyond any memory. Only an axis of size 1 could have more.


class Tensor:
    """[batch, channels, *space] in a NumPy, dpnp, pyopencl or torch buffer, which is used without a copy.

    `pads` gives unused elements around the axes, as one number or (before, after) pair for each; or else
    `pitches` gives each axis's step. `offset` is where the tensor, with its pads, starts. All count elements.
    """

    def __init__(
        self,
        buffer: Any,
        shape: Sequence[int],
        layout: str | Layout | None = None,
        *,
        pads: Any = None,
        pitches: Sequence[int] | None = None,
        offset: int = 0,
    ) -> None:
        if kind_of(buffer) is None:
            raise TypeError(f"buffer is a {type(buffer).__name__}; expected a NumPy, dpnp, pyopencl or torch array")
        if not (buffer.is_contiguous() if hasattr(buffer, "is_contiguous") else buffer.flags.c_contiguous):
            raise ValueError("buffer has gaps or reordered axes; expected a contiguous array")
        sizes = tuple(geometry.whole_number(size, "a size in shape", 0) for size in shape)
        check_rank(sizes, "the Tensor")
        dtype = DType.of(buffer.dtype, "buffer")
        order = Layout.planar(len(sizes)) if layout is None else Layout.of(layout)
        offset = geometry.whole_number(offset, "offset", 0, most=math.inf)
        if pitches is None:
            padded = TensorDesc.padded(
                dtype, sizes, order, geometry.pairs(0 if pads is None else pads, len(sizes), "pads")
            )
            desc = replace(padded, offset=padded.offset + offset)
        elif pads is None:
            steps = [geometry.whole_number(pitch, "a pitch", -_LARGEST_PITCH, _LARGEST_PITCH) for pitch in pitches]
            desc = TensorDesc.with_pitches(dtype, sizes, order, steps, offset)
        else:
            raise ValueError("both pads and pitches are given; expected one, as each implies the other")
        self._buffer, self._desc = buffer.reshape(-1), desc
        self.buffer  # noqa: B018 - checks its length

    @classmethod
    def _over(cls, buffer: Any, desc: TensorDesc) -> Tensor:
        """A tensor on a flat buffer that is known to fit `desc`."""
        tensor = cls.__new__(cls)
        tensor._buffer, tensor._desc = buffer, desc
        return tensor

    @property
    def buffer(self) -> Any:
        """Flat. Kernels trust its length, which an array's owner can change, so that is checked each time."""
        if len(shape := self._buffer.shape) != 1 or shape[0] < self._desc.span.stop:
            raise ValueError(
                f"buffer has {'x'.join(map(str, shape))} elements; this tensor needs {self._desc.span.stop}"
            )
        return self._buffer

    @property
    def desc(self) -> TensorDesc:
        return self._desc

    @property
    def shape(self) -> Shape:
        return self.desc.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.desc.dtype.numpy

    @property
    def layout(self) -> Layout:
        return self.desc.layout

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape}, dtype={self.dtype}, layout={self.layout})"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        """A copy of the values, as a plain [batch, channels, *space] array."""
        if copy is False:
            raise ValueError("a Tensor cannot become a plain array without a copy")
        kind, desc = kind_of(self.buffer), self.desc
        assert kind is not None
        view = desc.view_of(kind.to_numpy(self.buffer))
        features = math.prod(view.shape[1 : -len(desc.space)])
        return np.array(view.reshape(desc.batch, features, *desc.space)[:, : desc.features], dtype, order="C")
