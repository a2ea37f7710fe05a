"""Rewriting a convolution with constant weights so that it has less to multiply."""

from dataclasses import replace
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
    """Inputs and weights whose 1x1 convolutions add up to that of a concatenation; or none if no part is enlarged.

    Such a part gets a resize of its own, which fusion then moves behind its convolution.
    """
    is_joined = isinstance(x.layer, Concat) and x.layer.axis == 1 and x.shape[1] == w.shape[1]
    if not (x.layer and is_joined) or x.dtype == np.float16:  # which would round each term of the sum
        return []
    parts, separate, others = x.layer.inputs.values(), list[tuple[Value, Value]](), []
    ends = np.cumsum([part.shape[1] for part in parts])
    for part, weights in zip(parts, np.split(w.constant, ends[:-1], 1), strict=True):
        if part.layer and is_worth_enlarging_last(part, w.shape[0]):
            separate.append((trace.add(replace(part.layer), part.shape, part.dtype), Value.of(weights)))
        else:
            others.append((part, weights))
    if separate and others:
        rest, filters = zip(*others, strict=True)
        separate.append((concat(trace, *rest, axis=1) if rest[1:] else rest[0], Value.of(np.concatenate(filters, 1))))
    return separate
