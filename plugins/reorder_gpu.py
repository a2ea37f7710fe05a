"""Copies between any two layouts and types on a GPU, in tiles that pass through local memory."""

import dataclasses
import math

import selector_core as ks

from .reorder import Reorder, copy_constants
from .support import in_3d
from .support.threads import USUAL_THREADS, busy_seconds, index_refusal, places, threads_launch


class ReorderGpu(ks.Kernel):
    name = "reorder_gpu"
    operation = "reorder"
    key = dataclasses.replace(Reorder.key, device_features=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ReorderParams, device: ks.DeviceInfo) -> str | None:
        return index_refusal(params)

    def cost(self, params: ks.ReorderParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        pixels, features = _tile(params.input)
        instructions = 60 + 30 * pixels * features / USUAL_THREADS
        return busy_seconds(device, instructions, math.prod(_tiles(params.input)) * USUAL_THREADS, 0.8 * params.nbytes)

    def plan(self, params: ks.ReorderParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        x, (pixels, features), tiles = params.input, _tile(params.input), _tiles(params.input)
        constants = copy_constants(params, 1) | {"TILE_PIXELS": pixels, "TILE_FEATURES": features}
        arguments = params.arguments() | places((x.batch, 1, *in_3d(x.space)))
        arguments |= {"pixels": x.size // x.features, "feature_tiles": tiles[1]}
        return ks.Plan([threads_launch("reorder_gpu.cl", math.prod(tiles) * USUAL_THREADS, constants, arguments)])


def _tile(x: ks.TensorDesc) -> tuple[int, int]:
    """Its pixels and features."""
    return next(((USUAL_THREADS, count) for count in (4, 8, 16) if x.features <= count), (64, 32))


def _tiles(x: ks.TensorDesc) -> tuple[int, ...]:
    return tuple(map(ks.ceil_div, (x.size // x.features, x.features), _tile(x), strict=True))


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [ReorderGpu()]
