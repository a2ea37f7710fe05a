"""Depthwise filters on bytes, four taps to an instruction. See byte_words.h."""

import dataclasses

import selector_core as ks

from . import conv_key, weight_passes
from .jobs import packing_plan, worker_plan
from .patch import can_be_patch

_LARGEST_WINDOW = 8
_FILTERS = {"filters": ks.Pointer("filters", "uint")}


def bytes_key(device: ks.DeviceFeature) -> ks.ParamsKey:
    layouts = ks.Layout.BYXF, ks.Layout.BYXF_AF32
    key = conv_key(ks.Feature.QUANTIZED, layouts, [ks.DType.I8, ks.DType.U8], device)
    return dataclasses.replace(key, input_layouts=layouts)


def bytes_refusal(params: ks.ConvParams, width: int) -> str | None:
    x = params.input
    if not params.is_integer or not can_be_patch(x):
        return f"needs bytes with adjacent features, got {x.dtype} in {x.layout}"
    if (params.group_inputs, params.group_outputs) != (1, 1):
        return f"needs groups of one feature, got {params.group_inputs} to {params.group_outputs}"
    if params.groups < width:
        return f"needs at least {width} groups, got {params.groups}"
    if x.rank != 4 or params.dilation[0] > 1 or max(*params.window, *params.stride) > _LARGEST_WINDOW:
        geometry = f"a filter of {params.kernel_size}, stride {params.stride} and dilation {params.dilation}"
        return f"needs two dimensions, no dilation along y, and at most {_LARGEST_WINDOW} pixels, got {geometry}"
    return None


class Strips:
    """The output in boxes of features, rows and pixels, for a kernel with vectors of this width."""

    def __init__(self, params: ks.ConvParams, width: int, features: int, rows: int, outputs: int) -> None:
        self._params, self._width, self._outputs = params, width, outputs
        batch, groups, height, length = params.output.shape
        self.boxes = batch, ks.ceil_div(groups, features), 1, ks.ceil_div(height, rows), ks.ceil_div(length, outputs)
        self.span = (outputs - 1) * params.stride[1] + params.window[1]
        self.column_words = ks.ceil_div(params.kernel_size[0], 4)
        self._passes = weight_passes(params, takes_unsigned=False)

    def constants(self) -> dict[str, ks.Constant]:
        params = self._params
        geometry = {"OUTPUTS": self._outputs, "STRIDE_X": params.stride[1], "DILATION_X": params.dilation[1]}
        return {**params.constants(self._width), **self._filter_constants(), **geometry}

    def arguments(self) -> dict[str, ks.Argument]:
        return self._params.arguments() | _FILTERS

    def packing(self, device: ks.DeviceInfo) -> ks.Plan:
        params, vectors = self._params, ks.ceil_div(self._params.groups, self._width)
        source = ks.read_source("selector_kernels.include", "pack_byte_filters.cl")
        constants = {**params.weights_constants(self._width), **self._filter_constants()}
        launch = worker_plan(source, device, params.weights, vectors, constants, params.weights_arguments() | _FILTERS)
        words = self._passes * self.column_words * params.kernel_size[1] + 2
        return packing_plan(launch, filters=vectors * words * self._width * 4)

    def _filter_constants(self) -> dict[str, int]:
        height, length = self._params.kernel_size
        return {"FILTER_HEIGHT": height, "FILTER_WIDTH": length, "MOST_PASSES": self._passes}
