"""Depthwise filters on bytes, four taps to an instruction. See byte_words.h."""

import selector_core as ks

from . import staged_key
from .jobs import packing_plan, worker_plan
from .patch import can_be_patch

_LARGEST_WINDOW = 8

FILTERS = ks.Pointer("filters", "uint")


def bytes_key(device: ks.DeviceFeature) -> ks.ParamsKey:
    return staged_key(ks.Feature.QUANTIZED, [ks.Layout.BYXF, ks.Layout.BYXF_AF32], [ks.DType.I8, ks.DType.U8], device)


def bytes_refusal(params: ks.ConvParams) -> str | None:
    x = params.input
    if not params.is_integer or not can_be_patch(x):
        return f"needs bytes with adjacent features, got {x.dtype} in {x.layout}"
    if (params.group_inputs, params.group_outputs) != (1, 1):
        return f"needs groups of one feature, got {params.group_inputs} to {params.group_outputs}"
    if x.rank != 4 or params.dilation[0] > 1 or max(*params.window, *params.stride) > _LARGEST_WINDOW:
        geometry = f"a filter of {params.kernel_size}, stride {params.stride} and dilation {params.dilation}"
        return f"needs two dimensions, no dilation along y, and at most {_LARGEST_WINDOW} pixels, got {geometry}"
    return None


def column_words(params: ks.ConvParams) -> int:
    return ks.ceil_div(params.kernel_size[0], 4)


def strip_span(params: ks.ConvParams, outputs: int) -> int:
    return (outputs - 1) * params.stride[1] + params.window[1]


def box_counts(params: ks.ConvParams, features: int, rows: int, outputs: int) -> tuple[int, ...]:
    """How many boxes of this size the output has, along each of (b, f, z, y, x)."""
    batch, groups, height, length = params.output.shape
    return batch, ks.ceil_div(groups, features), 1, ks.ceil_div(height, rows), ks.ceil_div(length, outputs)


def strip_constants(params: ks.ConvParams, width: int, outputs: int) -> dict[str, ks.Constant]:
    geometry = {"OUTPUTS": outputs, "STRIDE_X": params.stride[1], "DILATION_X": params.dilation[1]}
    return {**params.constants(width), **_filter_constants(params), **geometry}


def filters_packing(params: ks.ConvParams, device: ks.DeviceInfo, width: int) -> ks.Plan:
    """Fills the buffer that FILTERS points to."""
    vectors, sizes = ks.ceil_div(params.groups, width), _filter_constants(params)
    source = ks.read_source("selector_kernels.include", "pack_byte_filters.cl")
    arguments = params.weights_arguments() | {"filters": FILTERS}
    launch = worker_plan(
        source, device, params.weights, vectors, {**params.weights_constants(width), **sizes}, arguments
    )
    words = sizes["MOST_PASSES"] * column_words(params) * sizes["FILTER_WIDTH"] + 2
    return packing_plan(launch, filters=vectors * words * width * 4)


def _filter_constants(params: ks.ConvParams) -> dict[str, int]:
    is_signed_byte = params.weights.dtype is ks.DType.I8 and "weight_zero_points" not in params.parameters
    height, width = params.kernel_size
    return {"FILTER_HEIGHT": height, "FILTER_WIDTH": width, "MOST_PASSES": 1 if is_signed_byte else 3}
