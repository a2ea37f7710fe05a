"""Convolution as a matrix product, in plain OpenCL C for any GPU: any geometry, type and layout."""

import itertools
from collections.abc import Iterator

import selector_core as ks

from .support import conv_key
from .support.bundles import Product, bundle_sizes, product_refusal
from .support.threads import busy_seconds, threads_launch

_WIDTH = 4
_TILES = (8, 2), (8, 1), (4, 2), (4, 1)  # a work-item's rows, and its vectors of features
_MOST_LOCAL_BYTES = 32 << 10  # leaves room for other work-groups, which run while this one stages


class Gemm(ks.Kernel):
    name = "gemm"
    key = conv_key(ks.Feature.QUANTIZED | ks.Feature.TRANSPOSED, device=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        return product_refusal(params, self.variants(params, device))

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        threads = [count for count in (64, 128, 256) if count <= device.max_work_group_size]
        for groups in bundle_sizes(params, (4, 16)):
            chunks, vectors = (ks.ceil_div(groups * n, _WIDTH) for n in (params.group_inputs, params.group_outputs))
            slabs = sorted({min(chunks, most) for most in (1, 2, 4, 8)})
            for (rows, runs), count, columns, slab in itertools.product(_TILES, threads, (1, 2, 4, 8, 16), slabs):
                variant = {"rows": rows, "runs": runs, "threads": count, "columns": columns}
                variant |= {"slab_chunks": slab, "bundle_groups": groups}
                if min(vectors, 8) <= runs * columns < 2 * vectors and _product(params, device, variant).fits:
                    yield variant

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        product = _product(params, device, variant)
        rows, runs, threads = variant["rows"], variant["runs"], variant["threads"]
        multiplying = product.entries * (rows * runs * _WIDTH**2 + 5 * rows + 6 * runs * _WIDTH + 6)
        staging = product.patch_pixels * product.slab_chunks / threads * (40 if params.input.unit_axis == 1 else 60)
        instructions = product.slabs * (multiplying + staging + 150) + rows * (25 + 25 * runs) + 400
        instructions *= 2 if params.sum_type is not ks.DType.F32 else 1
        writing = 3.3 * params.output.nbytes / device.bytes_per_second  # little else runs while a work-group writes
        return busy_seconds(device, instructions, product.jobs * threads, params.nbytes) + writing

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        product = _product(params, device, variant)
        constants = product.constants(_WIDTH) | {name.upper(): variant[name] for name in ("rows", "runs", "columns")}
        constants |= {"PIXEL_CHUNKS": product.pixel_units, "HAS_WHOLE_CHUNKS": product.inputs % _WIDTH == 0}
        arguments = product.arguments() | {"panels": ks.Pointer("panels", "VECTOR(SUM)")}
        launch = threads_launch("gemm.cl", product.jobs * variant["threads"], constants, arguments, variant["threads"])

        constants = params.weights_constants() | product.weights_constants()
        arguments = params.weights_arguments() | product.weights_arguments()
        arguments |= {"panels": ks.Pointer("panels", "SUM")}
        return ks.Plan(
            [launch],
            tables=product.tables(),
            packing=[threads_launch("gemm_weights.cl", product.packed_weights, constants, arguments)],
            packed={"panels": product.packed_weights * params.sum_type.size},
        )


def _product(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> Product:
    slab_chunks, columns = variant["slab_chunks"], variant["columns"]
    pixel_chunks = slab_chunks | 1  # an odd pitch spreads neighbouring pixels over the banks
    rows = variant["threads"] // columns * variant["rows"]
    room = min(device.local_bytes, _MOST_LOCAL_BYTES) - 4 * params.taps * slab_chunks - 64
    return Product(
        params,
        rows=rows,
        block_features=columns * variant["runs"] * _WIDTH,
        bundle_groups=variant["bundle_groups"],
        chunk_channels=_WIDTH,
        slab_chunks=slab_chunks,
        pixel_units=pixel_chunks,
        chunk_units=1,
        most_pixels=max(room, 0) // (pixel_chunks * _WIDTH * params.sum_type.size + 4),
    )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Gemm()]
