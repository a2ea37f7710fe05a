"""Finding a Pad that a convolution or a pooling can take over."""

import selector_core as ks

from ..layers import Unary, Value
from ..tracing import Trace


def pad_before(trace: Trace, x: Value) -> tuple[Value, ks.PadParams] | None:
    """What x is the padded form of, if that is only its space, with zeros or with its own pixels."""
    if not (trace.fuses and isinstance(layer := x.layer, Unary) and isinstance(layer.params, ks.PadParams)):
        return None
    is_foldable = layer.params.value == 0 and layer.axes.is_in_order
    return (layer.inputs["input"], layer.params) if is_foldable else None
