"""The register tile and its panels of weights. See tile.h and panel.h."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import selector_core as ks

from .jobs import packing_plan, worker_plan

PANELS = ks.Pointer("panels", "VECTOR(SUM)")


class Word(NamedTuple):
    """What one lane multiplies at a time: so many channels of the staged input, of this C type."""

    operand: str
    channels: int

    @classmethod
    def of(cls, params: ks.ConvParams) -> Self:
        return cls("short", 2) if params.is_integer else cls(params.sum_type.c_name, 1)

    def depth(self, params: ks.ConvParams) -> int:
        """The words of a pixel."""
        return ks.ceil_div(params.group_inputs, self.channels)


BYTES = Word("uchar", 4)


@dataclass(frozen=True)
class RegisterTile:
    rows: int
    vectors: int
    width: int
    word: Word
    word_cycles: float  # for a word's products and their addition, over one multiply-add

    @classmethod
    def of(cls, params: ks.ConvParams, device: ks.DeviceInfo, vectors: int) -> Self:
        """The tallest tile, up to 8 rows, that leaves registers for weights, a pixel and integer products."""
        rows = (device.vector_registers - vectors - (3 if params.is_integer else 1)) // vectors
        word_cycles = 1.4 if params.is_integer and ks.DeviceFeature.BYTE_PRODUCTS not in device.features else 1
        return cls(min(rows, 8), vectors, device.vector_width(params.real_type), Word.of(params), word_cycles)

    @staticmethod
    def vector_counts(params: ks.ConvParams, device: ks.DeviceInfo, narrows_last: bool = False) -> list[int]:
        """The widths worth trying: the usual one, and those that waste fewer lanes on these features."""
        needed = ks.ceil_div(params.group_outputs, device.vector_width(params.real_type))
        usual = device.vector_registers // 8

        def multiplied(count: int) -> int:
            """In a kernel that `narrows_last`, a last panel of the usual width wastes nothing."""
            return needed if narrows_last and needed % count == usual else ks.round_up(needed, count)

        return [n for n in range(1, usual + 2) if n == usual or multiplied(n) < multiplied(usual)]

    @property
    def panel_width(self) -> int:
        return self.vectors * self.width

    @property
    def panel_constants(self) -> dict[str, ks.Constant]:
        return {"TILE_VECTORS": self.vectors, "BYTE_WORDS": self.word == BYTES}

    @property
    def constants(self) -> dict[str, ks.Constant]:
        return {"TILE_ROWS": self.rows, **self.panel_constants}

    def step_cycles(self, rows: float) -> float:
        """For one word of depth: two multiply-adds or two loads start in a cycle, and a sum takes four."""
        return max(rows * self.vectors / 2, (rows + self.vectors) / 2 + 0.41, 4.3) * self.word_cycles

    def panels(self, params: ks.ConvParams) -> int:
        """Of one group."""
        return ks.ceil_div(params.group_outputs, self.panel_width)

    def panel_vectors(self, params: ks.ConvParams) -> int:
        return (params.taps * self.word.depth(params) + 2 * (self.word == BYTES)) * self.vectors

    def packing(self, params: ks.ConvParams, device: ks.DeviceInfo) -> ks.Plan:
        """Fills the buffer that PANELS points to."""
        panels, vectors = params.groups * self.panels(params), self.panel_vectors(params)
        constants = params.weights_constants(self.width) | self.panel_constants
        arguments = params.weights_arguments()
        arguments |= {"panels": PANELS, "panel_vectors": vectors}
        source = ks.read_source("selector_kernels.include", "pack_panels.cl")
        launch = worker_plan(source, device, params.weights, panels, constants, arguments)
        return packing_plan(launch, panels=panels * vectors * self.width * params.sum_type.size)
