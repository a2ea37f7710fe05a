"""ConvTranspose where no kernel takes it: in a subgraph, or on the masks of no detections."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..padding import scattered_space, transposed_padding


def conv_transpose(
    x: np.ndarray,
    w: np.ndarray,
    bias: np.ndarray | None = None,
    *,
    group: int = 1,
    kernel_shape: Sequence[int] = (),
    strides: Sequence[int] = (),
    dilations: Sequence[int] = (),
    **of_padding: Any,
) -> np.ndarray:
    (batch, channels, *space), (_, outputs, *size) = x.shape, w.shape
    strides, dilations = (each or [1] * len(space) for each in (strides, dilations))
    padding, extra = transposed_padding(space, size, strides, dilations, **of_padding)
    if padding.min() < 0:
        raise ValueError(f"the pads are {padding.tolist()}; expected none below 0")
    whole = scattered_space(space, size, strides, dilations) + extra
    sums = np.zeros((batch, group * outputs, *whole), np.promote_types(x.dtype, np.float32))
    pixels = x.reshape(batch, group, channels // group, math.prod(space)).astype(sums.dtype)
    for tap in np.ndindex(*size):
        weights = w[..., *tap].reshape(group, channels // group, outputs).astype(sums.dtype)
        axes = zip(tap, dilations, space, strides, strict=True)
        reached = sums[:, :, *(slice(at * gap, at * gap + n * step - step + 1, step) for at, gap, n, step in axes)]
        reached += (weights.mT @ pixels).reshape(reached.shape)
    if bias is not None:
        sums += bias.reshape(group * outputs, *[1] * len(space))
    kept = (slice(before, n - after) for n, (before, after) in zip(whole, padding, strict=True))
    return sums[:, :, *kept].astype(x.dtype)


FUNCTIONS: dict[str, Callable[..., Any]] = {"ConvTranspose": conv_transpose}
