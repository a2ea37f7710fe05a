"""Local convolution at the speed of reading its weights."""

import math

import selector_core as ks

from .support import FLOAT_TYPES, built_in_source, conv_key, even_part, in_3d
from .support.jobs import LARGEST_SCRATCH_BYTES, worker_plan

_MOST_IMAGES = 32
_LONGEST_ROW = 2048  # weights for one channel of a job


class Local(ks.Kernel):
    name = "local"
    key = conv_key(ks.Feature.LOCAL, weights_types=FLOAT_TYPES)

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        if not params.local:
            return "needs a filter for each output position, got one for all"
        if not params.weights.is_contiguous_from(params.output.rank - 1):
            return f"needs each row of filters to be contiguous, got pitches {params.weights.pitches}"
        if (nbytes := params.group_inputs * params.taps * params.real_type.size) > LARGEST_SCRATCH_BYTES // 16:
            return f"one window takes {nbytes} bytes, above the limit of {LARGEST_SCRATCH_BYTES // 16}"
        return None

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        gathered = params.output.size * params.taps * (1 + params.group_inputs / params.group_outputs)
        return ks.estimate_seconds(device, params.operations + 32 * gathered, params.nbytes, efficiency=0.5)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        width, real = device.vector_width(params.real_type), params.real_type
        *rows, length = in_3d(params.output.space)
        windows_in_cache = device.cache_bytes // 2 // (params.group_inputs * params.taps * real.size)
        images = even_part(params.output.batch, min(_MOST_IMAGES, windows_in_cache // min(length, 4)))
        positions = even_part(length, min(windows_in_cache // images, _LONGEST_ROW // params.taps))
        row_pitch = ks.round_up(positions * params.taps, width)
        tile_images, tile_features = min(images, 4), min(params.group_outputs, 2 if images > 1 else 4)
        boxes = (
            ks.ceil_div(params.output.batch, images),
            params.groups,
            *rows,
            ks.ceil_div(length, positions),
        )

        weights, outer = params.weights, params.output.rank - 1
        filters = ks.TensorDesc(
            weights.dtype,
            (*weights.shape[:outer], length * params.taps),
            ks.Layout.STRIDED,
            (*weights.pitches[:outer], 1),
            weights.offset,
        )
        constants = params.constants(width) | {
            "TILE_IMAGES": tile_images,
            "TILE_FEATURES": tile_features,
            "FLIP": params.flip,
        }
        arguments = params.arguments()
        arguments |= {
            "filters": ks.Operand("weights", filters),
            "taps": params.taps,
            "box": (images, 1, 1, 1, positions),
            "boxes": boxes,
            "row_pitch": row_pitch,
        }
        scratch = {
            "windows": (real.c_name, images * params.group_inputs * row_pitch),
            "products": (real.c_name, tile_images * tile_features * row_pitch),
        }
        return worker_plan(
            built_in_source("local.cl"),
            device,
            params,
            math.prod(boxes),
            constants,
            arguments,
            scratch,
            "local_filters",
        )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Local()]
