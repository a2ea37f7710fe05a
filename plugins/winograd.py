"""Winograd convolution: fewer multiplications for most filters. Guarded for floats, and exact for integers."""

import functools
import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import built_in_source, staged_key
from .support.jobs import LARGEST_SCRATCH_BYTES, moving_cycles, packing_plan, worker_plan, worker_seconds
from .support.tile import RegisterTile, staged_form
from .support.tiling import Tiling, axis_choices

_TILINGS_OFFERED = 6
_LEAST_GAIN_SECONDS = 20e-6  # to be worth its longer compile, and its rounding where a direct sum would be exact


class Winograd(ks.Kernel):
    name = "winograd"
    key = staged_key(ks.Feature.QUANTIZED | ks.Feature.TRANSPOSED)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if not any(Tiling.accurate_ones(params, device.vector_width(params.real_type))):
            return f"has no transform for a filter of {params.kernel_size} with stride {params.stride}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        for tiling, vectors in itertools.product(
            _promising_tilings(params, device), RegisterTile.vector_counts(params, device)
        ):
            tile, tiles = RegisterTile.of(params, device, vectors), _tile_count(params, tiling)
            points = dict(zip(("points_z", "points_y", "points_x"), tiling.shape, strict=True))
            for job_tiles in sorted({min(tile.rows * passes, tiles) for passes in (2, 3, 4, 6, 9)}):
                has_few_jobs = tiles * params.groups * tiling.phases < 4 * job_tiles * device.compute_units
                for feature_jobs in sorted({1, min(tile.panels(params), device.compute_units) if has_few_jobs else 1}):
                    for keeps_weights in [1, 0] if tiling.pieces == 1 and tiles <= 8 * job_tiles else [1]:
                        variant = points | {
                            "tile_vectors": vectors,
                            "job_tiles": job_tiles,
                            "feature_jobs": feature_jobs,
                        }
                        if job_tiles * tiling.points * tiling.depth * params.sum_type.size <= LARGEST_SCRATCH_BYTES:
                            yield variant | {"keeps_weights": keeps_weights}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        blocking = _Blocking(params, device, variant)
        # Each tiling is a program to compile, so a new image size keeps to the usual one unless that costs speed.
        reluctance = 1 if blocking.tiling.shape == _usual_shape(params, blocking.tile.width) else 1.06
        cycles = blocking.job_cycles(params, device) * reluctance
        return worker_seconds(device, params, blocking.jobs, cycles) + _LEAST_GAIN_SECONDS

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        blocking = _Blocking(params, device, variant)
        tile, tiling, real = blocking.tile, blocking.tiling, params.sum_type.c_name
        z, y, x = (axis.transform for axis in tiling.axes)
        # Staging a piece may write up to a whole vector, which must not reach the next pixel's first piece.
        words = ks.round_up(tiling.depth - tiling.words + ks.round_up(tiling.words, tile.width), tile.width)
        operand, channels_per_word = staged_form(params)
        pixel_pitch = words * channels_per_word
        patch_row = ((blocking.strip_tiles - 1) * x.outputs + x.points) * pixel_pitch
        patch_pitches = (y.points * patch_row, patch_row, pixel_pitch)
        point_pitch = (ks.ceil_div(blocking.job_tiles * tiling.chunk, 16) | 1) * 16  # an odd number of cache lines

        constants = params.constants(tile.width) | tile.constants | tiling.constants(params)
        constants |= {
            "OPERAND": operand,
            "KEEPS_WEIGHTS": blocking.keeps_weights,
            "INPUT_IS_SPACED": tiling.axes[2].gap * tiling.axes[2].input_scale > 1,
            "OUTPUT_IS_SPACED": tiling.axes[2].gap * tiling.axes[2].spread > 1,
        }
        arguments = params.arguments() | tiling.arguments()
        arguments |= {
            name: tuple(getattr(axis, name) for axis in tiling.axes) for name in ("gap", "input_scale", "spread")
        }
        arguments |= {
            "grid": tuple(axis.size for axis in tiling.axes),
            "tiles": (params.output.batch, 1, *(axis.tiles for axis in tiling.axes)),
            "tile_jobs": blocking.tile_jobs,
            "feature_jobs": blocking.feature_jobs,
            "strip_tiles": blocking.strip_tiles,
            "patch_pitch": patch_pitches,
            "point_pitch": point_pitch,
            "phases": ks.Pointer("phases", "int"),
            "stretches": ks.Pointer("stretches", "int"),
        }
        guarded_tiles = ks.round_up(blocking.job_tiles, tile.width)
        scratch = {
            "strips": ("long", 6 * blocking.job_tiles),
            "patch": (operand, z.points * patch_pitches[0] + tile.width * pixel_pitch),
            "magnitudes": (real, guarded_tiles * (2 * tiling.points + 1)),
            "verdicts": ("long", 2 * guarded_tiles),
            "spectra": (real, tiling.chunks * tiling.points * point_pitch + max(tile.rows, tile.width) * tiling.chunk),
            "products": (real, (blocking.job_tiles + tile.rows) * tiling.points * tile.panel_width),
            "results": (real, (tiling.outputs + 1) * tile.width * tile.panel_width),
            "plain_panel": (real, params.taps * tiling.words * tile.panel_width),
        }
        plan = ks.Plan([], tables=tiling.tables(params, patch_pitches))
        if blocking.keeps_weights:
            plan += _packing(params, device, tile, tiling)
            arguments |= _PACKED
        else:
            scratch["transformed"] = (real, tiling.points * (tiling.chunk + 1) * tile.panel_width)
        return plan + worker_plan(
            built_in_source("winograd.cl"), device, params, blocking.jobs, constants, arguments, scratch
        )


