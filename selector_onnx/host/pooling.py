"""Pooling where no kernel takes it: in a subgraph, on constants, or with indices."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ..padding import pool_window


class _Tap(NamedTuple):
    """One cell of every output's window."""

    values: np.ndarray
    places: list[np.ndarray]  # along each axis, moved into the image
    is_inside: np.ndarray
    is_counted: np.ndarray  # inside or in the padding, which a window may overhang in ceil mode


def max_pool(x: np.ndarray, *, storage_order: int = 0, gives_indices: bool, **window: Any) -> Any:
    lowest = np.iinfo(x.dtype).min if x.dtype.kind in "iu" else -np.inf
    largest, indices = np.array(lowest, x.dtype), np.array(-1)
    for tap in _taps(x, **window):
        is_larger = (tap.values > largest) | (np.isnan(tap.values) & ~np.isnan(largest))
        wins = tap.is_inside & (is_larger | (indices < 0))
        place = np.ravel_multi_index(tap.places, x.shape[2:], order="F" if storage_order else "C")
        largest, indices = np.where(wins, tap.values, largest), np.where(wins, place, indices)
    planes = np.arange(math.prod(x.shape[:2])).reshape(*x.shape[:2], *[1] * (x.ndim - 2))
    return (largest, indices + planes * math.prod(x.shape[2:])) if gives_indices else largest


def average_pool(x: np.ndarray, *, count_include_pad: int = 0, **window: Any) -> np.ndarray:
    total, count = np.zeros((), np.promote_types(x.dtype, np.float32)), np.array(0)
    for tap in _taps(x, **window):
        total = total + np.where(tap.is_inside, tap.values, 0)
        count = count + (tap.is_counted if count_include_pad else tap.is_inside)
    return (total / count).astype(x.dtype)


def lp_pool(x: np.ndarray, *, p: int = 2, **window: Any) -> np.ndarray:
    taps = _taps(abs(x.astype(np.float64)) ** p, **window)
    return np.power(sum(np.where(tap.is_inside, tap.values, 0) for tap in taps), 1 / p).astype(x.dtype)


def _taps(x: np.ndarray, **window: Any) -> Iterator[_Tap]:
    space, starts = x.shape[2:], []
    kernel_shape, strides, dilations, padding, ceil_mode = pool_window(space, **window)
    for size, taps, step, gap, (before, after) in zip(space, kernel_shape, strides, dilations, padding, strict=True):
        end = size + after - (taps - 1) * gap
        if ceil_mode:  # then a last window may overhang, unless it starts in the padding
            end = max(end, min(end + step - 1, size))
        starts.append(np.arange(-before, end, step))
    for tap in np.ndindex(*kernel_shape):
        places = np.ix_(*(start + at * gap for start, at, gap in zip(starts, tap, dilations, strict=True)))
        moved = [each.clip(0, size - 1) for each, size in zip(places, space, strict=True)]
        ends = (size + after for size, (_, after) in zip(space, padding, strict=True))
        is_inside = functools.reduce(np.logical_and, map(np.equal, places, moved, strict=True))
        is_counted = functools.reduce(np.logical_and, map(np.less, places, ends, strict=True))
        yield _Tap(x[:, :, *moved], moved, is_inside, is_counted)


FUNCTIONS: dict[str, Callable[..., Any]] = {"AveragePool": average_pool, "LpPool": lp_pool, "MaxPool": max_pool}
