"""Exact sums of bytes on AVX2, for 1x1 filters. See quiet_bytes.h."""

from dataclasses import replace

import selector_core as ks

from .tile import BYTES, RegisterTile

_LANES = 8


def suits(params: ks.ConvParams, device: ks.DeviceInfo) -> bool:
    """A pixel must fill a vector, and whole steps of two words."""
    has_instruction = ks.DeviceFeature.BYTE_PAIRS in device.features and device.vector_width(params.real_type) == _LANES
    return has_instruction and params.taps == 1 and params.group_inputs >= 4 * _LANES and not params.group_inputs % 8


def on_bytes(tile: RegisterTile) -> RegisterTile:
    """Its estimates are those of loud data, in which each word becomes two of shorts."""
    return replace(tile, word=BYTES, word_cycles=2 * tile.word_cycles)


def scratch(depth: int, pixels: int, features: int) -> dict[str, tuple[str, int]]:
    """For a box of pixels in whole tiles, and a block of features in whole panels."""
    wide = {"wide_pixels": pixels, "wide_panels": features}
    return {"wide_places": ("int", pixels)} | {name: ("int", 2 * depth * count) for name, count in wide.items()}
