"""The arithmetic of strides, padding and dilation, and the forms in which users may give them."""

import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from .tensors import Pads, Shape, ceil_div

PADDING_MODES = ("zeros", "reflect", "symmetric", "replicate", "circular")
LARGEST_SIZE = 2**31 - 1  # of any one axis, stride, dilation or padding

type Sizes = int | Sequence[int]
type Padding = int | str | Sequence[int | Sequence[int]]


def whole_number(value: Any, argument: str, least: float, most: float = LARGEST_SIZE) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{argument} is {value!r}; expected a whole number")
    if not least <= int(value) <= most:
        raise ValueError(f"{argument} is {value}; expected a number from {least} to {most}")
    return int(value)


def real_number(value: Any, argument: str) -> float:
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{argument} is {value!r}; expected a number")
    try:
        return math.nan if math.isnan(value) else float(value)  # the one NaN, so that equal problems compare equal
    except OverflowError:
        raise ValueError(f"{argument} is too large; expected a number that a float64 can hold") from None


def flag(value: Any, argument: str) -> bool:
    if value not in (True, False):
        raise TypeError(f"{argument} is {value!r}; expected True or False")
    return bool(value)


def one_of(value: Any, names: Sequence[str], argument: str) -> str:
    if (name := str(value).strip().lower()) not in names:
        raise ValueError(f"{argument} is {value!r}; expected {', '.join(names)}")
    return name


def per_axis(value: Sizes, axes: int, argument: str, least: int) -> Shape:
    return tuple(whole_number(item, argument, least) for item in each_axis(value, axes, argument))


def window_size(kernel: Shape, dilation: Shape) -> Shape:
    """How far the dilated filter reaches along each axis."""
    return tuple((size - 1) * step + 1 for size, step in zip(kernel, dilation, strict=True))


def resolve_padding(padding: Padding, space: Shape, window: Shape, stride: Shape, transposed: bool) -> Pads:
    """A (before, after) pair for each axis."""
    if not isinstance(padding, str):
        return explicit_padding(padding, len(space))
    name = padding.strip().lower()
    if name in ("valid", "full"):
        return tuple((reach - 1, reach - 1) if name == "full" else (0, 0) for reach in window)
    if name != "same":
        raise ValueError(f'padding is {padding!r}; expected numbers, "same", "valid" or "full"')
    totals = [
        reach - step if transposed else max((ceil_div(size, step) - 1) * step + reach - size, 0)
        for size, reach, step in zip(space, window, stride, strict=True)
    ]
    if min(totals) < 0:
        raise ValueError(f'padding is "same", which needs a window {window} no smaller than the stride {stride}')
    return tuple((total // 2, total - total // 2) for total in totals)


def explicit_padding(padding: Any, axes: int) -> Pads:
    is_one_pair = axes == 1 and _is_sequence(padding) and len(padding) == 2
    return pairs([padding] if is_one_pair else padding, axes, "padding")


def pairs(value: Any, axes: int, argument: str) -> Pads:
    """A (before, after) pair for each axis, from one number, or a number or a pair for each."""
    sides = [tuple(item) if _is_sequence(item) else (item, item) for item in each_axis(value, axes, argument)]
    if any(len(pair) != 2 for pair in sides):
        raise ValueError(f"{argument} is {value!r}; expected a number or a (before, after) pair for each axis")
    return tuple((whole_number(before, argument, 0), whole_number(after, argument, 0)) for before, after in sides)


def output_size(space: Shape, window: Shape, stride: Shape, padding: Pads) -> Shape:
    padded = tuple(size + sum(pads) for size, pads in zip(space, padding, strict=True))
    if any(reach > size for reach, size in zip(window, padded, strict=True)):
        raise ValueError(
            f"w spans {window}, but x has size {space}, or {padded} with padding; expected w to fit inside"
        )
    return tuple((size - reach) // step + 1 for size, reach, step in zip(padded, window, stride, strict=True))


def transposed_output_size(space: Shape, window: Shape, stride: Shape, padding: Pads, extra: Shape) -> Shape:
    axes = zip(space, window, stride, padding, extra, strict=True)
    sizes = tuple((size - 1) * step + reach - sum(pads) + more for size, reach, step, pads, more in axes)
    if min(sizes) < 1:
        raise ValueError(f"padding is {padding}, which leaves an output of size {sizes}; expected less padding")
    return sizes


def _is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


def each_axis(value: Any, axes: int, argument: str) -> list[Any]:
    items = list(value) if _is_sequence(value) else [value]
    if len(items) not in (1, axes):
        raise ValueError(f"{argument} is {value!r}; expected one value, or one for each of {axes} axes")
    return items * (axes // len(items))
