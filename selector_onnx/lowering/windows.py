"""The attributes that convolution and pooling share."""

from collections.abc import Sequence

import selector_core as ks

from ..layers import Unary, Value
from ..tracing import Trace

type Pads = list[tuple[int, int]]


def in_pairs(pads: Sequence[int]) -> Pads:
    """ONNX lists all the pads before, and then all those after."""
    return list(zip(pads[: len(pads) // 2], pads[len(pads) // 2 :], strict=True))


def halves(totals: Sequence[int], auto_pad: str) -> Pads:
    return [(n // 2, n - n // 2) if auto_pad == "SAME_UPPER" else (n - n // 2, n // 2) for n in totals]


def window_padding(
    x: Value, size: Sequence[int], strides: Sequence[int], dilations: Sequence[int], pads: Sequence[int], auto_pad: str
) -> Pads:
    if not auto_pad.startswith("SAME"):
        return in_pairs(pads) if pads and auto_pad != "VALID" else [(0, 0)] * len(size)
    axes = zip(x.shape[2:], size, strides, dilations, strict=True)
    return halves([max((n - 1) // step * step + (taps - 1) * gap + 1 - n, 0) for n, taps, step, gap in axes], auto_pad)


def pad_before(trace: Trace, x: Value) -> tuple[Value, ks.PadParams] | None:
    """What x is the padded form of, if that is only its space, with zeros or with its own pixels."""
    if not (trace.fuses and isinstance(layer := x.layer, Unary) and isinstance(layer.params, ks.PadParams)):
        return None
    is_foldable = layer.params.value == 0 and layer.axes.is_in_order
    return (layer.inputs["input"], layer.params) if is_foldable else None
