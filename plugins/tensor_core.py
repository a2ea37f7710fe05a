"""Convolution as a matrix product on NVIDIA's tensor cores: float16, 8-bit integers, and float32 split in two."""

import dataclasses
import itertools
from collections.abc import Iterator

import selector_core as ks

from .support import even_part, weight_passes
from .support.bundles import bundle_sizes, phase_taps, product_refusal
from .support.jobs import packing_plan
from .support.ptx import TENSOR_CORE_KEY, parts, product_constants
from .support.threads import overlapped, threads_launch
from .support.warp_tiling import WarpTiling, chunk_channels

_SHAPE = "warp_groups", "warp_rows", "warp_columns", "row_tiles", "column_tiles"
# A work-group's rows and columns of warps, and a warp's tiles of 16 pixels and of 8 features.
_BY_WARPS = list(itertools.product([(4, 1), (8, 1), (2, 2), (4, 2), (2, 4)], [(2, 2), (2, 4), (4, 4), (2, 8)]))
_ROW_TILES = {2: (2, 4), 4: (2, 4), 8: (1, 2, 3), 10: (1,), 12: (1, 2), 16: (1, 2), 24: (1,), 32: (1,)}  # by columns
_GROUP_TILES = [(rows, columns) for columns, choices in _ROW_TILES.items() for rows in choices]
_BY_WARP_GROUPS = list(itertools.product([(4, 1), (8, 1), (4, 2), (12, 1), (16, 1)], _GROUP_TILES))


class TensorCore(ks.Kernel):
    name = "tensor_core"
    key = dataclasses.replace(TENSOR_CORE_KEY, features=[*TENSOR_CORE_KEY.features, ks.Feature.TRANSPOSED])

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        x, w = params.input.dtype, params.weights.dtype
        if w.size > x.size:
            return f"needs weights no wider than x, got {w} and {x}"
        return product_refusal(params, self.variants(params, device))

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        has_groups = ks.DeviceFeature.WARP_GROUPS in device.features
        for groups in bundle_sizes(params, (16, 32, 64)):
            chunks = ks.ceil_div(groups * params.group_inputs, chunk_channels(params))
            features = ks.round_up(groups * params.group_outputs, 16)
            pieces = (2, 4, 8) if phase_taps(params) > 1 else (8, 16)
            slabs = sorted({even_part(chunks, count // parts(params)) for count in pieces})
            for warps, tiles in _BY_WARP_GROUPS if has_groups else _BY_WARPS:
                if not min(features, 64) <= 16 * warps[1] * tiles[1] < 3 * features:
                    continue
                for slab, keeps_weights, resident in itertools.product(slabs, (1, 0), (1, 2, 3)):
                    variant = dict(zip(_SHAPE, (int(has_groups), *warps, *tiles), strict=True))
                    variant |= {"slab_chunks": slab, "keeps_weights": keeps_weights}
                    variant |= {"resident_groups": resident, "bundle_groups": groups}
                    if WarpTiling(params, device, variant).fits:
                        yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return overlapped(device, WarpTiling(params, device, variant).seconds(), params.nbytes)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        tiling = WarpTiling(params, device, variant)
        product, packing = tiling.product, _packing(params, tiling)
        constants = {
            **product.constants(tiling.width, splits_floats=parts(params) > 1),
            **_form_constants(params),
            **tiling.constants(),
            **(_group_product(params, variant["column_tiles"]) if variant["warp_groups"] else {}),
            "STORED": {1: "uchar", 2: "ushort", 4: "uint"}[params.input.dtype.size],
        }
        arguments = product.arguments() | {"jobs": product.jobs}
        arguments |= {name: ks.Pointer(name, "uint4" if name == "panels" else "int") for name in packing.packed}
        items = tiling.work_groups * tiling.threads
        launch = threads_launch("tensor_core.cl", items, constants, arguments, tiling.threads)
        return packing + ks.Plan([launch], tables=product.tables())


def _packing(params: ks.ConvParams, tiling: WarpTiling) -> ks.Plan:
    product = tiling.product
    packed = {"panels": product.packed_weights * params.input.dtype.size * weight_passes(params)}
    items = {"tensor_core_weights": product.packed_weights * 4 // product.chunk_channels}
    if weight_passes(params) > 1:
        items["tensor_core_corrections"] = product.panels * product.block_features
        packed |= {"corrections": 4 * items["tensor_core_corrections"], "passes": 4}
    constants = params.weights_constants() | product.weights_constants() | _form_constants(params)
    constants["RUN_WIDTH"] = tiling.weights_run
    arguments = params.weights_arguments() | product.weights_arguments()
    arguments |= {name: ks.Pointer(name, "uint" if name == "panels" else "int") for name in packed}
    source = "tensor_core_weights.cl"
    launches = [threads_launch(source, count, constants, arguments, entry=entry) for entry, count in items.items()]
    return packing_plan(ks.Plan(launches), **packed)


def _form_constants(params: ks.ConvParams) -> dict[str, ks.Constant]:
    return product_constants(_operand_types(params)) | {"PARTS": parts(params), "MOST_PASSES": weight_passes(params)}


def _operand_types(params: ks.ConvParams) -> str:
    if params.is_integer:
        are_unsigned = (
            params.input.dtype is ks.DType.U8,
            params.weights.dtype is ks.DType.U8 and weight_passes(params) == 1,
        )
        return ".".join("u8" if is_unsigned else "s8" for is_unsigned in are_unsigned)
    return "bf16.bf16" if parts(params) > 1 else "f16.f16"


def _group_product(params: ks.ConvParams, column_tiles: int) -> dict[str, ks.Constant]:
    """The instruction has an operand for each sum, which the C preprocessor cannot count out."""
    count = 4 * column_tiles
    sums, rows = (", ".join(f"%{i}" for i in numbers) for numbers in (range(count), range(count, count + 4)))
    form = f"m64n{8 * column_tiles}k{2 * chunk_channels(params)}.{'s32' if params.is_integer else 'f32'}"
    options = "1" if params.is_integer else "1, 1, 1, 0"  # add to the sums; neither negate nor transpose
    return {
        "WARP_GROUPS": True,
        "GROUP_PRODUCT": f'"{form}.{_operand_types(params)} {{{sums}}}, {{{rows}}}, %{count + 4}, {options};"',
        "GROUP_SUMS": ", ".join(f"SUM_REGISTER(sums[{i}])" for i in range(count)),
    }


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [TensorCore()]
