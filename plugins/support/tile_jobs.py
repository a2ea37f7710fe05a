"""Dividing a Winograd tiling into jobs, and the cycles that one takes. See strips.h."""

import math
from dataclasses import replace

import selector_core as ks

from .jobs import cold_cycles, moving_cycles
from .tile import RegisterTile
from .tiling import Tiling, axis_choices

POINTS_SETTINGS = ("points_z", "points_y", "points_x")
NOTHING, POINTS, TAPS = range(3)  # what is kept of the weights


class TileJobs:
    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self._params, self._device = params, device
        self.tile = RegisterTile.of(params, device, variant["tile_vectors"])
        axes = tuple(along[variant[name]] for name, along in zip(POINTS_SETTINGS, axis_choices(params), strict=True))
        self.kept, self.feature_jobs = variant["keeps_weights"], variant["feature_jobs"]
        self.tiling = Tiling.of(params, axes, self.tile.width)
        if self.kept != POINTS:  # then a transformed chunk must stay in the cache
            word_bytes = self.tiling.points * self.tile.panel_width * params.sum_type.size
            self.tiling = replace(self.tiling, longest_chunk=device.cache_bytes // 3 // word_bytes)

        tiles = params.output.batch * self.tiling.tiles
        other_jobs = params.groups * self.tiling.phases * self.feature_jobs
        self.tile_jobs = ks.ceil_div(tiles, variant["job_tiles"])
        if self.tile_jobs > 1:  # so that no core waits for the last round
            whole_rounds = device.compute_units // math.gcd(device.compute_units, other_jobs)
            self.tile_jobs = min(ks.round_up(self.tile_jobs, whole_rounds), tiles)
        self.count = other_jobs * self.tile_jobs
        self.job_tiles = ks.ceil_div(tiles, self.tile_jobs)
        self.strip_tiles = min(self.tile.width, ks.ceil_div(axes[2].tiles, min(axes[2].gap, axes[2].size)))

        # For the estimates: an average job, and the share of its spectra and products that the cache cannot hold.
        self._tiles = tiles / self.tile_jobs
        self._panels = ks.ceil_div(self.tile.panels(params), self.feature_jobs)
        tile_bytes = self.tiling.points * (self.tiling.depth + self.tile.panel_width) * params.sum_type.size
        self._resident_bytes = self._tiles * tile_bytes
        self._spilled = max(1 - 0.39 * device.cache_bytes / self._resident_bytes, 0)

    def cycles(self) -> float:
        # Each panel goes through all of the job's outputs, which is slower the more cache they take.
        output_bytes = self._tiles * self.tiling.outputs * self._params.group_outputs * self._params.output.dtype.size
        crowding = 0.88 + 0.06 * min((output_bytes + self._resident_bytes) / self._device.cache_bytes, 1)
        return (self._multiplying() + self._transforming() + self._moving()) * crowding + 1200

    def _one_transform(self) -> float:
        return self.tiling.points * (0.47 + sum(axis.transform.cycles_per_point for axis in self.tiling.axes))

    def _multiplying(self) -> float:
        params, tile, tiling = self._params, self.tile, self.tiling
        passes = ks.ceil_div(self.job_tiles, tile.rows)
        one_pass = tiling.depth * tiling.needed_share * tile.step_cycles(max(self._tiles / passes, tile.rows - 2))
        one_pass += tiling.chunks * (11 + 36 * self._spilled)
        one_pass *= 1 + 0.024 * self._spilled + 0.1 * (tile.vectors > 4)  # so wide a tile measures slower
        cycles = tiling.points * self._panels * passes * one_pass
        if self.kept != POINTS:
            filters = self._panels * tile.vectors * tiling.depth
            taps_bytes = filters * tiling.taps * tile.width * params.sum_type.size
            if self.kept == NOTHING:
                cycles += filters * tile.word.channels * (1.1 * self._one_transform() + 6 * params.taps)
                return cycles + self._waiting(0, taps_bytes)
            return cycles + filters * 1.7 * tiling.points + self._waiting(cycles, taps_bytes)

        words = tiling.points * tiling.depth * tiling.needed_share
        weights_bytes = words * self._panels * tile.panel_width * params.sum_type.size
        waiting = self._waiting(cycles, weights_bytes)
        if weights_bytes + self._resident_bytes <= self._device.cache_bytes:
            return cycles + waiting
        # They stream in while the tiles multiply: from the last cache or, up to three times as slowly, from memory.
        all_bytes = weights_bytes * self.count / self.tile_jobs
        slowness = min(max(all_bytes / (16 * self._device.cache_bytes), 1), 3)
        return max(math.hypot(cycles, weights_bytes * slowness / 30), cycles + waiting)

    def _waiting(self, multiplying: float, weights_bytes: float) -> float:
        return cold_cycles(self._device, multiplying, weights_bytes, self.count, self.count // self.tile_jobs)

    def _transforming(self) -> float:
        inputs = ks.ceil_div(self.tiling.depth, self.tile.width) * (2.5 + 0.2 * self._spilled)
        outputs = 1.1 * self._panels * self.tile.vectors
        guarding = 0 if self._params.is_integer else 7.7 * self.tiling.points
        return self._tiles * (self._one_transform() * (inputs + outputs) + guarding)

    def _moving(self) -> float:
        params, tile, tiling, x = self._params, self.tile, self.tiling, self.tiling.axes[2]
        strip = min(self.strip_tiles, self._tiles)
        staged, written = int((strip - 1) * x.transform.outputs) + x.transform.pixels, int(strip * x.transform.outputs)
        staging = moving_cycles(params.input, tile.width, params.group_inputs, staged, x.gap * x.input_scale)
        writing = moving_cycles(params.output, tile.width, tile.panel_width, written, x.gap * x.spread)
        staged_rows = tiling.pieces * tiling.pixels // x.transform.pixels
        written_rows = self._panels * tiling.outputs // x.transform.outputs
        return (self._tiles / strip + 0.5) * (staged_rows * staging + written_rows * writing)
