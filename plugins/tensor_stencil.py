"""Image filters and channels-first depthwise convolution on NVIDIA's tensor cores, as products with band matrices."""

import itertools
import math
from collections.abc import Iterator

import selector_core as ks

from .support import in_3d
from .support.plane_tiles import PlaneTiles, counts_for, has_whole_vectors, lead, moved_bytes
from .support.ptx import TENSOR_CORE_KEY, parts, product_constants
from .support.slide import operand_type
from .support.threads import busy_seconds, index_refusal, longest, threads_launch

_RUN = 16  # outputs along x, and also the rows of a tile and the pixels of a step
_MOST_REGISTERS = 176  # for sums and operands
_MOST_LOCAL_BYTES = 64 << 10
_MOST_UNROLLED_PRODUCTS = 200
_BANDS = ks.Pointer("bands", "uint")


class TensorStencil(ks.Kernel):
    name = "tensor_stencil"
    key = TENSOR_CORE_KEY

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if not operand_type(params).is_float:
            return f"sums integers in float32, which is not exact for {params.group_inputs * params.taps} terms"
        if not any(self.variants(params, device)):
            return f"has no room for a window of {params.window} with stride {params.stride}"
        if (pairs := _all_pairs(params)) >= 2**29:
            return f"has 32-bit indices, but its bands would have {pairs} pairs"
        return index_refusal(params)

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        _, height, length = (ks.ceil_div(size, _RUN) for size in in_3d(params.output.space))
        features = [count for count in (1, 2, 4) if params.group_outputs % count == 0]
        across = counts_for(length, (1, 2, 3, 4), 3)
        for count, row_tiles, runs in itertools.product(features, counts_for(height, (1, 2)), across):
            stretches = (runs - 1) * params.stride[-1] + _band_steps(params)
            registers = row_tiles * (8 * count * runs + 4 * stretches * parts(params))
            for warps in counts_for(ks.ceil_div(height, row_tiles), (1, 2, 4)):
                variant = {"features": count, "row_tiles": row_tiles, "runs": runs, "warps": warps}
                if (
                    registers <= _MOST_REGISTERS
                    and count * row_tiles * runs <= 16
                    and _tiles(params, device, variant).fits
                ):
                    yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        tiles, steps = _tiles(params, device, variant), _band_steps(params)
        features, row_tiles, runs = variant["features"], variant["row_tiles"], variant["runs"]
        depth, height, _ = in_3d(params.kernel_size)
        # In the time of one instruction of a warp.
        multiplying = 5.7 * _line_products(params, variant)
        loading = parts(params) * (15 * row_tiles * ((runs - 1) * params.stride[-1] + steps) + 12 * features * steps)
        apart = [1 + 0.88 * (tensor.pitches[-1] != 1) for tensor in (params.input, params.output)]
        staging = tiles.staged_vectors * (
            (29 if has_whole_vectors(params) else 53) * apart[0] + 46 * (parts(params) - 1)
        )
        staging *= 1 + 0.4 * (runs > 3)  # a row of the patch then has more vectors than half a warp
        instructions = params.group_inputs * depth * (height * longest(multiplying, loading) + staging + 40)
        writing = (6.1 + 13 * params.is_integer + 88 * (params.output.space[-1] % 4 > 0)) * apart[1] ** 2
        instructions += 2 * features * row_tiles * runs * writing + 13
        instructions *= 1 + 0.29 * (features * row_tiles * runs / 8) ** 2 + 0.012 * variant["warps"] ** 2
        slowness = 0.91 + 0.19 / runs  # of memory, with short rows
        return busy_seconds(device, instructions, tiles.groups * tiles.threads, slowness * moved_bytes(params))

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        depth, height, _ = in_3d(params.kernel_size)
        form = product_constants("bf16.bf16" if parts(params) > 1 else "f16.f16") | {"PARTS": parts(params)}
        is_short = height * _line_products(params, variant) <= _MOST_UNROLLED_PRODUCTS
        constants = form | {
            **{name.upper(): variant[name] for name in ("row_tiles", "runs")},
            "OPERAND": "float",
            "STORES_HALVES": params.input.dtype is ks.DType.F16,
            "BAND_STEPS": _band_steps(params),
            "BAND_PAIRS": _band_pairs(params),
            "LINES": params.group_inputs * depth * height,
            "DILATION_Y": in_3d(params.dilation)[1],
            "UNROLL_LINES": "UNROLL" if is_short else '_Pragma("unroll 2")',
        }
        launch = _tiles(params, device, variant).launch("tensor_stencil.cl", constants, {"bands": _BANDS})
        arguments: dict[str, ks.Argument] = {
            **params.weights_arguments(),
            "bands": _BANDS,
            "band_pairs": _band_pairs(params),
            "zeros_before": lead(params) + (_RUN - 1) * params.stride[-1],
            "dilation_x": params.dilation[-1],
        }
        pairs = _all_pairs(params)
        packing = threads_launch("tensor_stencil_weights.cl", pairs, params.weights_constants() | form, arguments)
        return ks.Plan([launch], packing=[packing], packed={"bands": 4 * parts(params) * pairs})


def _band_steps(params: ks.ConvParams) -> int:
    return ks.ceil_div(lead(params) + (_RUN - 1) * params.stride[-1] + params.window[-1], _RUN)


def _band_pairs(params: ks.ConvParams) -> int:
    return _RUN * _band_steps(params) + (_RUN - 1) * params.stride[-1]


def _all_pairs(params: ks.ConvParams) -> int:
    return params.output.features * params.group_inputs * math.prod(params.kernel_size[:-1]) * _band_pairs(params)


def _line_products(params: ks.ConvParams, variant: ks.Variant) -> int:
    runs = variant["features"] * variant["row_tiles"] * variant["runs"]
    return 2 * runs * _band_steps(params) * (2 * parts(params) - 1)


def _tiles(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> PlaneTiles:
    size = variant["features"], _RUN * variant["row_tiles"] * variant["warps"], _RUN * variant["runs"]
    room = min(device.local_bytes, _MOST_LOCAL_BYTES) // (8 * parts(params))
    # The gap spreads the rows that are read together over the banks.
    return PlaneTiles(params, device, size, 32 * variant["warps"], room, vector_multiple=4, gap=2)


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [TensorStencil()]
