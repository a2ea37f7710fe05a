"""Local response normalisation, on any device."""

import numpy as np

import selector_core as ks

from .support import FLOAT_TYPES
from .support.visits import Visiting, Visits, visiting_key

_UNROLLED_SIZES = 3, 5, 7, 9


class Lrn(Visiting):
    name = operation = "lrn"
    key = visiting_key(FLOAT_TYPES)

    def cost(self, params: ks.LrnParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return Visits.of(params, device, variant["along_x"]).seconds(params.size, 40)

    def plan(self, params: ks.LrnParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        real, features = params.real_type, params.input.features
        arguments: dict[str, ks.Argument] = {
            "before": min((params.size - 1) // 2, features),
            "after": min(params.size // 2, features),
            "numbers": ks.Pointer("numbers", real.c_name),
        }
        numbers = np.array([params.alpha / params.size, params.beta, params.bias], real.numpy)
        visits = Visits.of(params, device, variant["along_x"])
        is_unrolled = device.is_cpu and params.size in _UNROLLED_SIZES
        constants = {"BETA_IS_USUAL": params.beta == 0.75, "KNOWN_REACH": params.size // 2 * is_unrolled}
        launch = visits.plan("lrn.cl", constants, arguments, visits.along_x)
        return ks.Plan([], tables={"numbers": numbers}) + launch


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Lrn()]
