"""Image filters and channels-first depthwise convolution on any GPU, with pixels across the lanes."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import in_3d, staged_key
from .support.slide import LINES, can_slide, lines_packing, operand_type, slide_constants
from .support.threads import busy_seconds, index_refusal, places, threads_launch

_WIDTH = 4
_LARGEST_STRIDE = 2
_MOST_LOCAL_BYTES = 32 << 10
_MOST_UNROLLED_PRODUCTS = 512  # of vectors, for four columns of the filter
_MOST_STAGED_VECTORS = 32  # by one work-item


class StencilGpu(ks.Kernel):
    name = "stencil_gpu"
    key = staged_key(ks.Feature.QUANTIZED, device=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if params.stride[-1] > _LARGEST_STRIDE or params.dilation[-1] > 1:
            return f"takes strides up to 2 and no dilation along x, got {params.stride} and {params.dilation}"
        if not any(self.variants(params, device)):
            return f"has no room in local memory for a window of {params.window}"
        return index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        _, height, length = in_3d(params.output.space)
        along_y = [in_3d(sizes)[1] for sizes in (params.kernel_size, params.stride, params.dilation)]
        features = [count for count in (1, 2, 4) if params.group_outputs % count == 0]
        across = _counts_for(ks.ceil_div(length, _WIDTH), (2, 4, 8, 14, 16, 32, *[128] * (height == 1)))
        for rows, count, threads_x in itertools.product(_counts_for(height, (1, 2, 4, 7, 8), 3), features, across):
            if rows * count > 16 or rows * count * along_y[0] * _WIDTH > _MOST_UNROLLED_PRODUCTS:
                continue
            usable = [n for n in (1, 2, 4, 7, 8, 14, 16) if n * threads_x <= min(256, device.max_work_group_size)]
            for threads_y in _counts_for(ks.ceil_div(height, rows), usable, 3):
                variant = {"rows": rows, "features": count, "threads_x": threads_x, "threads_y": threads_y}
                if can_slide(rows, *along_y) and _Tiles(params, device, variant).fits:
                    yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        tiles, rows, features = _Tiles(params, device, variant), variant["rows"], variant["features"]
        (depth, height, length), (_, stride_y, stride_x) = in_3d(params.kernel_size), in_3d(params.stride)
        loads = ((rows - 1) * stride_y + in_3d(params.window)[1]) * (ks.ceil_div(length, _WIDTH) + 1) * (1 + stride_x)
        arithmetic = height * length * features * (rows * _WIDTH + 1.2) + loads
        apart = [1 + 3 * (tensor.pitches[-1] != 1) for tensor in (params.input, params.output)]
        staging = tiles.staged_vectors * (12 if tiles.has_whole_vectors else 60) * apart[0]
        # Rows that are no multiple of eight vectors meet in the same banks.
        loading = loads * 5.5 * (1 + 0.4 * (variant["threads_x"] % 8 > 0))
        instructions = params.group_inputs * depth * (math.hypot(arithmetic, loading) + staging + 40)
        instructions += rows * features * (66 + 40 * params.is_integer) * apart[1] ** 2 + 40
        instructions *= 1 + 0.1 * (tiles.threads / 128) ** 2
        instructions *= 2 if params.sum_type is ks.DType.F64 else 1
        slowness = 0.9 + 0.27 * 4 / variant["threads_x"]  # of memory, with short rows
        return busy_seconds(
            device, instructions, tiles.groups * ks.round_up(tiles.threads, 32), slowness * params.nbytes
        )

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        tiles, (depth, height, length) = _Tiles(params, device, variant), in_3d(params.kernel_size)
        along_y = height, in_3d(params.stride)[1], in_3d(params.dilation)[1]
        constants = {
            **params.constants(_WIDTH),
            **slide_constants(params, variant["rows"], variant["features"], *along_y),
            **{name.upper(): variant[name] for name in ("threads_x", "threads_y")},
            "ALIGNED_RUNS": True,
            "GROUP_INPUTS": params.group_inputs,
            "GROUP_OUTPUTS": params.group_outputs,
            "FILTER_DEPTH": depth,
            "FILTER_HEIGHT": height,
            "FILTER_WIDTH": length,
            "STRIDE_X": params.stride[-1],
            "LEAD": tiles.lead,
            "PLANES": tiles.planes,
            "PATCH_ROWS": tiles.patch_rows,
            "PATCH_VECTORS": tiles.patch_vectors,
            "HAS_WHOLE_VECTORS": tiles.has_whole_vectors,
            "HAS_WHOLE_OUTPUTS": params.output.space[-1] % _WIDTH == 0,
        }
        arguments = params.arguments() | places(tiles.counts) | {"lines": LINES}
        launch = threads_launch("stencil_gpu.cl", tiles.groups * tiles.threads, constants, arguments, tiles.threads)
        return lines_packing(params, device, 1, along_y=False) + ks.Plan([launch])


def _counts_for(total: int, options: list[int] | tuple[int, ...], most: int = 2) -> list[int]:
    """The largest options that are not far above the total."""
    return [count for count in options if count < 2 * total][-most:] or [options[0]]


class _Tiles:
    """How a variant divides the planes."""

    def __init__(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> None:
        (_, stride_y, stride_x), (_, window_y, window_x) = in_3d(params.stride), in_3d(params.window)
        rows, pixels = variant["rows"] * variant["threads_y"], variant["threads_x"] * _WIDTH
        self.has_whole_vectors = params.input.space[-1] % _WIDTH == 0 and params.padding_mode == "zeros"
        self.lead = -params.padding[-1][0] % _WIDTH * self.has_whole_vectors
        self.patch_rows = (rows - 1) * stride_y + window_y
        self.patch_vectors = ks.ceil_div(self.lead + (pixels - 1) * stride_x + window_x, _WIDTH)
        of_tile, vectors = variant["threads_x"] * variant["threads_y"], self.patch_rows * self.patch_vectors
        self.staged_vectors = ks.ceil_div(vectors, of_tile)

        room = (min(device.local_bytes, _MOST_LOCAL_BYTES) // (_WIDTH * operand_type(params).size) - 2) // vectors
        self.planes = min(max(min(128, device.max_work_group_size) // of_tile, 1), room)
        self.fits = self.planes > 0 and self.staged_vectors <= _MOST_STAGED_VECTORS
        self.threads = self.planes * of_tile
        sizes = (*params.output.shape[:2], *in_3d(params.output.space))
        self.counts = tuple(map(ks.ceil_div, sizes, (1, variant["features"], 1, rows, pixels)))
        self.groups = ks.ceil_div(math.prod(self.counts), max(self.planes, 1))


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [StencilGpu()]
