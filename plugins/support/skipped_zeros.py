"""Float sums of a 1x1 filter that skip the input's zeros. See skipped_zeros.h."""

import selector_core as ks

from .tile import RegisterTile

FEATURES = 64  # of a block: eight vectors of sums keep both multipliers busy, and their weights fit the first cache
_CHUNK = 64  # channels. Fewer than one chunk gain nothing.
_FEWEST_PIXELS = 16  # of a box, which share the cost of fetching and checking the weights


def suits(params: ks.ConvParams, tile: RegisterTile, box_pixels: int, job_features: int) -> bool:
    """It needs a core that loads vectors as quickly as it multiplies them, which was measured only for eight lanes."""
    is_plain = params.taps == 1 and not params.transposed and params.sum_type is ks.DType.F32
    has_channels = params.group_inputs >= _CHUNK and not params.group_inputs % tile.width
    is_large = box_pixels >= _FEWEST_PIXELS and min(job_features, params.group_outputs) >= FEATURES
    return is_plain and (tile.width, tile.vectors) == (8, 2) and has_channels and is_large


def scratch(channels: int, pixels: int) -> dict[str, tuple[str, int]]:
    return {"masks": ("long", pixels * ks.ceil_div(channels, _CHUNK)), "sparse_sums": ("float", pixels * FEATURES)}
