"""Convolution on tensor cores after a copy of the input whose pixels start at multiples of 16 bytes.

Only such pixels can be fetched whole. Channels-first data and odd channel counts are else gathered element by element.
"""

import selector_core as ks

from .tensor_core import TensorCore

_PIECE_BYTES = 16


class Realigned(ks.Kernel):
    name = "realigned"
    key = TensorCore.key

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        x = params.input
        if params.group_inputs == 1:
            return "needs several channels to a group"
        if x.unit_axis == 1 and x.alignment >= _PIECE_BYTES:
            return "has nothing to gain, as the pixels are aligned"
        return None

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return 0

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        x, pads = params.input, [(0, 0)] * params.input.rank
        pads[1] = 0, -x.features % (_PIECE_BYTES // x.dtype.size)
        copy = ks.TensorDesc.padded(x.dtype, x.shape, ks.Layout.channels_last(x.rank), tuple(pads))
        copying = ks.Delegate(ks.ReorderParams(x, copy), {"output": "copy"})
        convolving = ks.Delegate(params.with_tensors(input=copy), {"input": "copy"})
        return ks.Plan([copying, convolving], scratch={"copy": copy.buffer_bytes})


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Realigned()]
