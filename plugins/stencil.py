"""Image filters and depthwise convolution with pixels across the lanes: for channels-first data."""

import itertools
from collections.abc import Iterator

import numpy as np

import selector_core as ks

from .support import conv_key, even_part, in_3d
from .support.jobs import LARGEST_SCRATCH_BYTES, worker_seconds
from .support.planes import Planes
from .support.slide import can_slide, in_place_constants, is_readable_in_place

_LARGEST_STRIDE = 4
_WIDEST_BOX = 1024
_LONG_ROW = 256  # from here on, tiles that meet no padding are worth compiling apart


class Stencil(ks.Kernel):
    name = "stencil"
    key = conv_key(ks.Feature.QUANTIZED)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if max(params.stride[-2:]) > _LARGEST_STRIDE:
            return f"takes strides up to {_LARGEST_STRIDE}, got {params.stride}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        height = in_3d(params.output.space)[1]
        tiles = [(1, 8), (1, 2)] if height == 1 else [(4, 2), (7, 1), (3, 3)]
        if height > 1 and device.vector_registers == 16 and _can_pair_features(params):
            tiles.append((2, 2))  # as no larger one has room for a second feature
        for (rows, vectors), box_rows in itertools.product(tiles, sorted({min(n, height) for n in (12, 28, 84)})):
            variant = {"tile_rows": rows, "tile_vectors": vectors, "box_rows": box_rows, "in_place": 0}
            if _planes(params, device, variant).patch_length * params.sum_type.size <= LARGEST_SCRATCH_BYTES:
                yield variant
                if _can_read_in_place(params, rows):
                    yield variant | {"in_place": 1}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        planes = _planes(params, device, variant)
        nbytes = planes.patch_length * params.sum_type.size * (not variant["in_place"])
        slowness = 1 + 0.086 * (nbytes > 32 << 10) + (nbytes > device.cache_bytes)
        sliding, moving = planes.sliding_cycles(_tile_features(params, device, variant)), planes.moving_cycles()
        cycles = (1.08 * sliding + 0.25 * moving if variant["in_place"] else sliding + moving) + 16
        return worker_seconds(device, params, planes.jobs, cycles * slowness)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        planes = _planes(params, device, variant)
        constants = in_place_constants(params, bool(variant["in_place"]))
        constants["PLANE_FEATURES"] = _tile_features(params, device, variant)
        if not variant["in_place"]:
            return planes.plan("stencil.cl", constants, {}, {})
        constants["LANE_INDEX"] = "ulong" if params.sum_type is ks.DType.F64 else "uint"
        constants["HAS_LONG_ROWS"] = params.output.space[-1] >= _LONG_ROW
        zeros = ks.Plan([], tables={"zeros": np.zeros(planes.row_pitch, params.sum_type.numpy)})
        return zeros + planes.plan("stencil.cl", constants, {"zeros": ks.Pointer("zeros", "OPERAND")}, {})


def _tile_features(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> int:
    """Two share their loads, if their sums take at most half the registers."""
    has_room = 2 * variant["tile_rows"] * variant["tile_vectors"] <= device.vector_registers // 2
    return 2 if has_room and _can_pair_features(params) and not variant["in_place"] else 1


def _can_pair_features(params: ks.ConvParams) -> bool:
    return params.group_outputs % 2 == 0 and not params.is_integer


def _can_read_in_place(params: ks.ConvParams, rows: int) -> bool:
    x, (_, height, _) = params.input, in_3d(params.kernel_size)
    return (
        is_readable_in_place(params)
        and x.rank < 5
        and x.unit_axis == x.rank - 1
        and min(x.pitches) >= 0
        and x.shape[-1] + sum(params.padding[-1]) < 2**31
        and params.group_inputs == 1
        and params.padding_mode == "zeros"
        and params.stride[-1] <= 2
        and can_slide(rows, height, in_3d(params.stride)[1], in_3d(params.dilation)[1])
    )


def _planes(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> Planes:
    rows, vectors = variant["tile_rows"], variant["tile_vectors"]
    _, height, length = in_3d(params.output.space)
    tile_pixels = vectors * device.vector_width(params.real_type)
    pixels = min(even_part(length, max(_WIDEST_BOX, 4 * params.window[-1]), tile_pixels), length)
    return Planes(params, device, (even_part(height, variant["box_rows"], rows), pixels), (rows, vectors), tile_pixels)


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Stencil()]
