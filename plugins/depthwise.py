"""Depthwise convolution with features across the lanes: for channels-last and blocked data, float or int8."""

import math
from collections.abc import Iterator

import selector_core as ks

from .support import OPERAND_TYPES, STAGED_FEATURES, built_in_source, even_part, in_3d
from .support.jobs import CPU, LARGEST_SCRATCH_BYTES, moving_cycles, worker_plan, worker_seconds
from .support.patch import Patch
from .support.slide import (
    LINE_ARGUMENTS,
    can_slide,
    lines_packing,
    lines_table,
    operand_type,
    slide_constants,
    slide_cycles,
)

_FEATURES_INNERMOST = [
    ks.Layout.BYXF,
    ks.Layout.BZYXF,
    ks.Layout.BYXF_AF32,
    ks.Layout.BFYX_F16,
    ks.Layout.BFZYX_F16,
]


class Depthwise(ks.Kernel):
    name = "depthwise"
    key = ks.ParamsKey(
        input_types=list(ks.DType),
        weights_types=OPERAND_TYPES,
        output_types=list(ks.DType),
        input_layouts=list(ks.Layout),
        output_layouts=_FEATURES_INNERMOST,
        features=STAGED_FEATURES | ks.Feature.QUANTIZED | ks.Feature.STRIDE,
        device_features=CPU,
    )

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        inputs, outputs, width = (
            params.group_inputs,
            params.group_outputs,
            device.vector_width(params.real_type),
        )
        if width % outputs or inputs > outputs:
            return f"needs groups that divide a vector of {width} and do not narrow, got {inputs} to {outputs} features"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        width, pixels = device.vector_width(params.real_type), params.output.size // params.output.features
        for outputs in 7, 8:
            for block in sorted({even_part(params.output.features, most, width) for most in (2 * width, 64, 256)}):
                for box_pixels in sorted({min(size, pixels) for size in (56, 224, 896)}):
                    variant = {"outputs": outputs, "block_features": block, "box_pixels": box_pixels}
                    if _patch(params, device, variant).length * params.sum_type.size <= LARGEST_SCRATCH_BYTES:
                        yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        patch, width = _patch(params, device, variant), device.vector_width(params.real_type)
        outputs, block, x = variant["outputs"], variant["block_features"], patch.axes[2]
        taps = _sliding_taps(params, patch, outputs)
        lines = params.group_inputs * params.taps // taps
        finishing = outputs * (0.26 + 6.1 * params.is_integer) + 1.1
        sliding = lines * slide_cycles(params, outputs, 1, taps, x.pixel_step) + finishing
        feature_jobs = ks.ceil_div(params.output.features, block)
        features = params.output.features / feature_jobs
        channels = math.ceil(features * params.group_inputs / params.group_outputs)
        staging = patch.rows * moving_cycles(params.input, width, channels, x.stretch, x.source_step)
        # Taking a part of each pixel's features defeats the hardware's prefetching.
        staging += (feature_jobs > 1) * patch.rows * x.stretch * 20
        patch_bytes = patch.length * params.sum_type.size
        spills = 1 + 0.045 * (patch_bytes > 32 << 10) + 0.23 * min(patch_bytes / device.cache_bytes, 2)
        rows, tiles = (
            math.prod(patch.space[:3]) / math.prod(patch.boxes[:3]),
            ks.ceil_div(patch.space[3], outputs) / patch.boxes[3],
        )
        cycles = (rows * tiles * math.ceil(features / width) * sliding + 0.39 * staging) * spills + 290
        if params.output.features % width:  # the last vector is stored lane by lane
            cycles += rows * tiles * outputs * 12 / feature_jobs
        return worker_seconds(device, params, math.prod(patch.boxes) * feature_jobs, cycles)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        patch, width = _patch(params, device, variant), device.vector_width(params.real_type)
        outputs, block = variant["outputs"], variant["block_features"]
        taps = _sliding_taps(params, patch, outputs)
        [(_, all_taps)] = patch.phases()
        offsets = [offset + channel for channel in range(params.group_inputs) for offset, _ in all_taps[::taps]]
        feature_jobs = ks.ceil_div(params.output.features, block)
        constants = {
            **params.constants(width),
            **slide_constants(params, outputs, 1, taps, patch.axes[2].pixel_step, params.dilation[-1]),
            "GROUP_INPUTS": params.group_inputs,
            "GROUP_OUTPUTS": params.group_outputs,
            "BLOCK_FEATURES": block,
            "PIXEL_PITCH": patch.pitches[-1],
        }
        arguments = params.arguments() | patch.arguments(feature_jobs) | LINE_ARGUMENTS
        scratch = {"patch": (operand_type(params).c_name, patch.length + 2 * width)}
        jobs = math.prod(patch.boxes) * feature_jobs
        launch = worker_plan(built_in_source("depthwise.cl"), device, params, jobs, constants, arguments, scratch)
        return lines_packing(params, device, width, along_y=False) + lines_table(offsets) + launch


def _patch(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> Patch:
    channels = variant["block_features"] // params.group_outputs * params.group_inputs
    pitch = ks.round_up(channels, device.vector_width(params.real_type))
    return Patch.holding(params, variant["box_pixels"], pitch, x_multiple=variant["outputs"])


def _sliding_taps(params: ks.ConvParams, patch: Patch, outputs: int) -> int:
    """A whole row of the filter, or 1 where its taps share no pixels or reach too far."""
    x, taps = patch.axes[2], in_3d(params.kernel_size)[2]
    return taps if x.copies == 1 and can_slide(outputs, taps, x.pixel_step, params.dilation[-1]) else 1


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Depthwise()]
