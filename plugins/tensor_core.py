"""Convolution as a matrix product on NVIDIA's tensor cores: float16, 8-bit integers, and float32 split in two."""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import staged_key
from .support.bundles import Product, bundle_sizes, phase_taps, product_refusal
from .support.threads import overlapped, threads_launch

_TYPES = ks.DType.F16, ks.DType.F32, ks.DType.I8, ks.DType.U8
# Every such device has this much for a work-group, though the driver reports 48 KB.
_LOCAL_BYTES = 96 << 10
_WARPS = (4, 1), (8, 1), (2, 2), (4, 2), (1, 4), (2, 4)  # rows and columns
_TILES = (2, 2), (4, 2), (2, 4), (4, 4), (7, 4), (2, 8), (4, 8)  # of a warp: 16 pixels and 8 features each
_SHORT_SUM_STEPS = 40  # up to here, rounding towards zero in float32 adds less error than the split does


class TensorCore(ks.Kernel):
    name = "tensor_core"
    key = dataclasses.replace(
        staged_key(ks.Feature.QUANTIZED | ks.Feature.TRANSPOSED, weights_types=_TYPES),
        input_types=[*_TYPES, ks.DType.I32],
        output_types=[*_TYPES, ks.DType.I32],
        device_features=ks.DeviceFeature.GPU | ks.DeviceFeature.TENSOR_CORES,
    )

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        x, w = params.input.dtype, params.weights.dtype
        if w.size > x.size:
            return f"needs weights no wider than x, got {w} and {x}"
        if reason := product_refusal(params):
            return reason
        if not any(self.variants(params, device)):
            return f"has no room in local memory for a filter of {params.kernel_size}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        parts = _parts(params)
        for groups in bundle_sizes(params, (16, 32)):
            chunks = ks.ceil_div(groups * params.group_inputs, _chunk_channels(params))
            features = ks.round_up(groups * params.group_outputs, 16)
            slabs = {min(chunks, pieces // parts) for pieces in ((2, 4, 8) if phase_taps(params) > 1 else (4, 8, 16))}
            for (rows, columns), (row_tiles, column_tiles), slab in itertools.product(_WARPS, _TILES, sorted(slabs)):
                variant = {"row_tiles": row_tiles, "column_tiles": column_tiles, "warp_rows": rows}
                variant |= {"warp_columns": columns, "slab_chunks": slab, "bundle_groups": groups}
                block = 8 * column_tiles * columns
                is_suited = min(features, 64) <= 2 * block < 4 * features and column_tiles * parts <= 8
                if is_suited and _Tiling(params, variant).product.fits:
                    yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return overlapped(device, _Tiling(params, variant).cycles(device) / 1.7e9, params.nbytes)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        tiling = _Tiling(params, variant)
        product, x = tiling.product, params.input
        shared = {"PARTS": _parts(params), "COLUMN_TILES": variant["column_tiles"], "MMA_FORM": _instruction(params)}
        constants = product.constants(tiling.width) | shared
        constants |= {
            "ROW_TILES": variant["row_tiles"],
            "WARP_COLUMNS": variant["warp_columns"],
            "STAGES": tiling.stages,
            "AHEAD": tiling.ahead,
            "PIXEL_PIECES": product.pixel_units // 16,
            "STORED": {1: "uchar", 2: "ushort", 4: "uint"}[x.dtype.size],
            "COPIES_PIECES": tiling.copies_pieces,
            "UNROLL_STAGING": "UNROLL" if tiling.copies_pieces else '_Pragma("unroll 2")',
            "IS_LONG_SUM": _parts(params) > 1 and product.slabs * product.entries > 2 * _SHORT_SUM_STEPS,
        }
        columns = product.blocks * variant["warp_columns"]
        has_zero_points = "weight_zero_points" in params.parameters
        # The last steps fetch the weights that would come next.
        packed = {"panels": product.packed_weights * x.dtype.size * (1 + has_zero_points) + tiling.ahead * 4096}
        sums = {}
        if has_zero_points:
            packed |= {"corrections": 4 * product.bundles * product.phases * product.blocks * product.block_features}
            packed |= {"has_weight_zero_points": 4}
            sums = {name: ks.Pointer(name, "int") for name in ("corrections", "has_weight_zero_points")}
        arguments = product.arguments() | sums | {"panels": ks.Pointer("panels", "uint4")}
        launch = threads_launch("tensor_core.cl", product.jobs * tiling.threads, constants, arguments, tiling.threads)

        constants = params.weights_constants() | product.weights_constants() | shared | {"RUN_WIDTH": tiling.width}
        arguments = params.weights_arguments() | product.weights_arguments() | sums
        arguments |= {"columns": columns, "panels": ks.Pointer("panels", "uint")}
        source, words = "tensor_core_weights.cl", product.packed_weights * 4 // product.chunk_channels
        packing = [threads_launch(source, words, constants, arguments)]
        if has_zero_points:
            features = packed["corrections"] // 4
            packing.append(threads_launch(source, features, constants, arguments, entry="tensor_core_corrections"))
        return ks.Plan([launch], tables=product.tables(), packing=packing, packed=packed)


def _parts(params: ks.ConvParams) -> int:
    return 2 if params.input.dtype is ks.DType.F32 else 1


def _chunk_channels(params: ks.ConvParams) -> int:
    return 16 if params.is_integer else 8


def _instruction(params: ks.ConvParams) -> str:
    if params.is_integer:
        x, w = ("u8" if tensor.dtype is ks.DType.U8 else "s8" for tensor in (params.input, params.weights))
        return f'"m16n8k32.row.col.s32.{x}.{w}.s32"'
    operands = "bf16.bf16" if _parts(params) > 1 else "f16.f16"
    return f'"m16n8k16.row.col.f32.{operands}.f32"'


class _Tiling:
    """What follows from a variant."""

    def __init__(self, params: ks.ConvParams, variant: ks.Variant) -> None:
        self._params, self._variant = params, variant
        parts, slab_chunks, x = _parts(params), variant["slab_chunks"], params.input
        self.threads = 32 * variant["warp_rows"] * variant["warp_columns"]
        self.width = min(2 * variant["column_tiles"], 4 if params.output.dtype.size == 4 else 8)
        inputs, taps = variant["bundle_groups"] * params.group_inputs, phase_taps(params)
        self.copies_pieces = x.unit_axis == 1 and x.alignment == 16 and inputs * x.dtype.size % 16 == 0
        # With few steps to a slab, more slabs must be under way.
        self.stages = min(ks.ceil_div(inputs, slab_chunks * _chunk_channels(params)), 2 if taps > 2 else 3)
        steps = ks.ceil_div(taps * slab_chunks, 2)
        choices = [1] if steps == 1 else [2, 3] if variant["column_tiles"] * parts > 4 else [3, 4, 2]
        self.ahead = min(choices, key=lambda count: ks.round_up(steps, count))
        pixel_bytes = 16 * (slab_chunks * parts | 1)  # an odd pitch spreads neighbouring pixels over the banks
        self._pixel_room = self.stages * pixel_bytes + 4
        self.product = Product(
            params,
            rows=16 * variant["row_tiles"] * variant["warp_rows"],
            block_features=8 * variant["column_tiles"] * variant["warp_columns"],
            bundle_groups=variant["bundle_groups"],
            chunk_channels=_chunk_channels(params),
            slab_chunks=slab_chunks,
            pixel_units=pixel_bytes,
            chunk_units=16 * parts,
            most_pixels=max(_LOCAL_BYTES - 8 * (steps + self.ahead) - 256, 0) // self._pixel_room,
            entry_multiple=2 * self.ahead,
        )

    def cycles(self, device: ks.DeviceInfo) -> float:
        product, parts, warps = self.product, _parts(self._params), self.threads // 32
        rows, columns = self._variant["row_tiles"], self._variant["column_tiles"]
        steps = product.slabs * product.entries // 2
        # For a work-group, the cycles that it keeps each part of a multiprocessor busy.
        multiplying = warps * steps * rows * columns * (2 * parts - 1) * 1.5
        loading = warps * steps * parts * (4 * rows + 2 * columns)
        pieces = product.slabs * product.patch_pixels * product.slab_chunks * parts
        staging = pieces * (0.15 if self.copies_pieces else 0.5) + pieces * (parts - 1) * 0.25
        finishing = warps * (rows * (12 + 4 * columns) + 100)
        fetching = (16 * pieces + steps * product.block_features * 32 * parts) / 32
        busy = max(math.hypot(multiplying, 0.7 * loading) + staging + finishing, fetching)
        waiting = 3000 + 500 * product.slabs * (1 if self.copies_pieces else 3)

        registers = rows * columns * 4 + self.ahead * columns * parts * 2 + 50
        resident = min(65536 // (registers * self.threads), (220 << 10) // (product.patch_pixels * self._pixel_room))
        in_turn = ks.ceil_div(product.jobs, device.compute_units)
        together = max(min(resident, in_turn), 1)
        return in_turn * math.hypot(busy * (1 + 1.2 / (together * warps)), (busy + waiting) / together)


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [TensorCore()]
