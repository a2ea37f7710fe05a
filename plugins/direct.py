"""Direct convolution in register tiles: any geometry, type and layout, at close to the multiply-add peak."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import selector_core as ks

from .support import built_in_source, conv_key, even_part, in_3d, phase_refusal, quiet_bytes, skipped_zeros
from .support.jobs import LARGEST_SCRATCH_BYTES, bytes_of, cold_cycles, moving_cycles, worker_plan, worker_seconds
from .support.patch import Patch, box_space, can_be_patch
from .support.rows import group_constants
from .support.switches import switched_epilogue
from .support.tile import BYTES, PANELS, RegisterTile

_BLOCK_BYTES = 16 << 10  # of the weights that all of a box's tiles meet before the next ones: half a first-level cache
_MOST_PHASES = 4096
_MOST_PIXELS_IN_PLACE = 384  # of a box. A larger one gains only by staging longer rows.
_PIXEL_LONGS = 4  # the size of pixels.h's `Pixel`


class Direct(ks.Kernel):
    name = "direct"
    key = conv_key(ks.Feature.QUANTIZED | ks.Feature.TRANSPOSED | ks.Feature.PROLOGUE)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if reason := phase_refusal(params, _MOST_PHASES):
            return reason
        smallest = dict.fromkeys(("tile_rows", "tile_vectors", "box_pixels", "feature_jobs"), 1)
        nbytes = _Blocking(params, device, smallest).scratch_bytes
        if nbytes > LARGEST_SCRATCH_BYTES:
            return f"one window takes {nbytes} bytes, above the limit of {LARGEST_SCRATCH_BYTES}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        pixels = math.prod(box_space(params))
        counts = RegisterTile.vector_counts(params, device, narrows_last=True)
        # Also the widest tile that holds all the pixels, and so reads each weight once.
        holding = [n for n in range(1, counts[0] + 1) if RegisterTile.of(params, device, n).rows >= pixels]
        for vectors in dict.fromkeys(counts + holding[-1:]):
            tile = RegisterTile.of(params, device, vectors)
            panels, sizes = tile.panels(params), {min(size, pixels) for size in (1, 8, 24, 48, 96, 192, 384, 768)}
            for rows, box_pixels in itertools.product(_row_counts(device, tile.rows, pixels), sorted(sizes)):
                splits = (
                    {1, min(panels, device.compute_units)} if pixels < 8 * box_pixels * device.compute_units else {1}
                )
                for feature_jobs in sorted(splits):
                    variant = {
                        "tile_rows": rows,
                        "tile_vectors": vectors,
                        "box_pixels": box_pixels,
                        "feature_jobs": feature_jobs,
                    }
                    if box_pixels == 1 or _Blocking(params, device, variant).is_worth_trying:
                        yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        blocking = _Blocking(params, device, variant)
        return worker_seconds(device, params, blocking.jobs, blocking.job_cycles(params, device))

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        blocking = _Blocking(params, device, variant)
        patch, tile, pitches = blocking.patch, blocking.tile, blocking.results_pitches
        operand, channels_per_word = tile.word
        phases, stretches = [], list[tuple[int, int]]()
        for phase, taps in patch.phases():
            firsts = taps[:: blocking.stretch_taps]
            phases.append((*phase, len(stretches), len(firsts)))
            stretches += [(offset // channels_per_word, rank * blocking.depth) for offset, rank in firsts]
        constants, arguments, buffers = switched_epilogue(params, tile.width)
        arguments |= patch.arguments(params.groups * blocking.jobs_per_group)
        arguments |= {
            "spread": blocking.spread,
            "results_pitch": (pitches[0], 1, *pitches[1:]),
            "jobs_per_group": blocking.jobs_per_group,
            "job_features": blocking.job_features,
            "block_features": blocking.block_features,
            "phase_count": len(phases),
            "phases": ks.Pointer("phases", "int"),
            "stretches": ks.Pointer("stretches", "int"),
            "stretch_depth": blocking.stretch_taps * blocking.depth,
            "panels": PANELS,
            "panel_vectors": tile.panel_vectors(params),
            "panels_ahead": blocking.fetches_ahead * blocking.block_features // tile.panel_width,
        }
        scratch = {
            "patch": (operand, 0 if blocking.is_in_place else patch.length + tile.width),
            "results": (params.sum_type.c_name, blocking.results_length),
            "pixels": ("long", _PIXEL_LONGS * (math.prod(patch.box) + tile.rows)),
        }
        scratch |= blocking.short_cut_scratch
        constants |= tile.constants | group_constants(params, tile.width)
        constants |= {
            "OPERAND": operand,
            "LAST_VECTORS": blocking.last_vectors,
            "IN_PLACE": blocking.is_in_place,
            "FETCHES_AHEAD": blocking.may_fetch,
            "QUIET_BYTES": blocking.is_quiet,
            "RESIDUAL_IS_ALIKE": (params.epilogue.residual or params.output).pitches == params.output.pitches,
            "SPARSE_FEATURES": skipped_zeros.FEATURES * blocking.skips_zeros,
            "SKIPS_PADDING": blocking.needed_share < 1,
        }
        tables = ks.Plan([], tables={"phases": np.array(phases, np.int32), "stretches": np.array(stretches, np.int32)})
        launch = worker_plan(built_in_source("direct.cl"), device, params, blocking.jobs, constants, arguments, scratch)
        return tile.packing(params, device) + buffers + tables + launch


def _row_counts(device: ks.DeviceInfo, most: int, pixels: int) -> list[int]:
    """A lower tile too, if so many of the usual one's rows would be empty that it is worth another program."""
    lower = min(range(most, min(most // 2, pixels - 1), -1), key=lambda rows: ks.round_up(pixels, rows))
    share = 0.9 if device.has_cold_weights else 0.93  # waiting for the weights hides some of the empty rows
    return [most, lower] if ks.round_up(pixels, lower) < share * ks.round_up(pixels, most) else [most]


def _last_panel(params: ks.ConvParams, tile: RegisterTile) -> tuple[int, float]:
    """The vectors to multiply in a group's last panel, and the share of the time that is then left.

    They are all of the tile's, unless the saving is worth another program.
    """
    narrow = replace(tile, vectors=(ks.ceil_div(params.group_outputs, tile.width) - 1) % tile.vectors + 1)
    saving = (1 - narrow.step_cycles(tile.rows) / tile.step_cycles(tile.rows)) / tile.panels(params)
    return (narrow.vectors, 1 - saving) if saving > 0.05 else (tile.vectors, 1)


def _needed_share(params: ks.ConvParams, tile: RegisterTile) -> float:
    """Of the products, without the taps that meet only padding; or 1 unless it pays to skip those."""
    can_skip = params.padding_mode == "zeros" and not params.transposed and tile.word != BYTES and params.taps <= 32
    if not can_skip or max(params.dilation) == 1:
        return 1
    share, sizes = 1.0, (params.input.space, params.output.space, params.kernel_size, params.stride, params.dilation)
    for size, outputs, taps, stride, gap, (before, _) in zip(*sizes, params.padding, strict=True):
        starts = (tap * gap - before for tap in range(taps))
        inside = (min(ks.ceil_div(size - at, stride), outputs) - max(ks.ceil_div(-at, stride), 0) for at in starts)
        share *= sum(max(count, 0) for count in inside) / (taps * outputs)
    share += (1 - share) * min(tile.rows / params.output.space[-1], 1)  # a tile needs what any of its pixels does
    return share if share < 0.8 else 1


class _Blocking:
    """How a variant divides a problem into jobs."""

    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        tile = replace(RegisterTile.of(params, device, variant["tile_vectors"]), rows=variant["tile_rows"])
        # A transposed filter would need a sum of its weights for each phase.
        can_take_bytes, self.is_quiet = params.is_integer and not params.transposed, False
        if can_take_bytes and ks.DeviceFeature.BYTE_PRODUCTS in device.features:
            tile = replace(tile, word=BYTES)
        elif can_take_bytes and quiet_bytes.suits(params, device):
            tile, self.is_quiet = quiet_bytes.on_bytes(tile), True
        self.tile = tile
        self.depth = tile.word.depth(params)
        x, channels = params.input, self.depth * tile.word.channels
        self.patch = Patch.holding(params, variant["box_pixels"], channels)
        self.is_in_place = (
            can_be_patch(x)
            and x.dtype.c_name == tile.word.operand
            and not any(n % tile.word.channels for n in (params.group_inputs, x.pitches[0], *x.pitches[2:]))
            and not (params.prologue or any(map(any, params.padding)))
            and (not params.transposed or (params.window, max(params.output_padding)) == (params.stride, 0))
        )
        if self.is_in_place:
            self.patch.use_in_place(params)
        # Where a row of the filter meets consecutive words of the patch, it is multiplied in one go.
        is_joined = not params.transposed and params.dilation[-1] == 1 == self.patch.axes[2].copies
        self.stretch_taps = params.kernel_size[-1] if is_joined and self.patch.pitches[-1] == channels else 1
        self.needed_share = _needed_share(params, tile) if self.stretch_taps == 1 else 1
        narrowed = _last_panel(params, tile) if self.needed_share == 1 else (tile.vectors, 1.0)
        self.last_vectors, self.narrowed_share = narrowed

        self.spread = in_3d(params.stride if params.transposed else ())
        self.job_features = ks.ceil_div(tile.panels(params), variant["feature_jobs"]) * tile.panel_width
        self.jobs_per_group = ks.ceil_div(params.group_outputs, self.job_features)
        self.jobs = math.prod(self.patch.boxes) * params.groups * self.jobs_per_group
        self.feature_bytes = params.taps * self.depth * params.sum_type.size * (1 + self.is_quiet)  # if widened
        self.block_features = even_part(self.job_features, _BLOCK_BYTES // self.feature_bytes, tile.panel_width)

        self.passes = ks.ceil_div(math.prod(self.patch.box), tile.rows)
        # The next block must fit beside this one. A single pass is a stream, which the hardware fetches better.
        has_room = self.block_features * self.feature_bytes <= device.cache_bytes / 2
        self.may_fetch = device.has_cold_weights and math.prod(box_space(params)) > tile.rows
        self.fetches_ahead = self.may_fetch and has_room

        batch, *box = self.patch.box
        z, y, width = (size * spread for size, spread in zip(box, self.spread, strict=True))
        self.is_transposing = params.output.unit_axis == params.output.rank - 1
        self.skips_zeros = skipped_zeros.suits(params, tile, math.prod(self.patch.box), self.job_features)
        held = max(self.block_features, skipped_zeros.FEATURES * self.skips_zeros)
        self.results_pitches = [held * pixels for pixels in (z * y * width, y * width, width, 1)]
        self.results_length = self.is_transposing * (batch * self.results_pitches[0] + tile.width * held)
        self.short_cut_scratch: dict[str, tuple[str, int]] = {}
        if self.is_quiet:
            tiled_pixels = self.passes * tile.rows
            self.short_cut_scratch = quiet_bytes.scratch(params.taps * self.depth, tiled_pixels, self.block_features)
        elif self.skips_zeros:
            self.short_cut_scratch = skipped_zeros.scratch(params.group_inputs, math.prod(self.patch.box))
        self.usual_bytes = (self.patch.length // tile.word.channels + self.results_length) * params.sum_type.size
        self.scratch_bytes = self.usual_bytes + bytes_of(self.short_cut_scratch)

    @property
    def is_worth_trying(self) -> bool:
        is_too_large = self.is_in_place and math.prod(self.patch.box) > _MOST_PIXELS_IN_PLACE
        return not is_too_large and self.scratch_bytes <= LARGEST_SCRATCH_BYTES

    def job_cycles(self, params: ks.ConvParams, device: ks.DeviceInfo) -> float:
        patch, tile, features = self.patch, self.tile, min(self.job_features, params.group_outputs)
        panels, pixels, phases = self.job_features // tile.panel_width, math.prod(patch.box), math.prod(self.spread)
        tile_cycles = (
            0.92 * params.taps * self.depth * tile.step_cycles(tile.rows) + 12 * params.taps / self.stretch_taps
        )
        tile_cycles *= self.needed_share * self.narrowed_share
        tile_cycles += phases * (15 + 31 * params.is_integer)
        multiplying = self.passes * panels * tile_cycles
        # The weights come in again for each job, and a patch that does not stay in the cache for each block.
        weights_bytes, blocks = self.feature_bytes * self.job_features, self.job_features / self.block_features
        refetched = weights_bytes * 0.016
        refetched += max(self.usual_bytes - device.cache_bytes / 2, 0) * blocks * 0.018
        overlapping = multiplying if self.fetches_ahead else multiplying / self.passes
        refetched += cold_cycles(device, overlapping, weights_bytes, self.jobs, params.groups * self.jobs_per_group)
        x = patch.axes[2]
        staging = patch.rows * moving_cycles(params.input, tile.width, params.group_inputs, x.stretch, x.source_step)
        row = x.box * self.spread[2]
        writing = pixels * phases / row * moving_cycles(params.output, tile.width, features, row)
        if params.output.unit_axis == 1:
            writing = pixels * phases * 8 * (features < tile.width)
        return multiplying + refetched + staging + writing + 1.2 * pixels + 90


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Direct()]
