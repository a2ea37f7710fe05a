"""Large image filters and large depthwise filters, through a guarded Fourier transform of each column."""

import itertools
from collections.abc import Iterator

import selector_core as ks

from .support import FLOAT_TYPES, built_in_source, conv_key, even_part, in_3d
from .support.fourier import Fourier
from .support.jobs import packing_plan, worker_plan, worker_seconds
from .support.planes import Planes
from .support.toom_cook import ToomCook
from .support.transforms import ADDITION_ROUNDOFFS, ALLOWED_ROUNDOFFS, TRANSFORM_ROUNDOFFS, transform_constants

_HEIGHTS = range(5, max(Fourier.PIXEL_COUNTS) * 7 // 8)
_MOST_TERMS = 128  # of a sum along x. Longer ones round so much that the guard would reject ordinary data.
_TILES = (1, 4), (1, 7), (1, 8), (2, 4), (4, 3)  # features and vectors
_ERROR_GAIN = 2.8  # the most that the points' errors add up to, as independent ones: for a wave of one frequency
_PACKED = {name: ks.Pointer(name, "REAL") for name in ("filters", "filter_sums")}


class Spectral(ks.Kernel):
    name = "spectral"
    key = conv_key(ks.Feature(0), weights_types=FLOAT_TYPES)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if max(*params.stride[-2:], *params.dilation[-2:]) > 1:
            return f"needs a stride and dilation of 1 in a plane, got {params.stride} and {params.dilation}"
        if (height := in_3d(params.kernel_size)[1]) not in _HEIGHTS:
            return f"takes filters of {_HEIGHTS[0]} to {_HEIGHTS[-1]} rows, got {height}"
        if _terms(params) > _MOST_TERMS:
            return f"takes at most {_MOST_TERMS} weights for each row of a filter, got {_terms(params)}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> Iterator[ks.Variant]:
        taps, length = params.kernel_size[-2], params.output.space[-1]
        sizes = [size for size in Fourier.PIXEL_COUNTS if taps * 8 / 7 < size <= taps * 5]
        tiles = [tile for tile in _TILES if tile[0] <= params.group_outputs]
        widths = sorted({min(pixels, length) for pixels in (112, 240, 496)})
        for size, (features, vectors), box_pixels in itertools.product(sizes, tiles, widths):
            yield {"transform": size, "tile_features": features, "tile_vectors": vectors, "box_pixels": box_pixels}

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        planes, transform, vectors = _blocking(params, device, variant)
        features, tile_vectors, taps = variant["tile_features"], variant["tile_vectors"], params.kernel_size[-1]
        loads = features * taps + 1.5 * (taps + (tile_vectors - 1) * min(taps, planes.width))
        of_tile = planes.count * max(features * tile_vectors * taps / 2, loads / 2, 4 * taps) + features * tile_vectors
        tiles = transform.points * ks.ceil_div(params.group_outputs, features) * vectors / tile_vectors
        of_column = transform.points * transform.cycles_per_point
        cycles = tiles * of_tile + planes.count * planes.staged_vectors * (of_column + 1.5 * transform.pixels)
        cycles += params.group_outputs * vectors * (of_column + 2.5 * transform.outputs + 10)
        nbytes = (planes.count + features) * transform.points * planes.row_pitch * params.real_type.size
        slowness = 0.9 + 0.1 * (nbytes > 32 << 10) + 0.5 * min(nbytes / device.cache_bytes, 1)
        if vectors * planes.width < params.output.space[-1]:  # each part of a row starts with a cache miss
            cycles += 50 * (transform.pixels + params.group_outputs * transform.outputs)
        return worker_seconds(device, params, planes.jobs, (cycles + planes.moving_cycles() + 200) * slowness)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        planes, transform, _ = _blocking(params, device, variant)
        real, identity = params.real_type, (ToomCook(1, 1), 1)
        macros = transform_constants((identity, (transform, transform.taps), identity), real)
        constants = macros | {
            "PLANES": planes.count,
            "FILTER_WIDTH": params.kernel_size[-1],
            "TILE_FEATURES": variant["tile_features"],
            "TILE_VECTORS": variant["tile_vectors"],
        }
        # The weights, the input and the products are each transformed.
        roundoffs = _ERROR_GAIN * (3 * TRANSFORM_ROUNDOFFS + ADDITION_ROUNDOFFS * _terms(params))
        rows = {
            "spectra": planes.count * transform.points,
            "products": variant["tile_features"] * transform.points,
            "results": transform.outputs,
            "magnitudes": 2,
        }
        scratch = {name: (real.c_name, count * planes.row_pitch) for name, count in rows.items()}
        launch = planes.plan(
            "spectral.cl", constants, _PACKED | {"largest_step": ALLOWED_ROUNDOFFS / roundoffs}, scratch
        )

        features, source = params.output.features, built_in_source("spectral_weights.cl")
        constants, arguments = params.weights_constants(planes.width) | macros, params.weights_arguments() | _PACKED
        return launch + packing_plan(
            worker_plan(source, device, params.weights, features, constants, arguments),
            filters=features * rows["spectra"] * ks.round_up(params.kernel_size[-1], planes.width) * real.size,
            filter_sums=features * real.size,
        )


def _terms(params: ks.ConvParams) -> int:
    return params.group_inputs * params.taps // params.kernel_size[-2]


def _blocking(params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> tuple[Planes, Fourier, int]:
    """Also the vectors that are multiplied in each row of a box."""
    taps, length, width = params.kernel_size[-2], params.output.space[-1], device.vector_width(params.real_type)
    transform = Fourier(variant["transform"] - taps + 1, taps)
    pixels = even_part(length, variant["box_pixels"], variant["tile_vectors"] * width)
    box, direct_tile = (transform.outputs, min(pixels, length)), (min(transform.outputs, 8), 1)
    return Planes(params, device, box, direct_tile, pixels), transform, pixels // width


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Spectral()]
