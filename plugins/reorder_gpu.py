"""Copies between any two layouts and types on a GPU, in tiles that pass through local memory."""

import dataclasses
import math
from collections.abc import Iterator

import selector_core as ks

from .reorder import Reorder, copy_constants
from .support import in_3d
from .support.threads import USUAL_THREADS, busy_seconds, index_refusal, places, threads_launch

_TILES = (
    (128, 4),
    (128, 8),
    (128, 16),
    (64, 32),
    (32, 32),
    (32, 64),
    (64, 64),
    (128, 32),
    (16, 128),
)  # pixels and features


class ReorderGpu(ks.Kernel):
    name = "reorder_gpu"
    operation = "reorder"
    key = dataclasses.replace(Reorder.key, device_features=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ReorderParams, device: ks.DeviceInfo) -> str | None:
        return index_refusal(params)

    def variants(self, params: ks.ReorderParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        for pixels, features in _TILES:
            yield {"tile_pixels": pixels, "tile_features": features}

    def cost(self, params: ks.ReorderParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        instructions = 60 + 24 * math.prod(variant.values()) / USUAL_THREADS
        return busy_seconds(device, instructions, _items(params, variant), 1.2 * params.nbytes)

    def plan(self, params: ks.ReorderParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        x = params.input
        constants = copy_constants(params, 1) | {name.upper(): size for name, size in variant.items()}
        arguments = params.arguments() | places((x.batch, 1, *in_3d(x.space)))
        arguments |= {
            "pixels": x.size // x.features,
            "feature_tiles": ks.ceil_div(x.features, variant["tile_features"]),
        }
        return ks.Plan([threads_launch("reorder_gpu.cl", _items(params, variant), constants, arguments)])


def _items(params: ks.ReorderParams, variant: ks.Variant) -> int:
    x = params.input
    tiles = ks.ceil_div(x.size // x.features, variant["tile_pixels"]) * ks.ceil_div(
        x.features, variant["tile_features"]
    )
    return tiles * USUAL_THREADS


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [ReorderGpu()]
