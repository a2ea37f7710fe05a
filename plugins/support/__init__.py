"""The planning that the built-in CPU kernels share. Each module pairs with a header in kernels/include."""

from collections.abc import Sequence

import selector_core as ks

FLOAT_TYPES = (ks.DType.F16, ks.DType.F32, ks.DType.F64)
OPERAND_TYPES = (*FLOAT_TYPES, ks.DType.I8, ks.DType.U8)

# What a kernel supports by going through stage_row, read_weights and write_output.
STAGED_FEATURES = (
    ks.Feature.VIEWS
    | ks.Feature.EPILOGUE
    | ks.Feature.MIXED_TYPES
    | ks.Feature.GROUPS
    | ks.Feature.DILATION
    | ks.Feature.PADDING
    | ks.Feature.PADDING_MODE
    | ks.Feature.FLIP
)


def built_in_source(name: str) -> ks.Source:
    return ks.read_source("selector_kernels", name)


def in_3d(sizes: Sequence[int], missing: int = 1) -> tuple[int, ...]:
    """Sizes along (z, y, x), for data that may lack the first of those."""
    return (missing,) * (3 - len(sizes)) + tuple(sizes)


def even_part(total: int, largest: int, multiple: int = 1) -> int:
    """The size that cuts `total` into the fewest parts of about `largest` at most, as evenly as `multiple` allows."""
    return ks.round_up(ks.ceil_div(total, ks.ceil_div(total, max(largest, 1))), multiple)
