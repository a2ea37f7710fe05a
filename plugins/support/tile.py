"""The register tile and its panels of weights. See tile.h and panel.h."""

from dataclasses import dataclass
from typing import Self

import selector_core as ks

from .jobs import packing_plan, worker_plan

PANELS = ks.Pointer("panels", "VECTOR(SUM)")


@dataclass(frozen=True)
class RegisterTile:
    rows: int
    vectors: int
    width: int
    is_integer: bool

    @classmethod
    def of(cls, params: ks.ConvParams, device: ks.DeviceInfo, vectors: int) -> Self:
        """The tallest tile, up to 8 rows, that leaves registers for weights, a pixel and integer products."""
        rows = (device.vector_registers - vectors - (3 if params.is_integer else 1)) // vectors
        return cls(min(rows, 8), vectors, device.vector_width(params.real_type), params.is_integer)

    @staticmethod
    def vector_counts(params: ks.ConvParams, device: ks.DeviceInfo) -> list[int]:
        """The widths worth trying: the usual one, and those that waste fewer lanes on these features."""
        needed = ks.ceil_div(params.group_outputs, device.vector_width(params.real_type))
        usual = device.vector_registers // 8
        counts = range(1, usual + 2)
        return [n for n in counts if n == usual or ks.round_up(needed, n) < ks.round_up(needed, usual)]

    @property
    def panel_width(self) -> int:
        return self.vectors * self.width

    @property
    def constants(self) -> dict[str, ks.Constant]:
        return {"TILE_ROWS": self.rows, "TILE_VECTORS": self.vectors}

    def step_cycles(self, rows: float) -> float:
        """For one word of depth: two multiply-adds or two loads start in a cycle, and a sum takes four."""
        return max(rows * self.vectors / 2, (rows + self.vectors) / 2 + 0.41, 4.3) * (1.4 if self.is_integer else 1)

    def panels(self, params: ks.ConvParams) -> int:
        """Of one group."""
        return ks.ceil_div(params.group_outputs, self.panel_width)

    def packing(self, params: ks.ConvParams, device: ks.DeviceInfo) -> ks.Plan:
        """Fills the buffer that PANELS points to."""
        panels = params.groups * self.panels(params)
        constants = params.weights_constants(self.width) | {"TILE_VECTORS": self.vectors}
        source = ks.read_source("selector_kernels.include", "pack_panels.cl")
        launch = worker_plan(
            source, device, params.weights, panels, constants, params.weights_arguments() | {"panels": PANELS}
        )
        return packing_plan(
            launch, panels=panels * params.taps * depth(params) * self.panel_width * params.sum_type.size
        )


def staged_form(params: ks.ConvParams) -> tuple[str, int]:
    """The C type that the input is staged in, and how many of those make a word."""
    return ("short", 2) if params.is_integer else (params.sum_type.c_name, 1)


def depth(params: ks.ConvParams) -> int:
    """The words of a pixel."""
    return ks.ceil_div(params.group_inputs, staged_form(params)[1])
