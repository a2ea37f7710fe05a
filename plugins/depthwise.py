"""Depthwise convolution with features across the lanes: for channels-last and blocked data, float or int8."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

import selector_core as ks

from .support import built_in_source, conv_key, even_part
from .support.jobs import LARGEST_SCRATCH_BYTES, moving_cycles, worker_plan, worker_seconds
from .support.patch import Patch, can_be_patch
from .support.rows import staging_constants
from .support.slide import (
    LINE_ARGUMENTS,
    PAIRING,
    can_slide,
    in_place_constants,
    is_readable_in_place,
    lines_packing,
    lines_table,
    operand_type,
    paired_slide_cycles,
    slide_constants,
    slide_cycles,
)

_MOST_TAPS_IN_PLACE, _FEWEST_PAIRED_LINES = 49, 4
_FEATURES_INNERMOST = [
    ks.Layout.BYXF,
    ks.Layout.BZYXF,
    ks.Layout.BYXF_AF32,
    ks.Layout.BFYX_F16,
    ks.Layout.BFZYX_F16,
]


class Depthwise(ks.Kernel):
    name = "depthwise"
    key = conv_key(ks.Feature.QUANTIZED, output_layouts=_FEATURES_INNERMOST)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        inputs, outputs, width = params.group_inputs, params.group_outputs, device.vector_width(params.real_type)
        if width % outputs or inputs > outputs:
            return f"needs groups that divide a vector of {width} and do not narrow, got {inputs} to {outputs} features"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        width, features = device.vector_width(params.real_type), params.output.features
        blocks = sorted({even_part(features, most, width) for most in (2 * width, 64, 256)})
        sizes = sorted({min(size, params.output.size // features) for size in (56, 224, 896)})
        for outputs, block, box_pixels in itertools.product((7, 8), blocks, sizes):
            variant = {"outputs": outputs, "block_features": block, "box_pixels": box_pixels}
            variant |= {"in_place": 0, "pairs_lines": 0}
            if (blocking := _Blocking(params, device, variant)).patch_bytes <= LARGEST_SCRATCH_BYTES:
                yield variant
                if params.is_integer and blocking.lines >= _FEWEST_PAIRED_LINES:
                    yield variant | {"pairs_lines": 1}
            if block == blocks[-1] and _can_read_in_place(params, width, outputs):
                yield variant | {"in_place": 1}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        blocking = _Blocking(params, device, variant)
        return worker_seconds(device, params, blocking.jobs, blocking.job_cycles(params, device))

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        blocking = _Blocking(params, device, variant)
        patch, width, taps = blocking.patch, blocking.width, blocking.sliding_taps
        [(_, all_taps)] = patch.phases()
        offsets = [offset + channel for channel in range(params.group_inputs) for offset, _ in all_taps[::taps]]
        constants = {
            **params.constants(width),
            **staging_constants(params, params.input.features, width),
            **slide_constants(params, blocking.outputs, 1, taps, patch.axes[2].pixel_step, params.dilation[-1]),
            "GROUP_INPUTS": params.group_inputs,
            "GROUP_OUTPUTS": params.group_outputs,
            "BLOCK_FEATURES": variant["block_features"],
            "PIXEL_PITCH": patch.pitches[-1],
            **in_place_constants(params, blocking.is_in_place),
            **(PAIRING if blocking.line_pairs else {}),
        }
        arguments = params.arguments() | patch.arguments(blocking.feature_jobs) | LINE_ARGUMENTS
        arguments["zeros"] = ks.Pointer("zeros", "OPERAND")
        scratch = {"patch": (str(constants["OPERAND"]), 0 if blocking.is_in_place else patch.length + 2 * width)}
        launch = worker_plan(
            built_in_source("depthwise.cl"), device, params, blocking.jobs, constants, arguments, scratch
        )
        zeros = ks.Plan([], tables={"zeros": np.zeros(variant["block_features"], operand_type(params).numpy)})
        packing = lines_packing(params, device, width, along_y=False, paired_terms=blocking.line_pairs * taps)
        return packing + lines_table(offsets) + zeros + launch


class _Blocking:
    """How a variant divides a problem into jobs."""

    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self.width, self.outputs = device.vector_width(params.real_type), variant["outputs"]
        channels = variant["block_features"] // params.group_outputs * params.group_inputs
        pitch = params.group_inputs if params.groups == 1 else ks.round_up(channels, self.width)
        self.patch = Patch.holding(params, variant["box_pixels"], pitch, self.outputs)
        self.is_in_place = bool(variant["in_place"])
        if self.is_in_place:
            self.patch.use_in_place(params)
        self.patch_bytes = 0 if self.is_in_place else self.patch.length * params.sum_type.size
        self.feature_jobs = ks.ceil_div(params.output.features, variant["block_features"])
        self.jobs = math.prod(self.patch.boxes) * self.feature_jobs
        # A whole row of the filter slides, unless its taps share no pixels or reach too far.
        x, taps = self.patch.axes[2], params.kernel_size[-1]
        self.sliding_taps = (
            taps if x.copies == 1 and can_slide(self.outputs, taps, x.pixel_step, params.dilation[-1]) else 1
        )
        self.lines = params.group_inputs * params.taps // self.sliding_taps
        self.line_pairs = variant["pairs_lines"] * ks.ceil_div(self.lines, 2)

    def job_cycles(self, params: ks.ConvParams, device: ks.DeviceInfo) -> float:
        patch, outputs, lines, x = self.patch, self.outputs, self.lines, self.patch.axes[2]
        if self.line_pairs:  # whose sums are converted to float afterwards
            sliding = self.line_pairs * paired_slide_cycles(self.width, outputs, self.sliding_taps, x.pixel_step)
            sliding += 1.3 * outputs
        else:
            sliding = lines * slide_cycles(params, outputs, 1, self.sliding_taps, x.pixel_step)
            sliding *= 1 + 0.15 * self.is_in_place
        finishing = outputs * (0.3 + 3 * params.is_integer) + 1
        features = params.output.features / self.feature_jobs
        rows = math.prod(patch.space[:3]) / math.prod(patch.boxes[:3])
        tiles = rows * ks.ceil_div(patch.space[3], outputs) / patch.boxes[3]
        cycles = tiles * math.ceil(features / self.width) * (sliding + finishing) + 60 * rows * self.is_in_place
        if params.output.features < self.width:  # each vector is stored in parts
            cycles += tiles * outputs * 12

        channels = math.ceil(features * params.group_inputs / params.group_outputs)
        staging = patch.rows * moving_cycles(params.input, self.width, channels, x.stretch, x.source_step)
        cycles += staging * (0.4 if params.input.unit_axis == 1 else 0.9)
        # Taking a part of each pixel's features defeats the hardware's prefetching.
        cycles += (self.feature_jobs > 1) * patch.rows * x.stretch * 8
        spills = 0.045 * (self.patch_bytes > 32 << 10) + 0.23 * min(self.patch_bytes / device.cache_bytes, 2)
        # Each run of outputs goes through the weights and the window of all the block's features.
        revisited = features * params.group_inputs * (params.taps + lines * outputs) * params.sum_type.size
        spills += (0.1 if self.is_in_place else 0.2) * min(max(revisited / (16 << 10) - 1, 0), 1)
        return cycles * (1 + spills) + 290


def _can_read_in_place(params: ks.ConvParams, width: int, outputs: int) -> bool:
    x = params.input
    return (
        can_be_patch(x)
        and is_readable_in_place(params)
        and params.group_outputs == params.group_inputs
        and x.features >= width
        and params.group_inputs * params.taps <= _MOST_TAPS_IN_PLACE
        and can_slide(outputs, params.kernel_size[-1], params.stride[-1], params.dilation[-1])
    )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Depthwise()]
