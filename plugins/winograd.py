"""Winograd convolution: fewer multiplications for most filters. Guarded for floats, and exact for integers."""

import functools
import itertools
from collections.abc import Iterator

import selector_core as ks

from .support import built_in_source, conv_key
from .support.jobs import LARGEST_SCRATCH_BYTES, packing_plan, worker_plan, worker_seconds
from .support.rows import group_constants
from .support.switches import switched_epilogue
from .support.tile import RegisterTile
from .support.tile_jobs import NOTHING, POINTS, POINTS_SETTINGS, TAPS, TileJobs
from .support.tiling import Tiling

_TILINGS_OFFERED = 6
_STRIP_LONGS, _VERDICT_LONGS = 6, 2  # the sizes of strips.h's `Strip` and guard.h's `Verdict`
_LEAST_GAIN_SECONDS = 20e-6  # to be worth its longer compile, and its rounding where a direct sum would be exact
# In operations. A network has one strided layer of each size, whose programs take a second to compile for it alone.
_LEAST_UNSHARED_GAIN = 50e6


class Winograd(ks.Kernel):
    name = "winograd"
    key = conv_key(ks.Feature.QUANTIZED | ks.Feature.TRANSPOSED)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if not Tiling.accurate_ones(params, device.vector_width(params.real_type)):
            geometry = f"a filter of {params.kernel_size} with stride {params.stride} and dilation {params.dilation}"
            sums = f" that keeps a sum of {params.group_inputs * params.taps} integers exact" * params.is_integer
            return f"has no transform for {geometry}{sums}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        tiles = [RegisterTile.of(params, device, count) for count in RegisterTile.vector_counts(params, device)]
        for tiling, tile in itertools.product(_promising_tilings(params, device), tiles):
            form = dict(zip(POINTS_SETTINGS, tiling.shape, strict=True)) | {"tile_vectors": tile.vectors}
            yield from (form | division for division in _divisions(params, device, tiling, tile))

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        jobs = TileJobs(params, device, variant)
        # Each tiling is a program to compile, so a new image size keeps to the usual one unless that costs speed.
        reluctance = 1 if jobs.tiling.shape == _usual_shape(params, jobs.tile.width) else 1.06
        cycles = jobs.cycles() * reluctance
        is_unshared = device.has_cold_weights and max(params.stride) > 1
        least_gain = _LEAST_GAIN_SECONDS + is_unshared * _LEAST_UNSHARED_GAIN / device.operations_per_second
        return worker_seconds(device, params, jobs.count, cycles) + least_gain

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        jobs = TileJobs(params, device, variant)
        tile, tiling, word = jobs.tile, jobs.tiling, params.sum_type.c_name
        z, y, x = (axis.transform for axis in tiling.axes)
        # Staging a piece may write up to a whole vector, which must not reach the next pixel's first piece.
        words = ks.round_up(tiling.depth - tiling.words + ks.round_up(tiling.words, tile.width), tile.width)
        operand, channels_per_word = tile.word
        pixel_pitch = words * channels_per_word
        patch_row = ((jobs.strip_tiles - 1) * x.outputs + x.pixels) * pixel_pitch
        patch_pitches = (y.pixels * patch_row, patch_row, pixel_pitch)
        point_pitch = (ks.ceil_div(jobs.job_tiles * tiling.chunk, 16) | 1) * 16  # an odd number of cache lines

        constants, arguments, plan = switched_epilogue(params, tile.width)
        constants |= tile.constants | tiling.constants(params)
        constants |= group_constants(params, tile.width) | {
            "OPERAND": operand,
            "KEPT": jobs.kept,
            "INPUT_IS_SPACED": tiling.axes[2].gap * tiling.axes[2].input_scale > 1,
            "OUTPUT_IS_SPACED": tiling.axes[2].gap * tiling.axes[2].spread > 1,
        }
        arguments |= tiling.arguments()
        arguments |= {
            name: tuple(getattr(axis, name) for axis in tiling.axes) for name in ("gap", "input_scale", "spread")
        }
        arguments |= {
            "grid": tuple(axis.size for axis in tiling.axes),
            "tiles": (params.output.batch, 1, *(axis.tiles for axis in tiling.axes)),
            "tile_jobs": jobs.tile_jobs,
            "feature_jobs": jobs.feature_jobs,
            "strip_tiles": jobs.strip_tiles,
            "patch_pitch": patch_pitches,
            "point_pitch": point_pitch,
            **{name: ks.Pointer(name, "int") for name in ("phases", "stretches", "spans")},
        }
        guarded_tiles = ks.round_up(jobs.job_tiles, tile.width)
        scratch = {
            "strips": ("long", _STRIP_LONGS * jobs.job_tiles),
            "patch": (operand, z.pixels * patch_pitches[0] + tile.width * pixel_pitch),
            "magnitudes": (word, guarded_tiles * (tiling.pixels + tiling.points + 1)),
            "verdicts": ("long", _VERDICT_LONGS * guarded_tiles),
            "spectra": (word, tiling.chunks * tiling.points * point_pitch + max(tile.rows, tile.width) * tiling.chunk),
            "products": (word, (jobs.job_tiles + tile.rows) * tiling.points * tile.panel_width),
            "results": (word, (tiling.outputs + 1) * tile.width * tile.panel_width),
            "plain_panel": (word, params.taps * tiling.words * tile.panel_width),
        }
        plan += ks.Plan([], tables=tiling.tables(params, patch_pitches))
        if jobs.kept != NOTHING:
            plan += _packing(params, device, jobs)
            arguments |= _PACKED
        if jobs.kept != POINTS:
            scratch["transformed"] = (word, tiling.points * (tiling.chunk + 1) * tile.panel_width)
        return plan + worker_plan(
            built_in_source("winograd.cl"), device, params, jobs.count, constants, arguments, scratch
        )


