"""Pooling by maximum, mean or sum, on any device."""

import math
from typing import Any

import selector_core as ks

from .support import in_3d
from .support.resampling import Resampling
from .support.visits import LONGEST_PLAIN_SUM


class Pool(Resampling):
    name = operation = "pool"

    def can_be_split(self, params: ks.PoolParams) -> bool:
        return min(params.size[-1], math.prod(params.size[:-1])) > 1

    def taps(self, params: ks.PoolParams) -> tuple[int, ...]:
        return params.size

    def irregular_share(self, params: ks.PoolParams, width: int) -> float:
        return min(sum(map(bool, params.padding[-1])) * width / params.output.space[-1], 1) + 0.3 * (
            params.stride[-1] > 2
        )

    def details(self, params: ks.PoolParams) -> tuple[dict[str, ks.Constant], dict[str, ks.Argument], dict[str, Any]]:
        before, after = zip(*params.padding, strict=True)
        constants: dict[str, ks.Constant] = {
            "TAKES_MAXIMUM": params.mode == "max",
            "TAKES_MEAN": params.mode == "average",
            "IS_LONG_SUM": params.mode != "max" and math.prod(params.size) > LONGEST_PLAIN_SUM,
            "IS_DILATED": max(params.dilation) > 1,
            "COUNTS_PADDING": params.counts_padding,
            "X_STEP": params.stride[-1] if params.stride[-1] <= 2 else "args->stride.x",
        }
        sizes = {"stride": in_3d(params.stride), "dilation": in_3d(params.dilation), "before": before, "after": after}
        return constants, {**sizes}, {}


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Pool()]
