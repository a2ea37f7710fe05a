"""Pooling, padding, resizing and normalising, as functions of arrays."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from .. import geometry
from ..convolution import OPERAND_TYPES
from ..geometry import Padding, Sizes, flag
from ..params import UnaryParams, check_rank, spatial_axes
from ..problems.normalizing import LrnParams, SoftmaxParams
from ..problems.pad import PadParams
from ..problems.pool import PoolParams
from ..problems.resize import ResizeParams, Sampling
from ..tensors import DType, Layout, TensorDesc
from .arrangement import Arrangement, Form, tensor_form
from .calling import CallOptions, any_axis, call, frozen, one_axis
from .quantization import check_integers


class ImageOptions(CallOptions, total=False):
    layout: str | None  # the axis order of x and out, as for `conv`


def max_pool(
    x: Any,
    size: Sizes | None = None,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    **options: Unpack[ImageOptions],
) -> Any:
    """The largest value in each window of x, which is [batch, channels, *space]. NaN wins.

    The stride is the size unless given. Without a size the window is the whole space, which is global pooling.
    """
    window = {"size": size, "stride": stride, "padding": padding, "dilation": dilation}
    return _run(PoolParams.create, x, options, mode="max", ceil_mode=flag(ceil_mode, "ceil_mode"), **window)


def average_pool(
    x: Any,
    size: Sizes | None = None,
    *,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    **options: Unpack[ImageOptions],
) -> Any:
    """The mean of each window, as in `max_pool`. As in PyTorch, padding counts as zeros unless told otherwise."""
    window = {"size": size, "stride": stride, "padding": padding, "dilation": dilation}
    flags = {"ceil_mode": flag(ceil_mode, "ceil_mode"), "counts_padding": flag(count_include_pad, "count_include_pad")}
    return _run(PoolParams.create, x, options, mode="average", **window, **flags)


def pad(x: Any, padding: Padding, mode: str = "constant", value: float = 0, **options: Unpack[ImageOptions]) -> Any:
    """x with a border around its space. `padding` and `mode` are as `padding` and `padding_mode` in `conv`."""
    return _run(_padding, x, options, padding=padding, mode=mode, value=value)


def resize(
    x: Any,
    size: Sizes | None = None,
    *,
    scale: Any = None,
    mode: str = "nearest",
    coordinates: str = "half_pixel",
    antialias: bool = False,
    **options: Unpack[ImageOptions],
) -> Any:
    """x at another size, or at `scale` times its size, rounded down. Each is a number, or one for each axis.

    Args:
        mode: "linear", "cubic", or the nearest pixel: "nearest" (ties go down), "nearest_ceil", "floor" or "ceil".
        coordinates: "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners" or "asymmetric".
        antialias: widen the filter when shrinking. As in PyTorch and Pillow, it then ends at the border.
    """
    if (size is None) == (scale is None):
        raise TypeError("resize expects either a size or a scale")
    return _run(_resizing, x, options, size=size, scale=scale, mode=mode, coordinates=coordinates, antialias=antialias)


def softmax(x: Any, axis: int = -1, *, log: bool = False, **options: Unpack[CallOptions]) -> Any:
    """`exp(x) / sum(exp(x))` along an axis of a float array, or its logarithm."""
    settings = _Settings(SoftmaxParams.create, frozen(log=flag(log, "log")), axis=any_axis(axis))
    return call(settings, {"input": x}, options)


def lrn(
    x: Any, size: int, *, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0, **options: Unpack[ImageOptions]
) -> Any:
    """Local response normalisation: `x / (bias + alpha * mean of squares) ** beta`, over `size` channels."""
    return _run(LrnParams.create, x, options, size=size, alpha=alpha, beta=beta, bias=bias)


def _padding(x: TensorDesc, **arguments: Any) -> PadParams:
    params = PadParams.create(x, **arguments)
    if not x.dtype.is_float:
        check_integers(np.array([params.value]), "value", x.dtype)
    return params


def _resizing(x: TensorDesc, size: Any, scale: Any, mode: str, coordinates: str, antialias: bool) -> ResizeParams:
    axes = spatial_axes(x)
    if scale is None:
        size = geometry.per_axis(size, axes, "size", 1)
        scales = [new / old for new, old in zip(size, x.space, strict=True)]
    else:
        scales = [geometry.real_number(each, "scale") for each in geometry.each_axis(scale, axes, "scale")]
        if not all(1 <= old * each < math.inf for old, each in zip(x.space, scales, strict=True)):
            raise ValueError(f"scale is {scale}; expected finite numbers that leave something of {x.space}")
        size = np.multiply(x.space, scales).clip(max=2**62).astype(int).tolist()
    antialias = flag(antialias, "antialias")
    sampling = [Sampling.of(coordinates, *axis, antialias) for axis in zip(x.space, size, scales, strict=True)]
    like_pillow: dict[str, Any] = {"cubic_a": -0.5, "excludes_outside": True} if antialias else {}
    return ResizeParams.create(x, size, mode, sampling, **like_pillow)


def _run(create: Callable[..., UnaryParams], x: Any, options: ImageOptions, **arguments: Any) -> Any:
    name = options.pop("layout", None)
    layout, dimensions = (Layout.of(name), Layout.dimensions_in(name)) if name else (None, None)
    return call(_Settings(create, frozen(**arguments), layout, dimensions), {"input": x}, options)


@dataclass(frozen=True)
class _Settings:
    create: Callable[..., UnaryParams]
    arguments: tuple[tuple[str, Any, str], ...]
    layout: Layout | None = None
    dimensions: int | None = None  # of space, if the layout's name tells
    axis: int | None = None  # the one to take as the features, whatever the rank

    def describe(self, forms: Mapping[str, Form]) -> tuple[UnaryParams, dict[str, Form]]:
        axes = self._arrangement(forms["input"])
        DType.of(forms["input"].dtype, "x", OPERAND_TYPES)
        x = axes.describe(forms["input"], "x")
        x = (self.layout and x.relabelled(self.layout)) or x
        params = self.create(x, **{name: value for name, value, _ in self.arguments})
        if "output" in forms:
            return params.writing_to(axes.describe_like(forms["output"], "out", params.output.shape)), {}
        return params, {"output": tensor_form(params.output) if forms["input"].desc else axes.form(params.output)}

    def _arrangement(self, x: Form) -> Arrangement:
        rank = len(x.logical_shape)
        if self.dimensions and rank != self.dimensions + 2:
            if rank != self.dimensions + 1 or x.desc:
                expected = f"{self.dimensions + 2} axes for this layout, or {self.dimensions + 1} without the batch"
                raise ValueError(f"x has shape {x.logical_shape}; expected {expected}")
            return Arrangement.of(self.layout, rank + 1, without=(0,))
        if self.axis is None:
            check_rank(x.logical_shape)
            return Arrangement.of(self.layout, rank)
        axis = one_axis(self.axis, rank)
        if rank > 5 or (x.desc and axis != 1):
            raise ValueError(f"x has shape {x.logical_shape}; expected at most 5 axes, and for a Tensor axis 1")
        others = [0, 2, 3, 4][: rank - 1] if rank > 2 else [2][: rank - 1]
        return Arrangement((*others[:axis], 1, *others[axis:]), max(rank, 3))
