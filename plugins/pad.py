"""Padding with a constant, or with the input's own border, on any device."""

from typing import Any

import numpy as np

import selector_core as ks

from .support.resampling import Resampling


class Pad(Resampling):
    name = operation = "pad"

    def taps(self, params: ks.PadParams) -> tuple[int, ...]:
        return (1,) * len(params.padding)

    def irregular_share(self, params: ks.PadParams, width: int) -> float:
        return min(sum(ks.round_up(pad, width) for pad in params.padding[-1]) / params.output.space[-1], 1)

    def details(self, params: ks.PadParams) -> tuple[dict[str, ks.Constant], dict[str, ks.Argument], dict[str, Any]]:
        before = tuple(before for before, _ in params.padding)
        with np.errstate(over="ignore"):
            fill = np.array([params.value], params.real_type.numpy)
        return {"PADDING_MODE": f"PAD_{params.mode.upper()}"}, {"before": before}, {"fill": fill}


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Pad()]
