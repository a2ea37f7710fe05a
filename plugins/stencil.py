"""Image filters and depthwise convolution with pixels across the lanes: for channels-first data."""

import itertools
from collections.abc import Iterator

import selector_core as ks

from .support import even_part, in_3d, staged_key
from .support.jobs import LARGEST_SCRATCH_BYTES, worker_seconds
from .support.planes import Planes

_LARGEST_STRIDE = 4
_WIDEST_BOX = 1024


class Stencil(ks.Kernel):
    name = "stencil"
    key = staged_key(ks.Feature.QUANTIZED)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if max(params.stride[-2:]) > _LARGEST_STRIDE:
            return f"takes strides up to {_LARGEST_STRIDE}, got {params.stride}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        height = in_3d(params.output.space)[1]
        tiles = [(1, 8), (1, 2)] if height == 1 else [(4, 2), (7, 1), (3, 3)]
        for (rows, vectors), box_rows in itertools.product(tiles, sorted({min(n, height) for n in (12, 28, 84)})):
            variant = {"tile_rows": rows, "tile_vectors": vectors, "box_rows": box_rows}
            if _planes(params, device, variant).patch_length * params.sum_type.size <= LARGEST_SCRATCH_BYTES:
                yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        planes = _planes(params, device, variant)
        nbytes = planes.patch_length * params.sum_type.size
        slowness = 1 + 0.086 * (nbytes > 32 << 10) + (nbytes > device.cache_bytes)
        cycles = (planes.sliding_cycles() + planes.moving_cycles() + 16) * slowness
        return worker_seconds(device, params, planes.jobs, cycles)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        return _planes(params, device, variant).plan("stencil.cl", {}, {}, {})


def _planes(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> Planes:
    rows, vectors = variant["tile_rows"], variant["tile_vectors"]
    _, height, length = in_3d(params.output.space)
    tile_pixels = vectors * device.vector_width(params.real_type)
    pixels = min(even_part(length, max(_WIDEST_BOX, 4 * params.window[-1]), tile_pixels), length)
    return Planes(params, device, (even_part(height, variant["box_rows"], rows), pixels), (rows, vectors), tile_pixels)


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Stencil()]
