"""Image filters and channels-first depthwise convolution on any GPU, with pixels across the lanes."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import conv_key, in_3d
from .support.plane_tiles import WIDTH, PlaneTiles, counts_for, has_whole_vectors, moved_bytes
from .support.slide import LINES, can_slide, lines_packing, operand_type, slide_constants
from .support.threads import busy_seconds, index_refusal

_LARGEST_STRIDE = 2
_MOST_LOCAL_BYTES = 32 << 10
_MOST_UNROLLED_PRODUCTS = 512  # of vectors, for four columns of the filter
_SPARE_VECTORS = 2  # that the last work-item may load past the patches


class StencilGpu(ks.Kernel):
    name = "stencil_gpu"
    key = conv_key(ks.Feature.QUANTIZED, device=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if params.stride[-1] > _LARGEST_STRIDE or params.dilation[-1] > 1:
            return f"takes strides up to 2 and no dilation along x, got {params.stride} and {params.dilation}"
        if not any(self.variants(params, device)):
            return f"has no room in local memory for a window of {params.window}"
        return index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        _, height, length = in_3d(params.output.space)
        along_y = _along_y(params)
        features = [count for count in (1, 2, 4) if params.group_outputs % count == 0]
        across = counts_for(ks.ceil_div(length, WIDTH), (2, 4, 8, 14, 16, 32, *[128] * (height == 1)))
        for rows, count, threads_x in itertools.product(counts_for(height, (1, 2, 4, 7, 8), 3), features, across):
            if rows * count > 16 or rows * count * along_y[0] * WIDTH > _MOST_UNROLLED_PRODUCTS:
                continue
            usable = [n for n in (1, 2, 4, 7, 8, 14, 16) if n * threads_x <= min(256, device.max_work_group_size)]
            for threads_y in counts_for(ks.ceil_div(height, rows), usable, 3):
                variant = {"rows": rows, "features": count, "threads_x": threads_x, "threads_y": threads_y}
                if can_slide(rows, *along_y) and _tiles(params, device, variant).fits:
                    yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        tiles, rows, features = _tiles(params, device, variant), variant["rows"], variant["features"]
        (depth, height, length), (_, stride_y, stride_x) = in_3d(params.kernel_size), in_3d(params.stride)
        loads = ((rows - 1) * stride_y + in_3d(params.window)[1]) * (ks.ceil_div(length, WIDTH) + 1) * (1 + stride_x)
        arithmetic = height * length * features * (rows * WIDTH + 1.2) + loads
        apart = [1 + 3 * (tensor.pitches[-1] != 1) for tensor in (params.input, params.output)]
        staging = tiles.staged_vectors * (41 if has_whole_vectors(params) else 93) * apart[0]
        # Rows that are no multiple of eight vectors meet in the same banks.
        loading = loads * 5.5 * (1 + 0.4 * (variant["threads_x"] % 8 > 0))
        instructions = params.group_inputs * depth * (math.hypot(arithmetic, loading) + staging + 40)
        instructions += rows * features * (24 + 29 * params.is_integer) * apart[1] ** 2 + 28
        instructions *= 0.94 + 0.025 * (tiles.threads / 128) ** 2
        instructions *= 2 if params.sum_type is ks.DType.F64 else 1
        slowness = 0.79 + 0.55 * 4 / variant["threads_x"]  # of memory, with short rows
        return busy_seconds(
            device, instructions, tiles.groups * ks.round_up(tiles.threads, 32), slowness * moved_bytes(params)
        )

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        constants = slide_constants(params, variant["rows"], variant["features"], *_along_y(params))
        constants["THREADS_X"] = variant["threads_x"]
        launch = _tiles(params, device, variant).launch(
            "stencil_gpu.cl", constants | {"SPARE_VECTORS": _SPARE_VECTORS}, {"lines": LINES}
        )
        return lines_packing(params, device, 1, along_y=False) + ks.Plan([launch])


def _along_y(params: ks.ConvParams) -> list[int]:
    return [in_3d(sizes)[1] for sizes in (params.kernel_size, params.stride, params.dilation)]


def _tiles(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> PlaneTiles:
    size = variant["features"], variant["rows"] * variant["threads_y"], variant["threads_x"] * WIDTH
    room = min(device.local_bytes, _MOST_LOCAL_BYTES) // (WIDTH * operand_type(params).size) - _SPARE_VECTORS
    return PlaneTiles(params, device, size, variant["threads_x"] * variant["threads_y"], room)


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [StencilGpu()]
