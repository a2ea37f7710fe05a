"""Nearest, linear and cubic resizing, on any device."""

import itertools
import math
from typing import Any

import numpy as np

import selector_core as ks

from .support.resampling import Resampling

_MOST_TABLE_ENTRIES = 2**25


class Resize(Resampling):
    name = operation = "resize"

    def decline(self, params: ks.ResizeParams, device: ks.DeviceInfo) -> str | None:
        entries = math.sumprod(self.taps(params), params.output.space)
        if entries > _MOST_TABLE_ENTRIES:
            return f"lists each axis's taps, of which it takes {_MOST_TABLE_ENTRIES}, but there are {entries}"
        return super().decline(params, device)

    def can_be_split(self, params: ks.ResizeParams) -> bool:
        *others, x = map(params.keeps, range(len(params.sampling)))
        return params.fill is None and not x and not all(others)

    def taps(self, params: ks.ResizeParams) -> tuple[int, ...]:
        return tuple(map(params.tap_count, range(len(params.sampling))))

    def irregular_share(self, params: ks.ResizeParams, width: int) -> float:
        return not params.keeps(-1)

    def details(self, params: ks.ResizeParams) -> tuple[dict[str, ks.Constant], dict[str, ks.Argument], dict[str, Any]]:
        axes, real = range(len(params.sampling)), params.real_type.numpy
        missing = [(np.zeros((1, 1), int), np.ones((1, 1)))] * (3 - len(axes))
        sources, weights = zip(*(_real_ones_first(*taps) for taps in [*missing, *map(params.taps, axes)]), strict=True)
        tables = {
            "sources": np.concatenate(sources, dtype=np.int32),
            "weights": np.concatenate(weights, dtype=real),
            "fill": np.array([params.fill or 0], real),
        }
        starts = tuple(itertools.accumulate(map(len, sources[:-1]), initial=0))
        return {"KEEPS_X": params.keeps(-1), "HAS_FILL": params.fill is not None}, {"table_start": starts}, tables


def _real_ones_first(indices: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    order = np.argsort(weights == 0, axis=0, kind="stable")
    return np.take_along_axis(indices, order, 0).ravel(), np.take_along_axis(weights, order, 0).ravel()


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Resize()]
