"""One program for layers that differ only in a ReLU or a residual, as most of a network's do. See epilogue.h."""

import math
from dataclasses import replace

import selector_core as ks

_FEWEST_PRODUCTS = 64  # of a sum, beside which a maximum and a branch cost 1 or 2%
_FLOORS: dict[tuple[str, ...], float] = {(): -math.inf, ("relu",): 0.0}


def switched_epilogue(
    params: ks.ConvParams, width: int
) -> tuple[dict[str, ks.Constant], dict[str, ks.Argument], ks.Plan]:
    """The problem's constants and arguments, and a plan of the buffers that they add."""
    epilogue = params.epilogue
    floor = _FLOORS.get(tuple(activation.name for activation in epilogue.activations))
    is_cheap = params.output.unit_axis == 1 and params.group_inputs * params.taps >= _FEWEST_PRODUCTS
    if floor is None or epilogue.quantized or params.is_integer or not is_cheap:
        return params.constants(width), params.arguments(), ks.Plan([])
    general = replace(params, epilogue=replace(epilogue, residual=epilogue.residual or params.output, activations=()))
    constants = general.constants(width) | {"IS_SWITCHED": True}
    arguments = general.arguments() | {"floor": floor, "adds_residual": int(epilogue.residual is not None)}
    if epilogue.residual:
        return constants, arguments, ks.Plan([])
    arguments["residual"] = ks.Operand("no_residual", params.output)
    return constants, arguments, ks.Plan([], scratch={"no_residual": 0})
