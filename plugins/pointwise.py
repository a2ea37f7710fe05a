"""1x1 convolution of channels-first data: a matrix product that transposes nothing, and packs no float32 weights."""

import math
from collections.abc import Iterator
from dataclasses import replace

import selector_core as ks

from .support import FLOAT_TYPES, PLANAR, built_in_source
from .support.jobs import LARGEST_SCRATCH_BYTES, cold_cycles, worker_plan, worker_seconds
from .support.slide import LINES, lines_packing
from .support.tile import RegisterTile


class Pointwise(ks.Kernel):
    name = "pointwise"
    key = ks.ParamsKey(
        input_types=FLOAT_TYPES,
        weights_types=FLOAT_TYPES,
        output_types=FLOAT_TYPES,
        input_layouts=PLANAR,
        output_layouts=PLANAR,
        features=ks.Feature.VIEWS | ks.Feature.EPILOGUE | ks.Feature.GROUPS | ks.Feature.DILATION | ks.Feature.FLIP,
        device_features=ks.DeviceFeature.CPU,
    )

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if params.taps > 1:
            return f"needs a filter of one tap, got {params.kernel_size}"
        for name, tensor in params.tensors.items():
            if tensor.rank > 1 and not tensor.is_contiguous_from(1 if name == "weights" else 2):
                return f"needs contiguous rows, but the {name} has pitches {tensor.pitches}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        tile = _tile(params, device)
        whole = max(math.prod(params.output.space) // tile.panel_width, 1)
        for panels in sorted({min(count, whole) for count in (1, 2, 4, 8, 16)}):
            has_few_jobs = params.output.batch * params.groups * whole < 8 * panels * device.compute_units
            for feature_jobs in sorted({1, device.compute_units if has_few_jobs else 1}):
                if (
                    panels + 1
                ) * tile.panel_width * params.group_inputs * params.real_type.size <= LARGEST_SCRATCH_BYTES:
                    yield {"job_panels": panels, "feature_jobs": feature_jobs}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        tile, channels = _tile(params, device), params.group_inputs
        pixel_jobs, feature_jobs, job_features = _jobs(params, tile, variant)
        panels = ks.ceil_div(math.prod(params.output.space), tile.panel_width) / pixel_jobs
        tile_cycles = channels * tile.step_cycles(tile.rows) + 16 + 13 / panels  # short rows defeat prefetching
        staged_bytes = panels * tile.panel_width * channels * params.real_type.size
        tile_cycles *= 1 + 0.027 * (staged_bytes > 24 << 10) + 0.3 * (staged_bytes > device.cache_bytes / 2)
        cycles = panels * (job_features // tile.rows * tile_cycles + channels * (8 + 6.1 / panels)) + 200
        jobs = params.output.batch * params.groups * pixel_jobs * feature_jobs
        weights_bytes = job_features * channels * params.real_type.size
        cycles += cold_cycles(device, cycles, weights_bytes, jobs, params.groups * feature_jobs)
        return worker_seconds(device, params, jobs, cycles)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        tile, real = _tile(params, device), params.real_type.c_name
        pixel_jobs, feature_jobs, job_features = _jobs(params, tile, variant)
        arguments = params.arguments() | {
            "pixel_jobs": pixel_jobs,
            "feature_jobs": feature_jobs,
            "job_features": job_features,
        }
        for name, tensor in params.tensors.items():
            if tensor.rank > 2 and name != "weights":
                flat = replace(
                    tensor,
                    shape=(*tensor.shape[:2], math.prod(tensor.space)),
                    pitches=(*tensor.pitches[:2], 1),
                    layout=ks.Layout.BFYX,
                )
                arguments[name] = ks.Operand(name, flat)
        constants = params.constants(tile.width) | tile.constants | {"OPERAND": real}
        scratch = {"panels": (real, (variant["job_panels"] + 1) * tile.panel_width * params.group_inputs)}
        jobs = params.output.batch * params.groups * pixel_jobs * feature_jobs
        filters, packing = ks.Operand("weights", params.weights), ks.Plan([])
        if params.weights.dtype is not params.real_type:
            filters = ks.Operand(LINES.buffer, ks.TensorDesc.dense(params.real_type, params.weights.shape))
            packing = lines_packing(params, device, 1, along_y=False)
        arguments["filters"] = filters
        source = built_in_source("pointwise.cl")
        return packing + worker_plan(source, device, params, jobs, constants, arguments, scratch)


def _tile(params: ks.ConvParams, device: ks.DeviceInfo) -> RegisterTile:
    return RegisterTile.of(params, device, device.vector_registers // 8)


def _jobs(params: ks.ConvParams, tile: RegisterTile, variant: ks.Variant) -> tuple[int, int, int]:
    """How many jobs share a plane's pixels, how many a group's features, and the features of one."""
    whole = max(math.prod(params.output.space) // tile.panel_width, 1)
    job_features = ks.round_up(ks.ceil_div(params.group_outputs, variant["feature_jobs"]), tile.rows)
    return ks.ceil_div(whole, variant["job_panels"]), ks.ceil_div(params.group_outputs, job_features), job_features


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Pointwise()]