def _divisions(
    params: ks.ConvParams, device: ks.DeviceInfo, tiling: Tiling, tile: RegisterTile
) -> Iterator[dict[str, int]]:
    tiles = params.output.batch * tiling.tiles
    for job_tiles in sorted({min(tile.rows * passes, tiles) for passes in (2, 3, 4, 6, 9)}):
        if job_tiles * tiling.points * tiling.depth * params.sum_type.size > LARGEST_SCRATCH_BYTES:
            return
        has_few_jobs = tiles * params.groups * tiling.phases < 4 * job_tiles * device.compute_units
        # The last panel may overlap the one before. In the same job, it gets the same verdicts from the guard.
        whole_panels = max(params.group_outputs // tile.panel_width, 1)
        splits = sorted({1, min(whole_panels, device.compute_units) if has_few_jobs else 1})
        keeping = [POINTS, TAPS, *[NOTHING] * (tiling.pieces == 1)] if tiles <= 8 * job_tiles else [POINTS]
        for feature_jobs, keeps_weights in itertools.product(splits, keeping):
            yield {"job_tiles": job_tiles, "feature_jobs": feature_jobs, "keeps_weights": keeps_weights}


def _tile_work(params: ks.ConvParams, tiling: Tiling) -> int:
    """A rough count of a tile's products and transforms."""
    products = tiling.depth * tiling.needed_share * params.group_outputs
    return round(tiling.points * (products + 40 * (tiling.depth + params.group_outputs)))


@functools.lru_cache(maxsize=16)
def _usual_shape(params: ks.ConvParams, width: int) -> tuple[int, ...]:
    """Of the best tiling for a large image."""
    return min(Tiling.accurate_ones(params, width), key=lambda each: _tile_work(params, each) / each.outputs).shape


def _promising_tilings(params: ks.ConvParams, device: ks.DeviceInfo) -> list[Tiling]:
    """Those with the least work, counting the streaming of the weights as a few tiles; and the usual one."""
    width = device.vector_width(params.real_type)
    ranked = sorted(
        Tiling.accurate_ones(params, width),
        key=lambda each: (params.output.batch * each.tiles + 4) * _tile_work(params, each),
    )
    return [
        each for rank, each in enumerate(ranked) if rank < _TILINGS_OFFERED or each.shape == _usual_shape(params, width)
    ]


_PACKED = {"kept": ks.Pointer("kept", "VECTOR(SUM)"), "gains": ks.Pointer("gains", "REAL")}


def _packing(params: ks.ConvParams, device: ks.DeviceInfo, jobs: TileJobs) -> ks.Plan:
    tile, tiling = jobs.tile, jobs.tiling
    words = tiling.taps * tiling.depth if jobs.kept == TAPS else tiling.points * (tiling.depth + tiling.chunks)
    panels, size = params.groups * tiling.phases * tile.panels(params), params.sum_type.size
    constants = params.weights_constants(tile.width) | tile.panel_constants | tiling.constants(params)
    constants["KEPT"] = jobs.kept
    arguments = params.weights_arguments() | tiling.arguments() | _PACKED
    return packing_plan(
        worker_plan(built_in_source("winograd_weights.cl"), device, params.weights, panels, constants, arguments),
        kept=panels * words * tile.panel_width * size,
        gains=panels * (2 * tiling.points + 1) * size,
    )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Winograd()]
