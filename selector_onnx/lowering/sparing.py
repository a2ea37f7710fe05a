"""Rewriting a convolution with constant weights so that it has less to multiply."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..commuting import is_worth_enlarging_last
from ..layers import Concat, Value
from ..tracing import Trace
from .views import concat


def without_idle_taps(x: Value, w: Value, geometry: dict[str, Any]) -> Value:
    """A filter that is dilated beyond a small input has outer taps that meet only padding. They and that padding go."""
    parts, padding = [], []
    axes = zip(x.shape[2:], w.shape[2:], geometry["dilation"], geometry["padding"], strict=True)
    for size, taps, gap, (before, after) in axes:
        slack = max(size + before + after - (taps - 1) * gap, 1)  # the positions of the window, with a stride of 1
        first, last = (max((pad - slack) // gap + 1, 0) if gap > 1 else 0 for pad in (before, after))
        if first + last >= taps or first * gap > before or last * gap > after:
            first = last = 0
        parts.append(slice(first, taps - last))
        padding.append((before - first * gap, after - last * gap))
    geometry["padding"] = padding
    return Value.of(w.constant[:, :, *parts])


def separate_parts(trace: Trace, x: Value, w: Value) -> list[tuple[Value, Value]]:
    """Inputs and weights whose 1x1 convolutions add up to that of a concatenation; or none if that gains nothing.

    Each enlarged part goes by itself, as fusion then convolves it before it grows. float16 would round each term.
    """
    if not (isinstance(x.layer, Concat) and x.layer.axis == 1 and x.shape[1] == w.shape[1] and x.dtype != np.float16):
        return []
    enlarged, others, start = list[tuple[Value, Value]](), list[tuple[Value, np.ndarray]](), 0
    for part in x.layer.inputs.values():
        weights = w.constant[:, start : (start := start + part.shape[1])]
        if is_worth_enlarging_last(part, w.shape[0]):
            enlarged.append((part, Value.of(weights)))
        else:
            others.append((part, weights))
    if not (enlarged and others):
        return enlarged
    parts, filters = zip(*others, strict=True)
    return [*enlarged, (concat(trace, *parts, axis=1), Value.of(np.concatenate(filters, 1)))]