class _Blocking:
    """How a variant divides a problem into jobs."""

    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self.tile = RegisterTile.of(params, device, variant["tile_vectors"])
        axes = tuple(
            along[variant[f"points_{letter}"]] for letter, along in zip("zyx", axis_choices(params), strict=True)
        )
        self.tiling = Tiling.of(params, axes, self.tile.width)
        self.keeps_weights, self.feature_jobs = bool(variant["keeps_weights"]), variant["feature_jobs"]
        self.tiles, other_jobs = (
            _tile_count(params, self.tiling),
            params.groups * self.tiling.phases * self.feature_jobs,
        )
        self.tile_jobs = ks.ceil_div(self.tiles, variant["job_tiles"])
        if self.tile_jobs > 1:  # so that no core waits for the last round
            whole_rounds = device.compute_units // math.gcd(device.compute_units, other_jobs)
            self.tile_jobs = min(ks.round_up(self.tile_jobs, whole_rounds), self.tiles)
        self.jobs = other_jobs * self.tile_jobs
        self.job_tiles = ks.ceil_div(self.tiles, self.tile_jobs)
        self.strip_tiles = min(self.tile.width, ks.ceil_div(axes[2].tiles, min(axes[2].gap, axes[2].size)))

    def job_cycles(self, params: ks.ConvParams, device: ks.DeviceInfo) -> float:
        tile, tiling, size = self.tile, self.tiling, params.sum_type.size
        points, depth, x = tiling.points, tiling.depth, tiling.axes[2]
        tiles, panels = self.tiles / self.tile_jobs, ks.ceil_div(tile.panels(params), self.feature_jobs)
        # The share of a job's spectra and products that the cache cannot hold.
        resident = points * (depth + tile.panel_width) * tiles * size
        spilled = max(1 - 0.39 * device.cache_bytes / resident, 0)

        passes = ks.ceil_div(self.job_tiles, tile.rows)
        pass_cycles = depth * tile.step_cycles(max(tiles / passes, tile.rows - 2)) + tiling.chunks * (11 + 36 * spilled)
        multiplying = points * panels * passes * pass_cycles * (1 + 0.024 * spilled)
        transform_cycles = points * (
            0.47 + 0.16 * sum(a.transform.points for a in tiling.axes if a.transform.points > 1)
        )
        weights_bytes = points * depth * panels * tile.panel_width * size
        if not self.keeps_weights:
            multiplying += (
                panels * tile.vectors * tiling.pieces * params.group_inputs * (1.1 * transform_cycles + 6 * params.taps)
            )
        elif weights_bytes + resident > device.cache_bytes:
            # They stream in while the tiles multiply: from the last cache or, more slowly, from memory.
            slowness = min(max(weights_bytes * self.jobs / self.tile_jobs / (16 * device.cache_bytes), 1), 3)
            multiplying = math.hypot(multiplying, weights_bytes * slowness / 30)
        vectors = ks.ceil_div(depth, tile.width) * (2.5 + 0.2 * spilled) + 1.1 * panels * tile.vectors

        strip = min(self.strip_tiles, tiles)
        staged, written = int((strip - 1) * x.transform.outputs) + x.transform.points, int(strip * x.transform.outputs)
        staging = tiling.pieces * moving_cycles(
            params.input, tile.width, params.group_inputs, staged, x.gap * x.input_scale
        )
        writing = panels * moving_cycles(params.output, tile.width, tile.panel_width, written, x.gap * x.spread)
        moving = points // x.transform.points * staging + tiling.outputs // x.transform.outputs * writing
        guarding = 0 if params.is_integer else 7.7 * points
        return multiplying + tiles * (transform_cycles * vectors + guarding) + (tiles / strip + 0.5) * moving + 590


def _tile_count(params: ks.ConvParams, tiling: Tiling) -> int:
    return params.output.batch * math.prod(axis.tiles for axis in tiling.axes)


def _tile_work(params: ks.ConvParams, tiling: Tiling) -> int:
    """A rough count of a tile's products and transforms."""
    return tiling.points * (tiling.depth * params.group_outputs + 40 * (tiling.depth + params.group_outputs))


@functools.lru_cache(maxsize=16)
def _usual_shape(params: ks.ConvParams, width: int) -> tuple[int, ...]:
    """Of the best tiling for a large image."""
    return min(Tiling.accurate_ones(params, width), key=lambda each: _tile_work(params, each) / each.outputs).shape


def _promising_tilings(params: ks.ConvParams, device: ks.DeviceInfo) -> list[Tiling]:
    """Those with the least work, counting the streaming of the weights as a few tiles; and the usual one."""
    width = device.vector_width(params.real_type)
    ranked = sorted(
        Tiling.accurate_ones(params, width), key=lambda each: (_tile_count(params, each) + 4) * _tile_work(params, each)
    )
    return [
        each for rank, each in enumerate(ranked) if rank < _TILINGS_OFFERED or each.shape == _usual_shape(params, width)
    ]


_PACKED = {"transformed": ks.Pointer("transformed", "VECTOR(SUM)"), "gains": ks.Pointer("gains", "REAL")}


def _packing(params: ks.ConvParams, device: ks.DeviceInfo, tile: RegisterTile, tiling: Tiling) -> ks.Plan:
    panels, size = params.groups * tiling.phases * tile.panels(params), params.sum_type.size
    constants = params.weights_constants(tile.width) | tile.constants | tiling.constants(params)
    arguments = params.weights_arguments() | tiling.arguments() | _PACKED
    return packing_plan(
        worker_plan(built_in_source("winograd_weights.cl"), device, params.weights, panels, constants, arguments),
        transformed=panels * tiling.points * (tiling.depth + tiling.chunks) * tile.panel_width * size,
        gains=panels * (2 * tiling.points + 1) * size,
    )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Winograd()]
