"""Guarded Winograd convolution: fewer multiplications for filters of up to nine taps along an axis."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

import selector_core as ks

from .support import FLOAT_TYPES, STAGED_FEATURES, built_in_source, even_part, in_3d
from .support.jobs import CPU, LARGEST_SCRATCH_BYTES, moving_cycles, packing_plan, worker_plan, worker_seconds
from .support.tile import PANELS, RegisterTile, pixel_pitch
from .support.transforms import Transform, transform_constants

_UNIT_ROUNDOFF = 2.0**-24
_ALLOWED_ERROR = 1e-4 / _UNIT_ROUNDOFF  # of the accuracy contract, in roundoffs
_TRANSFORM_ROUNDING = 4.0
_LARGEST_TYPICAL_GAIN = 24.0  # keeps the relative L2 error on random data at about half of the contract's 1e-5
_MOST_POINTS, _MOST_OUTPUTS = 216, 64
_BLOCK_FEATURES = 64


class Winograd(ks.Kernel):
    name = "winograd"
    key = ks.ParamsKey(
        input_types=list(ks.DType),
        weights_types=FLOAT_TYPES,
        output_types=list(ks.DType),
        input_layouts=list(ks.Layout),
        output_layouts=list(ks.Layout),
        features=STAGED_FEATURES,
        device_features=CPU,
    )

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if params.taps == 1 or not any(_transform_choices(params)):
            return f"has no transform that is accurate enough for a filter of {params.kernel_size}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        for transforms, vectors in itertools.product(
            _transform_choices(params), RegisterTile.vector_counts(params, device)
        ):
            tile = RegisterTile.of(params, device, vectors)
            outputs = {f"outputs_{letter}": axis.outputs for letter, axis in zip("zyx", transforms, strict=True)}
            tiles = math.prod(_tile_counts(params, transforms))
            for job_tiles in sorted({min(tile.rows * passes, tiles) for passes in (2, 3, 4, 6, 9)}):
                splits = (
                    {1, min(tile.panels(params), device.compute_units)}
                    if tiles < 4 * job_tiles * device.compute_units
                    else {1}
                )
                for feature_jobs in sorted(splits):
                    variant = {
                        **outputs,
                        "tile_vectors": vectors,
                        "job_tiles": job_tiles,
                        "feature_jobs": feature_jobs,
                    }
                    if _Blocking(params, device, variant).spectra_bytes <= LARGEST_SCRATCH_BYTES:
                        yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        blocking = _Blocking(params, device, variant)
        tile, points, channels = blocking.tile, blocking.points, params.group_inputs
        z, y, x = blocking.transforms
        tiles = math.prod(blocking.tiles) / blocking.tile_jobs
        passes = math.ceil(tiles / tile.rows)
        pass_cycles = channels * tile.step_cycles(max(tiles / passes, tile.rows - 2)) + 20 * ks.ceil_div(
            channels, blocking.chunk
        )
        multiplying = points * blocking.job_panels * passes * pass_cycles

        features = blocking.job_panels * tile.panel_width
        weights_bytes = points * channels * features * params.real_type.size
        resident = blocking.spectra_bytes + blocking.products_length * params.real_type.size
        # Weights stream in from the last cache while the tiles multiply, or more slowly from memory.
        bytes_per_cycle = 16 if weights_bytes * blocking.feature_jobs * params.groups < 32 * device.cache_bytes else 6
        streaming = weights_bytes / bytes_per_cycle * (weights_bytes + resident > device.cache_bytes)
        spills = 1 + 0.5 * (resident > device.cache_bytes)

        axes = sum(axis.taps > 1 for axis in blocking.transforms)
        per_vector = points * (0.5 + 0.15 * sum(axis.points for axis in blocking.transforms if axis.taps > 1))
        transforming = (
            tiles * per_vector * (ks.ceil_div(channels, tile.width) * 1.3 + features / tile.width * 0.7) * spills
        )
        strip = min(blocking.strip_tiles, ks.ceil_div(blocking.tiles[3], params.dilation[-1]))
        staged = (strip - 1) * x.outputs + x.points
        staging = (
            z.points
            * y.points
            * (moving_cycles(params.input, tile.width, channels, staged, params.dilation[-1]) + 4 * staged)
        )
        writing = (
            z.outputs
            * y.outputs
            * moving_cycles(params.output, tile.width, features, strip * x.outputs, params.dilation[-1])
        )
        moving = tiles / strip * (staging + writing + points * (10 + 3 * axes) + 200)
        cycles = max(multiplying, streaming) + 0.2 * min(multiplying, streaming) + transforming + moving
        return worker_seconds(device, blocking.jobs, cycles, params.nbytes / 2)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        blocking = _Blocking(params, device, variant)
        tile, real = blocking.tile, params.real_type.c_name
        z, y, x = blocking.transforms
        patch_row = ((blocking.strip_tiles - 1) * x.outputs + x.points) * blocking.pixel_pitch
        patch_pitches = (y.points * patch_row, patch_row, blocking.pixel_pitch)
        block_features = blocking.block_panels * tile.panel_width
        results_row = blocking.strip_tiles * x.outputs * block_features
        offsets = np.dot(list(np.ndindex(z.taps, y.taps, x.taps)), patch_pitches)
        taps = np.stack([offsets, np.arange(params.taps)], axis=1).astype(np.int32)
        constants = (
            params.constants(tile.width) | tile.constants | transform_constants(blocking.transforms, params.real_type)
        )
        constants |= {"OPERAND": real, "DILATED_X": params.dilation[-1] > 1}
        arguments = (
            params.arguments()
            | _packed_arguments(blocking)
            | {
                "tiles": (blocking.tiles[0], 1, *blocking.tiles[1:]),
                "tile_jobs": blocking.tile_jobs,
                "feature_jobs": blocking.feature_jobs,
                "job_panels": blocking.job_panels,
                "strip_tiles": blocking.strip_tiles,
                "chunk": blocking.chunk,
                "patch_pitch": patch_pitches,
                "point_pitch": blocking.point_pitch,
                "results_pitch": (y.outputs * results_row, results_row, block_features),
                "taps": ks.Pointer("taps", "int"),
                "panels": PANELS,
            }
        )
        scratch = {
            "patch": (real, z.points * patch_pitches[0]),
            "spectra": (real, blocking.points * blocking.point_pitch),
            "products": (real, blocking.products_length),
            "results": (real, z.outputs * y.outputs * results_row + tile.width * block_features),
            "verdicts": ("ulong", 2 * blocking.job_tiles),
        }
        launch = worker_plan(built_in_source("winograd.cl"), device, blocking.jobs, constants, arguments, scratch)
        return (
            tile.packing(params, device)
            + _packing(params, device, blocking)
            + ks.Plan([], tables={"taps": taps})
            + launch
        )


class _Blocking:
    """How a variant divides a problem into jobs."""

    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self.tile = tile = RegisterTile.of(params, device, variant["tile_vectors"])
        outputs = [variant[f"outputs_{letter}"] for letter in "zyx"]
        self.transforms = tuple(map(Transform, outputs, in_3d(params.kernel_size)))
        self.points = math.prod(axis.points for axis in self.transforms)
        self.chunk = _chunk(params, self.transforms)
        self.tiles = _tile_counts(params, self.transforms)
        panels, tiles = tile.panels(params), math.prod(self.tiles)

        share = ks.ceil_div(panels, variant["feature_jobs"])
        self.block_panels = even_part(share, variant.get("block", _BLOCK_FEATURES) // tile.panel_width)
        self.job_panels = ks.round_up(share, self.block_panels)
        self.feature_jobs = ks.ceil_div(panels, self.job_panels)
        self.tile_jobs = ks.ceil_div(tiles, variant["job_tiles"])
        if self.tile_jobs > 1:  # so that no core waits for the last round
            round_of = device.compute_units // math.gcd(device.compute_units, self.feature_jobs * params.groups)
            self.tile_jobs = min(ks.round_up(self.tile_jobs, round_of), tiles)
        self.jobs = params.groups * self.tile_jobs * self.feature_jobs
        self.job_tiles = ks.ceil_div(tiles, self.tile_jobs)

        self.strip_tiles = min(variant.get("strip", tile.width), self.tiles[3])
        self.pixel_pitch = pixel_pitch(params.group_inputs, tile.width)
        self.point_pitch = (ks.ceil_div(self.job_tiles * self.pixel_pitch, 16) | 1) * 16  # an odd number of cache lines
        self.spectra_bytes = self.points * self.point_pitch * params.real_type.size
        self.products_length = (self.job_tiles + tile.rows) * self.block_panels * self.points * tile.panel_width


def _tile_counts(params: ks.ConvParams, transforms: tuple[Transform, ...]) -> tuple[int, ...]:
    """Along (b, z, y, x). Each phase of the dilation is tiled by itself."""
    counts = [params.output.batch]
    for size, dilation, axis in zip(in_3d(params.output.space), in_3d(params.dilation), transforms, strict=True):
        short, long_phases = divmod(size, dilation)
        tiles_of_long, tiles_of_short = ks.ceil_div(short + 1, axis.outputs), ks.ceil_div(short, axis.outputs)
        counts.append(long_phases * tiles_of_long + (dilation - long_phases) * tiles_of_short)
    return tuple(counts)


def _transform_choices(params: ks.ConvParams) -> Iterator[tuple[Transform, ...]]:
    for transforms in itertools.product(*map(Transform.choices, in_3d(params.kernel_size))):
        if (
            math.prod(axis.points for axis in transforms) <= _MOST_POINTS
            and math.prod(axis.outputs for axis in transforms) <= _MOST_OUTPUTS
            and math.prod(axis.error_gains[0] for axis in transforms) <= _LARGEST_TYPICAL_GAIN
            and _chunk(params, transforms)
        ):
            yield transforms


def _rounding_shares(params: ks.ConvParams, chunk: int) -> tuple[float, float]:
    """The rounding of the sum over channels, and of a transform, as shares of what the contract allows.

    At worst every addition rounds the same way, as when all channels are equal.
    """
    additions = chunk + ks.ceil_div(params.group_inputs, chunk)
    allowed = max(_ALLOWED_ERROR, params.group_inputs * params.taps)
    return (_TRANSFORM_ROUNDING + 0.5 * additions) / allowed, _TRANSFORM_ROUNDING / 2 / allowed


def _chunk(params: ks.ConvParams, transforms: tuple[Transform, ...]) -> int:
    """The most channels to sum in one go that leave the guard room for uneven data; 0 if none do."""
    gain = math.prod(axis.error_gains[1] for axis in transforms)
    for most, room in (256, 6.0), (128, 6.0), (64, 4.0), (32, 1.0):
        chunk = even_part(params.group_inputs, most)
        if gain * _rounding_shares(params, chunk)[0] * room <= 1:
            return chunk
    return 0


def _packed_arguments(blocking: _Blocking) -> dict[str, ks.Argument]:
    return {
        "transformed": ks.Pointer("transformed", "VECTOR(REAL)"),
        "gains": ks.Pointer("gains", "REAL"),
        "block_panels": blocking.block_panels,
    }


def _packing(params: ks.ConvParams, device: ks.DeviceInfo, blocking: _Blocking) -> ks.Plan:
    tile, real = blocking.tile, params.real_type
    panels = params.groups * tile.panels(params)
    constants = params.weights_constants(tile.width) | tile.constants | transform_constants(blocking.transforms, real)
    sum_rounding, transform_rounding = _rounding_shares(params, blocking.chunk)
    arguments = params.weights_arguments() | _packed_arguments(blocking)
    arguments |= {"sum_rounding": sum_rounding, "transform_rounding": transform_rounding}
    return packing_plan(
        worker_plan(built_in_source("winograd_weights.cl"), device, panels, constants, arguments),
        transformed=panels * blocking.points * params.group_inputs * tile.panel_width * real.size,
        gains=panels * (blocking.points + 1) * real.size,
    )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Winograd()]
