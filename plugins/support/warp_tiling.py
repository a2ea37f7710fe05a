"""How tensor_core.cl divides a product among warps and into batches, and how long that takes."""

import math

import selector_core as ks

from . import weight_passes
from .bundles import Product, phase_taps
from .ptx import parts
from .threads import CYCLES_PER_SECOND, longest

_REGISTERS, _MOST_REGISTERS = 65536, 240  # of a multiprocessor, and of a work-item
_FEEDING_THREADS = 128
_MOST_SLOTS = 64
# Tensor cores round towards zero. In this many steps of float32, that adds less error than the split does.
_SUMMED_STEPS = 40


def chunk_channels(params: ks.ConvParams) -> int:
    return 16 if params.is_integer else 8


class WarpTiling:
    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        self._params, self._device, self._variant = params, device, variant
        x, slab_chunks, row_tiles = params.input, variant["slab_chunks"], variant["row_tiles"]
        self._multiplying_warps = variant["warp_rows"] * variant["warp_columns"]
        self.threads = 32 * self._multiplying_warps + _FEEDING_THREADS
        self._inputs = variant["bundle_groups"] * params.group_inputs
        # A run is 16 bytes if it can be stored in one go. If not, neighbouring lanes should have neighbouring features.
        output, columns = params.output, variant["column_tiles"]
        run = math.gcd(
            variant["bundle_groups"] * params.group_outputs, 2 * columns, output.alignment // output.dtype.size, 8
        )
        self._spreads_features = run == 1 and output.unit_axis == 1 and columns >= 8 and row_tiles <= 2
        self.width, self.weights_run = (1, 4) if self._spreads_features else (max(run, 2),) * 2
        # A copy can stop short at the end of a pixel, but each bundle has to start at a multiple of its size.
        bundle_bytes = self._inputs * x.dtype.size
        copy_bytes = math.gcd(x.alignment, bundle_bytes * (self._inputs < x.features))
        self._takes_pixels_apart = x.unit_axis == 1 and max(bundle_bytes, copy_bytes) >= 16
        self._copy_bytes = copy_bytes if copy_bytes >= 4 and self._takes_pixels_apart else 0
        slabs = ks.ceil_div(self._inputs, slab_chunks * chunk_channels(params))
        steps = ks.ceil_div(phase_taps(params) * slab_chunks, 2)
        self._is_long = parts(params) > 1 and slabs * steps > _SUMMED_STEPS

        block_features = 8 * variant["column_tiles"] * variant["warp_columns"]
        self._even_registers = min(_REGISTERS // (self.threads * variant["resident_groups"]) // 8 * 8, _MOST_REGISTERS)
        self._feeding_registers, self._multiplying_registers = self._registers()
        self._batch_steps = self._best_batch_steps(steps, 32 * block_features * parts(params))
        self._batch_bytes = self._batch_steps * 32 * block_features * parts(params)
        slab_batches = ks.ceil_div(steps, self._batch_steps or 1)
        self._batches = slabs * slab_batches

        # The rings get at least this many slots, and then share what room is left.
        self._weight_slots = max(self._batches, 2 * (weight_passes(params) > 1)) if variant["keeps_weights"] else 4
        # An odd pitch spreads neighbouring pixels over the banks.
        self._pixel_bytes = 16 * (slab_chunks * parts(params) | 1)
        self._room = (device.local_bytes + 1024) // variant["resident_groups"] - 1024
        self._room -= 8 * slab_batches * self._batch_steps + 16 * (self._weight_slots + 16) + 128
        self.product = Product(
            params,
            rows=16 * row_tiles * variant["warp_rows"],
            block_features=block_features,
            bundle_groups=variant["bundle_groups"],
            chunk_channels=chunk_channels(params),
            slab_chunks=slab_chunks,
            pixel_units=self._pixel_bytes,
            chunk_units=16 * parts(params),
            most_pixels=max(self._room - self._weight_slots * self._batch_bytes, 0) // (2 * self._pixel_bytes),
            entry_multiple=2 * self._batch_steps,
        )

    @property
    def fits(self) -> bool:
        is_worthwhile = self._batches <= _MOST_SLOTS if self._variant["keeps_weights"] else self._batches > 4
        # The compiler wants room for a whole instruction's operands before any registers are handed over.
        has_registers = self._batch_steps > 0 and self._even_registers >= 4 * self._variant["column_tiles"] + 32
        return is_worthwhile and has_registers and self.product.fits

    @property
    def work_groups(self) -> int:
        """Each keeps to one panel. They are as few as can do the jobs in the same number of rounds."""
        panels, boxes = self.product.panels, self.product.jobs // self.product.panels
        together = max(self._device.compute_units * self._variant["resident_groups"] // panels, 1)
        return panels * ks.ceil_div(boxes, ks.ceil_div(boxes, together))

    def constants(self) -> dict[str, ks.Constant]:
        shape = "warp_rows", "warp_columns", "row_tiles", "column_tiles"
        weight_slots, patch_slots = self._slots()
        is_uneven = self._multiplying_registers > self._feeding_registers
        return {
            **{name.upper(): self._variant[name] for name in shape},
            "SPREADS_FEATURES": self._spreads_features,
            "BATCH_STEPS": self._batch_steps,
            "SUMMED_BATCHES": _SUMMED_STEPS // self._batch_steps * self._is_long,
            "WEIGHT_SLOTS": weight_slots,
            "PATCH_SLOTS": patch_slots,
            "REGISTERS": self._even_registers,
            "FEEDING_REGISTERS": self._feeding_registers * is_uneven,
            "MULTIPLYING_REGISTERS": self._multiplying_registers * is_uneven,
            "PIXEL_PIECES": self._pixel_bytes // 16,
            "COPY_BYTES": self._copy_bytes,
            "COPIES_END_SHORT": self._inputs * self._params.input.dtype.size % (self._copy_bytes or 1) > 0,
            "TAKES_PIXELS_APART": self._takes_pixels_apart,
            "GATHERED_CHANNELS": min(self._inputs, 16 // self._params.input.dtype.size),
            "UNROLL_GATHERING": "UNROLL" if self.product.patch_pixels * self._pixel_bytes < 20 << 10 else "NO_UNROLL",
        }

    def seconds(self) -> float:
        """The numbers are those of the instructions, or else fitted to timings on an H100 and an H200."""
        rounds = ks.ceil_div(self.product.jobs, self.work_groups)
        together = ks.ceil_div(self.work_groups, self._device.compute_units)
        multiplying, of_warp = self._multiplying_cycles(rounds)
        writing, writing_of_warp = self._writing_cycles()
        # A work-group's warps all write at about the same time, so only other work-groups multiply meanwhile.
        alone = longest(multiplying, of_warp) + longest(writing, writing_of_warp)
        job = longest(alone + (together - 1) * 0.68 * (multiplying + writing), self._feeding_cycles())
        rows, columns = self._variant["row_tiles"], self._variant["column_tiles"]
        if together > 1:  # as measured for the tallest and the largest tiles, in work-groups that share their registers
            job *= 1 + 0.35 * (rows > 2 and columns > 2) + 0.12 * (rows * columns >= 32)
        if self._spreads_features:  # as measured where the sums leave few registers for its many stores
            job *= 1 + 0.73 * max(1 - (self._multiplying_registers - 4 * rows * columns) / (63 * (rows + 1)), 0)
        return (rounds * job + 4000 + 1.5 * self._slab_pieces * together) / CYCLES_PER_SECOND

    @property
    def _slab_pieces(self) -> int:
        return self.product.patch_pixels * self.product.slab_chunks * parts(self._params)

    def _multiplying_cycles(self, rounds: int) -> tuple[float, float]:
        """For one job: of the multiprocessor's busiest part, and of one warp's instructions in turn."""
        count, warps, steps = parts(self._params), self._multiplying_warps, self._batches * self._batch_steps
        rows, columns, in_groups = (self._variant[name] for name in ("row_tiles", "column_tiles", "warp_groups"))
        products = 2 * count - 1
        multiplying = warps * steps * rows * columns * products * (0.66 if in_groups else 1.5)
        # Rows that are not neighbours in the patch meet in the same banks.
        skips_pixels = self._params.stride[-1] > 1 and not self._params.transposed
        conflicts = 1 + 0.38 * (self.product.box[3] % 8 > 0) + 0.55 * skips_pixels
        loading = 5.3 * count * rows * conflicts + products * columns * (rows * 0.6 if in_groups else 2)
        weights_bytes = self._batches * self._batch_bytes / (rounds if self._variant["keeps_weights"] else 1)
        fetching = (69 * self.product.slabs * self._slab_pieces + weights_bytes) / 68
        of_warp = steps * (65 + rows * products * (9 + 1.8 * columns)) + 260 * self._batches
        return longest(multiplying, warps * steps * loading, fetching), of_warp

    def _writing_cycles(self) -> tuple[float, float]:
        """The same for its results."""
        product, output = self.product, self._params.output
        rows, columns = self._variant["row_tiles"], self._variant["column_tiles"]
        nbytes = math.prod(product.box) * product.outputs / product.blocks * output.dtype.size
        instructions = rows * (20 + columns * (54 + 46 * self._params.is_integer))
        if output.unit_axis != 1:
            traffic, stores = 3.0 if output.space[-1] % 8 else 1.0, 2.6
        elif self._spreads_features:
            traffic, stores = 1.9, 1.6
        elif product.outputs % 2:
            traffic, stores = 4.3, 3.3
        else:
            traffic, stores = (2, 3.4) if self.width * output.dtype.size < 8 else (1, 1)
        writing = traffic * nbytes / 22.6 + stores * self._multiplying_warps * instructions / 4
        return writing, 110 + instructions * (1 + 0.1 * stores)

    def _feeding_cycles(self) -> float:
        product, piece_channels = self.product, 16 // self._params.input.dtype.size
        # The instructions that a slab takes, each with a warp's moves of some pixels.
        pixel_moves = product.slab_chunks * parts(self._params) * 16 // (self._copy_bytes or 16)
        rounds = product.patch_pixels * pixel_moves / 32
        if self._takes_pixels_apart:
            rounds = product.patch_pixels * ks.ceil_div(pixel_moves, 32) / max(32 // pixel_moves, 1)
        moving = rounds * (13.5 if self._copy_bytes else 32 * (min(self._inputs, piece_channels) + 0.5))
        splitting = (parts(self._params) - 1) * 1.4 * self._slab_pieces
        if self._copy_bytes:
            waiting = 615 / (self._slots()[1] - 1)
        else:
            waiting = 100 + (20 * rounds if self._takes_pixels_apart else 210 * pixel_moves)
        return product.slabs * (moving + splitting + waiting) + 0.11 * product.patch_pixels + 40

    def _registers(self) -> tuple[int, int]:
        """Of a work-item that feeds, and of one that multiplies. Warp groups can hand theirs to each other."""
        even = self._even_registers
        feeding = 56 if self._copy_bytes else 80
        if not self._variant["warp_groups"] or even <= feeding or even == _MOST_REGISTERS:
            return even, even
        spare = (even - feeding) * _FEEDING_THREADS // (self.threads - _FEEDING_THREADS) // 8 * 8
        return (feeding, min(even + spare, _MOST_REGISTERS)) if spare else (even, even)

    def _best_batch_steps(self, slab_steps: int, step_bytes: int) -> int:
        """0 if the registers allow none."""
        rows, columns, in_groups = (self._variant[name] for name in ("row_tiles", "column_tiles", "warp_groups"))
        free = self._multiplying_registers - 4 * rows * columns * (1 + self._is_long) - 32
        of_step = 4 * parts(self._params) * rows
        most = free // (of_step + 1) if in_groups else 6 * (free >= 2 * of_step)
        possible = range(min(most, slab_steps, 9), min(slab_steps, 2) - 1, -1)
        lengths = [n for n in possible if n == 2 or n * step_bytes <= 24 << 10]
        return min(lengths, key=lambda n: ks.ceil_div(slab_steps, n) * (n + 0.5), default=0)

    def _slots(self) -> tuple[int, int]:
        """Of weights and of patches. What is under way at once should last about as long in both rings."""
        weights, patches, patch_bytes = self._weight_slots, 2, self.product.patch_pixels * self._pixel_bytes
        slab_batches = self._batches // self.product.slabs
        while True:
            room = self._room - weights * self._batch_bytes - patches * patch_bytes
            can_add_weights = not self._variant["keeps_weights"] and weights < 8 and room >= self._batch_bytes
            can_add_patch = patches < 6 and room >= patch_bytes
            if can_add_patch and not (can_add_weights and weights - 1 < (patches - 1) * slab_batches):
                patches += 1
            elif can_add_weights:
                weights += 1
            else:
                return weights, patches
