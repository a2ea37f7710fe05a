"""Softmax and its logarithm, on any device."""

from dataclasses import replace

import selector_core as ks

from .support import FLOAT_TYPES
from .support.visits import LONGEST_PLAIN_SUM, Visiting, Visits, visiting_key

_MOST_KEPT_RUNS = 256  # on the stack


class Softmax(Visiting):
    name = operation = "softmax"
    key = visiting_key(FLOAT_TYPES)

    def cost(self, params: ks.SoftmaxParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        visits = Visits.of(params, device, variant["along_x"])
        return visits.seconds(3, 30 + (0 if visits.along_x else 60 * visits.width / params.input.features))

    def plan(self, params: ks.SoftmaxParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        visits = Visits.of(params, device, variant["along_x"])
        batch, features, *space = visits.extent
        keeps = (
            device.is_cpu and not params.log and features <= _MOST_KEPT_RUNS * (1 if visits.along_x else visits.width)
        )
        constants = {
            "TAKES_LOGARITHM": params.log,
            "IS_LONG_SUM": features > LONGEST_PLAIN_SUM,
            "KEPT_RUNS": _MOST_KEPT_RUNS * keeps,
        }
        return replace(visits, extent=(batch, 1, *space)).plan("softmax.cl", constants, {})


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Softmax()]
