"""Reading an image between its pixels, at places that come with the data, or for a size that does."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

import selector_core as ks

from ..axes import along
from ..resizing import resizing

type Taps = tuple[np.ndarray, np.ndarray]  # the indices and the weights along one axis

_GRID_MODES, _GRID_PADDINGS = ("linear", "nearest", "cubic"), ("zeros", "border", "reflection")
_MOST_SAMPLES = 1 << 16  # along a side of a region


def resize(x: np.ndarray, *others: np.ndarray | None, **attributes: Any) -> np.ndarray:
    """onnx's reference takes the wrong pixels for some sizes, such as from 30 to 22."""
    plan, result, is_outside = resizing(x.shape, *others, **attributes), x, np.zeros((), bool)
    if not (x.size and math.prod(plan.shape)):
        return np.zeros(plan.shape, x.dtype)
    for axis, sampling in plan.sampling.items():
        line, shape = ks.TensorDesc.dense(ks.DType.F64, (1, 1, x.shape[axis])), along(x.shape, axis, -1)
        params = ks.ResizeParams.create(line, size=[plan.shape[axis]], sampling=[sampling], **plan.options)
        indices, weights = params.taps(0)
        is_outside = is_outside | ~weights.any(0).reshape(shape)
        taps, weights = np.moveaxis(result.take(indices, axis), axis, 0), weights.reshape(len(weights), *shape)
        result = taps[0] if plan.picks_pixels else np.where(weights, taps * weights, 0).sum(0)
    if plan.picks_pixels:
        return result
    result = np.where(is_outside, plan.options["fill"] or 0, result)
    if x.dtype.kind in "iu":
        result = np.rint(result).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return result.astype(x.dtype)


