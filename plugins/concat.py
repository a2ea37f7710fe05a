"""Concatenation, as a copy of each operand."""

import selector_core as ks

from .support.visits import UNBLOCKED_LAYOUTS, visiting_key


class Concat(ks.Kernel):
    name = operation = "concat"
    key = visiting_key(list(ks.DType), UNBLOCKED_LAYOUTS)

    def cost(self, params: ks.ConcatParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return 0

    def plan(self, params: ks.ConcatParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        copy, parts = ks.Formula.parse("a"), params.parts
        operands = {name: tensor for name, tensor in params.inputs.items() if tensor.size}
        return ks.Plan([ks.Delegate(ks.ElementwiseParams((x,), parts[n], copy), {"a": n}) for n, x in operands.items()])


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Concat()]
