"""Exact sums of bytes on AVX2, for a plain convolution. See quiet_bytes.h."""

import math
from dataclasses import replace

import selector_core as ks

from .tile import BYTES, RegisterTile

_LANES = 8
_MOST_COPIES = 3  # of a pixel, in the windows that have been widened


def suits(params: ks.ConvParams, device: ks.DeviceInfo) -> bool:
    """A pixel must fill a vector, and whole steps of two words."""
    has_instruction = ks.DeviceFeature.BYTE_PAIRS in device.features and device.vector_width(params.real_type) == _LANES
    fills_steps = params.group_inputs >= 4 * _LANES and not params.group_inputs % 8
    return has_instruction and fills_steps and params.taps <= _MOST_COPIES * math.prod(params.stride)


def on_bytes(tile: RegisterTile) -> RegisterTile:
    """A word takes as long as 1.3 of shorts in a quiet tile, which most are, and as 2 in a loud one."""
    return replace(tile, word=BYTES, word_cycles=1.5 * tile.word_cycles)


def scratch(window_words: int, pixels: int, features: int) -> dict[str, tuple[str, int]]:
    """For a box of pixels in whole tiles, and a block of features in whole panels."""
    return {
        "wide_places": ("int", pixels),
        "wide_windows": ("int", 2 * window_words * pixels),
        "wide_panels": ("int", 2 * window_words * features),
    }
