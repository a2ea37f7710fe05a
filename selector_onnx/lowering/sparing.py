"""Rewriting a convolution with constant weights so that it has less to multiply or to move."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ..commuting import is_worth_enlarging_last
from ..layers import Concat, Convolution, Value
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


def without_shuffle(trace: Trace, x: Value, w: Value, groups: int) -> tuple[Value, Value] | None:
    """For a 1x1 convolution of depthwise-filtered, shuffled channels: an input and weights that need no shuffle.

    The depthwise filter takes the channels as they were. Shuffling only interleaves their blocks, so those become an
    axis of depth, which the new weights span.
    """
    depthwise, channels = x.layer, x.shape[1]
    if not (isinstance(depthwise, Convolution) and x.ndim == 4 and depthwise.scales is None):
        return None
    source, blocks = _unshuffled(depthwise.inputs["input"])
    terms = {name: each.constant for name, each in depthwise.inputs.items() if name != "input"}
    is_depthwise = depthwise.geometry.get("groups") == channels == source.shape[1]
    fits = blocks > 1 and channels == groups * w.shape[1] and not w.shape[1] % blocks
    if not (is_depthwise and fits) or any(each is None for each in terms.values()):
        return None
    order = np.arange(channels).reshape(-1, blocks).T.ravel()
    inputs = {"input": source} | {name: Value.of(each[order]) for name, each in terms.items()}
    filtered = trace.add(replace(depthwise, inputs=inputs), x.shape, x.dtype)
    filtered.is_image = True
    deep = trace.transpose(trace.reshape(filtered, (x.shape[0], blocks, -1, *x.shape[2:])), (0, 2, 1, 3, 4))
    return deep, Value.of(w.constant.reshape(len(w.constant), -1, blocks, 1, 1))


def _unshuffled(x: Value) -> tuple[Value, int]:
    """The image whose blocks of channels `x` interleaves, and their number; or else itself and 1."""
    split, order = x.unshaped.untransposed
    is_shuffle = order == (0, 2, 1, 3, 4) and (split.shape[0], *split.shape[3:]) == (x.shape[0], *x.shape[2:])
    return (split.unshaped, split.shape[1]) if is_shuffle and split.unshaped.shape == x.shape else (x, 1)
