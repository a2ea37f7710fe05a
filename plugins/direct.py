"""Direct convolution in register tiles: any geometry, type and layout, at close to the multiply-add peak."""

import math
from collections.abc import Iterator

import numpy as np

import selector_core as ks

from .support import OPERAND_TYPES, STAGED_FEATURES, built_in_source, even_part, in_3d
from .support.jobs import CPU, LARGEST_SCRATCH_BYTES, moving_cycles, worker_plan, worker_seconds
from .support.patch import Patch, box_space
from .support.tile import PANELS, RegisterTile, depth, pixel_pitch

_BLOCK_FEATURES = 64  # finished at a time: enough for whole cache lines, few enough to stay in the cache
_MOST_PHASES = 4096


class Direct(ks.Kernel):
    name = "direct"
    key = ks.ParamsKey(
        input_types=list(ks.DType),
        weights_types=OPERAND_TYPES,
        output_types=list(ks.DType),
        input_layouts=list(ks.Layout),
        output_layouts=list(ks.Layout),
        features=STAGED_FEATURES | ks.Feature.QUANTIZED | ks.Feature.STRIDE | ks.Feature.TRANSPOSED,
        device_features=CPU,
    )

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if params.transposed and math.prod(params.stride) > _MOST_PHASES:
            return f"takes at most {_MOST_PHASES} phases, but the stride is {params.stride}"
        nbytes = _Blocking(params, device, {"tile_vectors": 1, "box_pixels": 1, "feature_jobs": 1}).scratch_bytes
        if nbytes > LARGEST_SCRATCH_BYTES:
            return f"one window takes {nbytes} bytes, above the limit of {LARGEST_SCRATCH_BYTES}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        pixels = math.prod(box_space(params))
        for vectors in RegisterTile.vector_counts(params, device):
            panels = RegisterTile.of(params, device, vectors).panels(params)
            for box_pixels in sorted({min(size, pixels) for size in (1, 8, 24, 48, 96, 192, 384)}):
                splits = (
                    {1, min(panels, device.compute_units)} if pixels < 8 * box_pixels * device.compute_units else {1}
                )
                for feature_jobs in sorted(splits):
                    variant = {
                        "tile_vectors": vectors,
                        "box_pixels": box_pixels,
                        "feature_jobs": feature_jobs,
                    }
                    if box_pixels == 1 or _Blocking(params, device, variant).scratch_bytes <= LARGEST_SCRATCH_BYTES:
                        yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        blocking = _Blocking(params, device, variant)
        patch, tile, features = blocking.patch, blocking.tile, blocking.job_features
        panels, pixels = features // tile.panel_width, math.prod(patch.box)
        words = params.taps * depth(params)
        tile_cycles = words * tile.step_cycles(tile.rows) + 2 * params.taps + 16 * math.prod(blocking.spread)
        multiplying = ks.ceil_div(pixels, tile.rows) * panels * tile_cycles
        # Weights that do not stay in the cache come in at about 16 bytes a cycle, and so does a patch that does not.
        weights_bytes = words * features * params.sum_type.size
        refetched = (weights_bytes + blocking.scratch_bytes > device.cache_bytes) * weights_bytes
        refetched += (blocking.scratch_bytes > device.cache_bytes * 0.6) * blocking.scratch_bytes * panels / 4
        x, (_, spread_y, spread_x) = patch.axes[2], blocking.spread
        staging = patch.rows * moving_cycles(params.input, tile.width, params.group_inputs, x.stretch, x.source_step)
        rows = pixels // x.box * blocking.spread[0] * spread_y
        writing = rows * moving_cycles(params.output, tile.width, min(features, params.group_outputs), x.box * spread_x)
        cycles = multiplying + refetched / 16 + staging + writing + 2 * pixels + 200
        return worker_seconds(device, blocking.jobs, cycles, params.nbytes / 2)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        blocking = _Blocking(params, device, variant)
        patch, tile, pitches = blocking.patch, blocking.tile, blocking.results_pitches
        operand, channels_per_word = ("short", 2) if params.is_integer else (params.sum_type.c_name, 1)
        phases, taps = [], list[tuple[int, int]]()
        for phase, phase_taps in patch.phases():
            phases.append((len(taps), len(phase_taps), int(np.dot(phase, pitches[1:]))))
            taps += [(offset // channels_per_word, rank) for offset, rank in phase_taps]
        arguments = params.arguments() | patch.arguments(params.groups * blocking.jobs_per_group)
        arguments |= {
            "spread": blocking.spread,
            "results_pitch": (pitches[0], 1, *pitches[1:]),
            "jobs_per_group": blocking.jobs_per_group,
            "job_features": blocking.job_features,
            "block_features": blocking.block_features,
            "phase_count": len(phases),
            "phases": ks.Pointer("phases", "int"),
            "taps": ks.Pointer("taps", "int"),
            "panels": PANELS,
        }
        scratch = {
            "patch": (operand, patch.length),
            "results": (params.sum_type.c_name, blocking.results_length),
            "pixels": ("int", 2 * (math.prod(patch.box) + tile.rows)),
        }
        constants = params.constants(tile.width) | tile.constants | {"OPERAND": operand}
        tables = ks.Plan([], tables={"phases": np.array(phases, np.int32), "taps": np.array(taps, np.int32)})
        launch = worker_plan(built_in_source("direct.cl"), device, blocking.jobs, constants, arguments, scratch)
        return tile.packing(params, device) + tables + launch


class _Blocking:
    """How a variant divides a problem into jobs."""

    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self.tile = tile = RegisterTile.of(params, device, variant["tile_vectors"])
        self.patch = Patch.holding(params, variant["box_pixels"], pixel_pitch(params.group_inputs, tile.width))
        self.spread = in_3d(params.stride if params.transposed else ())
        self.job_features = ks.ceil_div(tile.panels(params), variant["feature_jobs"]) * tile.panel_width
        self.jobs_per_group = ks.ceil_div(params.group_outputs, self.job_features)
        self.jobs = math.prod(self.patch.boxes) * params.groups * self.jobs_per_group
        self.block_features = even_part(self.job_features, _BLOCK_FEATURES, tile.panel_width)
        batch, *box = self.patch.box
        z, y, x = (size * spread for size, spread in zip(box, self.spread, strict=True))
        self.results_pitches = [self.block_features * pixels for pixels in (z * y * x, y * x, x, 1)]
        self.results_length = batch * self.results_pitches[0] + tile.width * self.block_features
        operand_size = 2 if params.is_integer else params.sum_type.size
        self.scratch_bytes = self.patch.length * operand_size + self.results_length * params.sum_type.size


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Direct()]
