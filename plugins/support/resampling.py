"""What the kernels for pooling, padding and resizing share. See resample.h."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import selector_core as ks

from . import in_3d
from .visits import Visiting, Visits, visiting_key

_MOST_VECTORS, _MOST_UNROLLED_TAPS = 4, 9
AT_ONCE, X_LAST, X_FIRST = range(3)


class Resampling(Visiting):
    """Work that can be done along x and along the other axes apart may take two passes, and so fewer taps."""

    key = visiting_key([dtype for dtype in ks.DType if dtype is not ks.DType.I32])

    @abstractmethod
    def taps(self, params: Any) -> tuple[int, ...]:
        """Of an output, along each axis."""

    @abstractmethod
    def irregular_share(self, params: Any, width: int) -> float:
        """Of the vectors along x."""

    @abstractmethod
    def details(self, params: Any) -> tuple[dict[str, ks.Constant], dict[str, ks.Argument], dict[str, Any]]:
        """Its own constants, arguments and tables. Each table is also an argument."""

    def can_be_split(self, params: Any) -> bool:
        return False

    def variants(self, params: ks.UnaryParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        orders = (AT_ONCE, X_LAST, X_FIRST) if params.input.rank > 3 and self.can_be_split(params) else (AT_ONCE,)
        return ({"order": order} for order in orders)

    def cost(self, params: ks.UnaryParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return sum(self._best_visits(each, device)[0] for each in _passes(params, variant))

    def plan(self, params: ks.UnaryParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        passes = _passes(params, variant)
        if len(passes) == 1:
            return self._pass_plan(params, device)
        first, second = (self._pass_plan(each, device) for each in passes)
        between = ks.Plan([], scratch={"between": len(passes[0].output.span) * params.real_type.size})
        return between + first.nested("first.", {"output": "between"}) + second.nested("", {"input": "between"})

    def _best_visits(self, params: ks.UnaryParams, device: ks.DeviceInfo) -> tuple[float, Visits]:
        taps, by_features, by_pixels = (
            math.prod(self.taps(params)),
            *(Visits.of(params, device, along_x, most) for along_x, most in ((False, _MOST_VECTORS), (True, 1))),
        )
        gathering = taps * 2.5 * by_pixels.width * self.irregular_share(params, by_pixels.width)
        options = (by_features.seconds(taps), by_features), (by_pixels.seconds(taps, gathering), by_pixels)
        return min(options, key=lambda option: option[0])

    def _pass_plan(self, params: ks.UnaryParams, device: ks.DeviceInfo) -> ks.Plan:
        (constants, arguments, tables), visits = self.details(params), self._best_visits(params, device)[1]
        arguments["taps"] = taps = in_3d(self.taps(params))
        is_unrolled = math.prod(taps) <= _MOST_UNROLLED_TAPS
        constants = {"HAS_Z": params.input.rank == 5, "X_STEP": 1, **constants}
        constants["TAPS"] = "((Axes){{0, 0, {}, {}, {}}})".format(*taps) if is_unrolled else "args->taps"
        constants["UNROLL_TAPS"] = "UNROLL" if is_unrolled else "NO_UNROLL"
        arguments |= {name: ks.Pointer(name, ks.DType.of(table.dtype).c_name) for name, table in tables.items()}
        launch = visits.plan(f"{self.name}.cl", constants, arguments, has_aligned_runs=not visits.along_x)
        return ks.Plan([], tables=tables) + launch


def _passes(params: Any, variant: ks.Variant) -> list[Any]:
    if variant["order"] == AT_ONCE:
        return [params]
    *others, x = range(params.input.rank - 2)
    first_axes, second_axes = (others, [x]) if variant["order"] == X_LAST else ([x], others)
    first = params.along(first_axes, params.input)
    # The memory order changes in the pass along x, which cannot use whole vectors of pixels anyway.
    like = params.input if variant["order"] == X_LAST else params.output
    between = like.packed(params.real_type, first.output.shape)
    return [replace(first, output=between), replace(params.along(second_axes, between), output=params.output)]