def roi_align(
    x: np.ndarray,
    regions: np.ndarray,
    images: np.ndarray,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> np.ndarray:
    real, is_centred = np.promote_types(x.dtype, np.float32), coordinate_transformation_mode == "half_pixel"
    corners = regions.astype(real).reshape(-1, 2, 2)[..., ::-1] * spatial_scale - 0.5 * is_centred
    starts, sides = corners[:, 0].T, np.maximum(corners[:, 1] - corners[:, 0], -math.inf if is_centred else 1).T
    axes = zip(starts, sides, (output_height, output_width), x.shape[2:], strict=True)
    along_y, along_x = (_bin_taps(*axis, sampling_ratio) for axis in axes)
    pixels, pool = np.moveaxis(x, 1, -1), _mean_of_bins if mode.lower() == "avg" else _largest_of_bins
    result = np.empty((len(images), output_height, output_width, x.shape[1]), x.dtype)
    for out, image, rows, columns in zip(result, images.tolist(), along_y, along_x, strict=True):
        out[:] = pool(pixels[image], rows, columns)
    return np.moveaxis(result, -1, 1)


def _bin_taps(starts: np.ndarray, sides: np.ndarray, bins: int, size: int, ratio: int) -> list[Taps]:
    """For each region, as [bin, tap]. Each sample in a bin has two taps, which count only on or beside the image."""
    steps, found = sides / bins, dict[int, Taps]()
    counts = np.full(len(steps), ratio) if ratio > 0 else np.ceil(np.nan_to_num(steps)).clip(0)
    if counts.max(initial=0) * bins > _MOST_SAMPLES:
        raise ValueError(f"a region has {counts.max() * bins:g} samples along a side; expected at most {_MOST_SAMPLES}")
    for count in np.unique(counts).astype(int).tolist():
        [chosen] = np.nonzero(counts == count)
        start, step = starts[chosen, None, None], steps[chosen, None, None]
        ranks, samples = (np.arange(n, dtype=steps.dtype) for n in (bins, max(count, 1)))
        places = start + ranks[:, None] * step + (samples + 0.5) * step / max(count, 1)
        is_counted = (places >= -1) & (places <= size) & (count > 0)
        share, low = np.modf(np.nan_to_num(places).clip(0, size - 1))
        indices = np.concatenate([low, np.minimum(low + 1, size - 1)], -1).astype(np.intp)
        weights = np.concatenate([(1 - share) * is_counted, share * is_counted], -1)
        found |= zip(chosen.tolist(), zip(indices, weights, strict=True), strict=True)
    return [found[region] for region in range(len(steps))]


def _mean_of_bins(pixels: np.ndarray, rows: Taps, columns: Taps) -> np.ndarray:
    """A product with a matrix along each axis, of just the part that the region covers."""
    (top, by_rows), (left, by_columns) = _averaging(*rows), _averaging(*columns)
    part = pixels[top : top + by_rows.shape[1], left : left + by_columns.shape[1]]
    part = part if part.strides[-1] == part.itemsize else part.copy()
    return by_columns @ (by_rows @ part.swapaxes(0, 1)).swapaxes(0, 1)


def _averaging(indices: np.ndarray, weights: np.ndarray) -> tuple[int, np.ndarray]:
    """The first pixel that is read, and the matrix from those that follow to the bins."""
    first, (bins, taps) = indices.min(), indices.shape
    length = indices.max() + 1 - first
    places = indices + np.arange(-first, bins * length - first, length)[:, None]
    sums = np.bincount(places.ravel(), weights.ravel(), bins * length)
    return first, (sums.reshape(bins, length) * (2 / taps)).astype(weights.dtype)


def _largest_of_bins(pixels: np.ndarray, rows: Taps, columns: Taps) -> np.ndarray:
    """ONNX takes the largest of the weighted taps, and not of the samples."""
    weights = np.multiply.outer(rows[1], columns[1])[..., None]
    return np.asarray((pixels[rows[0][..., None, None], columns[0]] * weights).max((1, 3)))


def grid_sample(
    x: np.ndarray, grid: np.ndarray, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> np.ndarray:
    real, mode = np.result_type(x, grid, np.float32), mode.removeprefix("bi")
    if mode not in _GRID_MODES or padding_mode not in _GRID_PADDINGS:
        raise ValueError(f"the modes are {mode!r} and {padding_mode!r}; expected {_GRID_MODES} and {_GRID_PADDINGS}")
    if len(grid) != len(x):
        raise ValueError(f"x has shape {x.shape} and the grid {grid.shape}; expected the same batch")
    axes = zip(np.moveaxis(grid.astype(real), -1, 0)[::-1], x.shape[2:], strict=True)
    taps = [_grid_taps(places, size, mode, padding_mode, bool(align_corners)) for places, size in axes]
    pixels, images = np.moveaxis(x, 1, -1), np.arange(len(x)).reshape(-1, *[1] * len(taps))
    total = np.zeros((*grid.shape[:-1], x.shape[1]), real)
    for corner in itertools.product(*taps):
        indices, weights = zip(*corner, strict=True)
        values, weight = pixels[images, *indices].astype(real, copy=False), np.prod(weights, 0)
        values[weight == 0] = 0  # an infinity must not leak into the padding
        total += np.multiply(values, weight[..., None], out=values)
    return np.moveaxis(total.astype(x.dtype, copy=False), -1, 1)


def _grid_taps(places: np.ndarray, size: int, mode: str, padding: str, is_aligned: bool) -> list[Taps]:
    """`places` run from -1 to 1 across the image."""
    places = (places + 1) / 2 * (size - 1) if is_aligned else ((places + 1) * size - 1) / 2
    low, high = (0, size - 1) if is_aligned else (-0.5, size - 0.5)

    def inside(at: np.ndarray) -> np.ndarray:
        if padding == "reflection" and high > low:
            at = high - abs((at - low) % (2 * (high - low)) - (high - low))
        return np.nan_to_num(at).clip(0, size - 1).astype(np.intp)

    whole = np.rint(places) if mode == "nearest" else np.floor(places)
    share = places - whole
    if mode == "cubic":
        weights = {offset: ks.ResizeParams.cubic_filter(abs(share - offset)) for offset in (-1, 0, 1, 2)}
    else:
        weights = {"nearest": {0: np.ones_like(share)}, "linear": {0: 1 - share, 1: share}}[mode]
    taps = [(inside(whole + offset), whole + offset, weight) for offset, weight in weights.items()]
    return [(index, np.where(index == at, weight, 0) if padding == "zeros" else weight) for index, at, weight in taps]


FUNCTIONS: dict[str, Callable[..., Any]] = {"GridSample": grid_sample, "Resize": resize, "RoiAlign": roi_align}
