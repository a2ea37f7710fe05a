"""How tensor_core.cl divides a product among warps and into batches, and how long that takes."""

import math

import selector_core as ks

from .bundles import Product, phase_taps, places_bytes

_CYCLES_PER_SECOND = 1.7e9
_REGISTERS, _MOST_REGISTERS = 65536, 255  # of a multiprocessor, and of a work-item
# Tensor cores round towards zero. In this many steps of float32, that adds less error than the split does.
_RUN_STEPS = 40


def parts(params: ks.ConvParams) -> int:
    return 2 if params.input.dtype is ks.DType.F32 else 1


def most_passes(params: ks.ConvParams) -> int:
    """A weight less its zero point may be 255, which takes three int8 terms."""
    return 3 if "weight_zero_points" in params.parameters else 1


def chunk_channels(params: ks.ConvParams) -> int:
    return 16 if params.is_integer else 8


class WarpTiling:
    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self._params, self._device, self._variant = params, device, variant
        x, slab_chunks, in_groups = params.input, variant["slab_chunks"], variant["warp_groups"]
        row_tiles, column_tiles = variant["row_tiles"], variant["column_tiles"]
        rows, block_features = 16 * row_tiles * variant["warp_rows"], 8 * column_tiles * variant["warp_columns"]
        self.threads = 32 * variant["warp_rows"] * variant["warp_columns"]
        self.width = min(2 * column_tiles, 4 if params.output.dtype.size == 4 else 8)
        self._inputs = variant["bundle_groups"] * params.group_inputs
        self._copies_pieces = x.unit_axis == 1 and x.alignment == 16 and self._inputs * x.dtype.size % 16 == 0

        slabs = ks.ceil_div(self._inputs, slab_chunks * chunk_channels(params))
        steps = ks.ceil_div(phase_taps(params) * slab_chunks, 2)
        step_bytes = 32 * block_features * parts(params)
        lengths = [n for n in (6, 5, 4, 3, 2) if n == 2 or (n * step_bytes <= 16 << 10 and n * row_tiles * parts(params) <= 12)]
        self._batch_steps = min(min(lengths, key=lambda n: ks.ceil_div(steps, n) * (n + 0.3)), steps)
        slab_batches = ks.ceil_div(steps, self._batch_steps)
        self._batches = slabs * slab_batches
        self._ahead = min(variant["ahead"], self._batches)
        # Products that run while the warps go on keep a batch of weights for longer.
        self._weight_slots = min(self._ahead + 1 + in_groups, self._batches * most_passes(params))
        self._patch_slots = min(ks.ceil_div(self._ahead, slab_batches) + 1, slabs * most_passes(params))
        is_long = parts(params) > 1 and slabs * steps > _RUN_STEPS
        self._run_batches = _RUN_STEPS // self._batch_steps * is_long

        operands = 4 * parts(params) * row_tiles * (self._batch_steps if in_groups else 2) + 8 * (not in_groups)
        self._registers = ks.round_up(4 * row_tiles * column_tiles * (1 + is_long) + operands + 30, 8)
        pixel_bytes = 16 * (slab_chunks * parts(params) | 1)  # an odd pitch spreads neighbouring pixels over the banks
        self._pixel_room = self._patch_slots * pixel_bytes + 4
        self._fixed_bytes = self._weight_slots * self._batch_steps * step_bytes
        self._fixed_bytes += places_bytes(params, rows, 2 * slab_batches * self._batch_steps)
        self.product = Product(
            params,
            rows=rows,
            block_features=block_features,
            bundle_groups=variant["bundle_groups"],
            chunk_channels=chunk_channels(params),
            slab_chunks=slab_chunks,
            pixel_units=pixel_bytes,
            chunk_units=16 * parts(params),
            most_pixels=max(device.local_bytes - self._fixed_bytes, 0) // self._pixel_room,
            entry_multiple=2 * self._batch_steps,
        )

    @property
    def fits(self) -> bool:
        is_distinct = self._variant["ahead"] == 2 or self._batches > 2
        return is_distinct and self._registers <= min(_MOST_REGISTERS, _REGISTERS // self.threads) and self.product.fits

    @property
    def _resident_groups(self) -> int:
        nbytes = self._fixed_bytes + self.product.patch_pixels * self._pixel_room + 1024
        return max(min(_REGISTERS // (max(self._registers, 64) * self.threads), (self._device.local_bytes + 1024) // nbytes), 1)

    def constants(self) -> dict[str, ks.Constant]:
        shape = "warp_rows", "warp_columns", "row_tiles", "column_tiles"
        return {
            **{name.upper(): self._variant[name] for name in shape},
            "BATCH_STEPS": self._batch_steps,
            "AHEAD": self._ahead,
            "HAS_LATER_BATCHES": self._batches * most_passes(self._params) > self._ahead,
            "RUN_BATCHES": self._run_batches,
            "WEIGHT_SLOTS": self._weight_slots,
            "PATCH_SLOTS": self._patch_slots,
            "RESIDENT_GROUPS": self._resident_groups,
            "PIXEL_PIECES": self.product.pixel_units // 16,
            "COPIES_PIECES": self._copies_pieces,
            "GATHERED_CHANNELS": min(self._inputs, 16 // self._params.input.dtype.size),
        } | ({"DOUBTS_NON_FINITE": True} if parts(self._params) > 1 else {})

    def seconds(self) -> float:
        product, count, warps = self.product, parts(self._params), self.threads // 32
        rows, columns, in_groups = (self._variant[name] for name in ("row_tiles", "column_tiles", "warp_groups"))
        steps, products = self._batches * self._batch_steps, 2 * count - 1
        # For a work-group, the cycles that it keeps each part of a multiprocessor busy.
        multiplying = warps * steps * rows * columns * products * (1 if in_groups else 1.5)
        loading = warps * steps * (4 * count * rows + products * columns * (rows / 2 if in_groups else 2))
        pieces = product.slabs * product.patch_pixels * product.slab_chunks * count
        fetched_bytes = 16 * pieces + steps * product.block_features * 32 * count
        staging = pieces * ((0.05 if self._copies_pieces else 0.4) + (count - 1) * 0.25)
        finishing = warps * (rows * (6 + columns * (5 + 10 * self._params.is_integer)) + 60)
        busy = max(math.hypot(multiplying, 0.6 * (loading + fetched_bytes / 128)) + staging + finishing, fetched_bytes / 30)
        waiting = 4000 + self._batches * (40 + 200 / self._ahead) + 1500 * product.slabs * (not self._copies_pieces)

        in_turn = ks.ceil_div(product.jobs, self._device.compute_units)
        together = min(self._resident_groups, in_turn)
        cycles = math.hypot(busy * (1 + 0.6 / (together * warps)), 0) + waiting / together**1.5
        return in_turn * cycles / _CYCLES_PER_SECOND
