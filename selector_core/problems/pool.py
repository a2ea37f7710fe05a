"""The Params of pooling."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import ClassVar, Self

from .. import geometry
from ..line import Fields, read_padding, read_sizes, write_padding, write_sizes
from ..params import UnaryParams, spatial_axes
from ..tensors import Pads, Shape, TensorDesc, ceil_div

_MOST_IDLE_TAPS = 128  # which meet only padding, but take as long as the others


@dataclass(frozen=True)
class PoolParams(UnaryParams):
    """The largest value, the mean or the sum of each window. Padding is no value, but may count in a mean's divisor."""

    operation: ClassVar[str] = "pool"

    mode: str
    size: Shape
    stride: Shape
    padding: Pads
    dilation: Shape
    ceil_mode: bool
    counts_padding: bool

    @classmethod
    def create(
        cls,
        x: TensorDesc,
        mode: str,
        size: geometry.Sizes | None = None,
        *,
        stride: geometry.Sizes | None = None,
        padding: geometry.Padding = 0,
        dilation: geometry.Sizes = 1,
        ceil_mode: bool = False,
        counts_padding: bool = False,
    ) -> Self:
        """Without a size the window is the whole space, and without a stride the windows lie side by side."""
        axes, mode = spatial_axes(x), geometry.one_of(mode, ("max", "average", "sum"), "mode")
        size = geometry.per_axis(x.space if size is None else size, axes, "size", 1)
        stride = geometry.per_axis(size if stride is None else stride, axes, "stride", 1)
        dilation = geometry.per_axis(dilation, axes, "dilation", 1)
        window = geometry.window_size(size, dilation)
        pads = geometry.resolve_padding(padding, x.space, window, stride, transposed=False)
        if any(max(pair) >= reach for pair, reach in zip(pads, window, strict=True)):
            raise ValueError(f"padding is {pads}; expected less than the window, {window}")
        if any(taps > 2 * length + _MOST_IDLE_TAPS for taps, length in zip(size, x.space, strict=True)):
            raise ValueError(f"size is {size}; expected at most {_MOST_IDLE_TAPS} more than twice that of x, {x.space}")
        space = tuple(_count(*axis, bool(ceil_mode)) for axis in zip(x.space, window, stride, pads, strict=True))
        if min(space) < 1:
            raise ValueError(f"the window spans {window}, but x has size {x.space} and padding {pads}; expected a fit")
        counts_padding = bool(counts_padding) and mode == "average" and any(map(any, pads))
        output = x.packed(shape=(*x.shape[:2], *space))
        return cls(x, output, mode, size, stride, pads, dilation, bool(ceil_mode), counts_padding)

    def along(self, axes: Collection[int], x: TensorDesc) -> PoolParams:
        """The same pooling of another tensor, along only some of the spatial axes."""
        size, stride, dilation = (
            [value if axis in axes else 1 for axis, value in enumerate(values)]
            for values in (self.size, self.stride, self.dilation)
        )
        padding = [pair if axis in axes else (0, 0) for axis, pair in enumerate(self.padding)]
        flags = {"ceil_mode": self.ceil_mode, "counts_padding": self.counts_padding}
        return self.create(x, self.mode, size, stride=stride, padding=padding, dilation=dilation, **flags)

    @property
    def operations(self) -> int:
        return self.output.size * math.prod(self.size)

    def __str__(self) -> str:
        return self._line(
            mode=self.mode,
            size=self.size != self.input.space and write_sizes(self.size),
            stride=self.stride != self.size and write_sizes(self.stride),
            padding=write_padding(self.padding),
            dilation=max(self.dilation) > 1 and write_sizes(self.dilation),
            ceil_mode=self.ceil_mode,
            counts_padding=self.counts_padding,
        )

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return cls.create(
            fields.tensor("x"),
            fields.take("mode", str, "max"),
            fields.take("size", read_sizes, None),
            stride=fields.take("stride", read_sizes, None),
            padding=fields.take("padding", read_padding, None) or 0,
            dilation=fields.sizes("dilation", 1),
            ceil_mode=fields.flag("ceil_mode"),
            counts_padding=fields.flag("counts_padding"),
        )._with_out_field(fields)


def _count(size: int, window: int, stride: int, pads: tuple[int, int], ceil_mode: bool) -> int:
    """In ceil mode the last window may overhang, but must start before the input's end."""
    room = size + sum(pads) - window
    return min(ceil_div(room, stride) + 1, ceil_div(size + pads[0], stride)) if ceil_mode else room // stride + 1
