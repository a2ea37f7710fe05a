"""The planning that the built-in kernels share. A module that plans a header of kernels/include names it."""

import math
from collections.abc import Iterable, Sequence

import selector_core as ks

FLOAT_TYPES = (ks.DType.F16, ks.DType.F32, ks.DType.F64)
PLANAR = (ks.Layout.BFYX, ks.Layout.BFZYX)


def conv_key(
    features: ks.Feature,
    output_layouts: Iterable[ks.Layout] = ks.Layout,
    weights_types: Iterable[ks.DType] = ks.OPERAND_TYPES,
    device: ks.DeviceFeature = ks.DeviceFeature.CPU,
) -> ks.ParamsKey:
    """The key of a kernel that goes through the shared headers for all its tensors, and adds `features` itself."""
    shared = (
        ks.Feature.VIEWS | ks.Feature.EPILOGUE | ks.Feature.MIXED_TYPES | ks.Feature.PADDING | ks.Feature.PADDING_MODE
    )
    geometry = ks.Feature.GROUPS | ks.Feature.STRIDE | ks.Feature.DILATION | ks.Feature.FLIP
    return ks.ParamsKey(
        input_types=ks.DType,
        weights_types=weights_types,
        output_types=ks.DType,
        input_layouts=ks.Layout,
        output_layouts=output_layouts,
        features=shared | geometry | features,
        device_features=device,
    )


def phase_refusal(params: ks.ConvParams, most: int) -> str | None:
    if params.transposed and math.prod(params.stride) > most:
        return f"takes at most {most} phases, but the stride is {params.stride}"
    return None


def built_in_source(name: str) -> ks.Source:
    return ks.read_source("selector_kernels", name)


def in_3d(sizes: Sequence[int], missing: int = 1) -> tuple[int, ...]:
    """Sizes along (z, y, x), for data that may lack the first of those."""
    return (missing,) * (3 - len(sizes)) + tuple(sizes)


def in_5d(shape: Sequence[int]) -> tuple[int, ...]:
    """A tensor's sizes along (b, f, z, y, x)."""
    return *shape[:2], *in_3d(shape[2:])


def even_part(total: int, largest: int, multiple: int = 1) -> int:
    """The size that cuts `total` into the fewest parts of about `largest` at most, as evenly as `multiple` allows."""
    return ks.round_up(ks.ceil_div(total, ks.ceil_div(total, max(largest, 1))), multiple)


def weight_passes(params: ks.ConvParams, takes_unsigned: bool = True) -> int:
    """The most int8 terms that add up to a weight, for instructions on bytes. Less its zero point, it may be 255."""
    is_byte = takes_unsigned or params.weights.dtype is ks.DType.I8
    return 1 if is_byte and "weight_zero_points" not in params.parameters else 3
