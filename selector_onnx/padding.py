"""The padding that ONNX's attributes ask for, for the lowerings and the host alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

type Pads = list[tuple[int, int]]


def in_pairs(pads: Sequence[int]) -> Pads:
    """ONNX lists all the pads before, and then all those after."""
    return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))


def _halves(totals: Sequence[int], auto_pad: str) -> Pads:
    return [(n // 2, n - n // 2) if auto_pad == "SAME_UPPER" else (n - n // 2, n // 2) for n in totals]


def window_padding(
    space: Sequence[int],
    size: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Sequence[int],
    auto_pad: str,
) -> Pads:
    if not auto_pad.startswith("SAME"):
        return in_pairs(pads) if pads and auto_pad != "VALID" else [(0, 0)] * len(size)
    axes = zip(space, size, strides, dilations, strict=True)
    return _halves([max((n - 1) // step * step + (taps - 1) * gap + 1 - n, 0) for n, taps, step, gap in axes], auto_pad)


class PoolWindow(NamedTuple):
    size: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    padding: Pads
    ceil_mode: bool


def pool_window(
    space: Sequence[int],
    *,
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
) -> PoolWindow:
    strides, dilations = (each or [1] * len(kernel_shape) for each in (strides, dilations))
    padding = window_padding(space, kernel_shape, strides, dilations, pads, auto_pad)
    return PoolWindow(kernel_shape, strides, dilations, padding, bool(ceil_mode) and auto_pad == "NOTSET")


def transposed_padding(
    space: Sequence[int],
    size: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int],
    *,
    pads: Sequence[int] = (),
    auto_pad: str = "NOTSET",
    output_padding: Sequence[int] = (),
    output_shape: Sequence[int] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """For ConvTranspose: what is cut off each axis's ends, once so many pixels have been added to the last."""
    extra = np.array(output_padding or [0] * len(space))
    if not (output_shape or auto_pad.startswith("SAME")):
        return np.array(in_pairs(pads) or [(0, 0)] * len(space)), extra
    totals = scattered_space(space, size, strides, dilations) + extra
    totals -= output_shape[-len(space) :] if output_shape else np.multiply(space, strides)
    return np.array(_halves(np.maximum(totals, 0).tolist(), auto_pad)), extra - np.minimum(totals, 0)


def scattered_space(
    space: Sequence[int], size: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> np.ndarray:
    """All that a transposed convolution's taps reach."""
    return np.subtract(space, 1) * strides + np.subtract(size, 1) * dilations + 1
