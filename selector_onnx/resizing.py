"""What the inputs and attributes of a Resize node mean, for a kernel or for the host."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

import selector_core as ks

from .axes import from_front

_NEAREST = {"round_prefer_floor": "nearest", "round_prefer_ceil": "nearest_ceil", "floor": "floor", "ceil": "ceil"}


class Resizing(NamedTuple):
    shape: tuple[int, ...]
    sampling: dict[int, ks.Sampling]  # along the axes that change
    options: dict[str, Any]  # the other arguments of ResizeParams.create

    @property
    def picks_pixels(self) -> bool:
        return self.options["mode"] in _NEAREST.values() and self.options["fill"] is None


def resizing(
    shape: tuple[int, ...],
    roi: np.ndarray | None = None,
    scales: np.ndarray | None = None,
    sizes: np.ndarray | None = None,
    *,
    mode: str = "nearest",
    nearest_mode: str = "round_prefer_floor",
    coordinate_transformation_mode: str = "half_pixel",
    axes: Sequence[int] = (),
    antialias: int = 0,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
    keep_aspect_ratio_policy: str = "stretch",
) -> Resizing:
    axes = [from_front(axis, len(shape)) for axis in axes or range(len(shape))]
    old, coordinates = [shape[axis] for axis in axes], coordinate_transformation_mode
    new, factors = _new_sizes(old, scales, sizes, keep_aspect_ratio_policy)
    is_crop, changed = coordinates == "tf_crop_and_resize", {}
    regions = np.reshape(roi, (2, -1)).T.tolist() if is_crop and roi is not None else [(0, 1)] * len(axes)
    for axis, size, wanted, factor, region in zip(axes, old, new, factors, regions, strict=True):
        if not (size and wanted):
            continue
        if is_crop:
            each = _crop_sampling(size, wanted, region)._replace(blur=max(1 / factor, 1) if antialias else 1)
        elif coordinates.lower() == "tf_half_pixel_for_nn":  # `read` may have put it in capitals
            each = ks.Sampling(0.5 / factor, 1 / factor) if factor != 1 else ks.Sampling()
        else:
            each = ks.Sampling.of(coordinates, size, wanted, factor, bool(antialias))
        if wanted != size or (size > 1 and each != ks.Sampling()):
            changed[axis] = each
    options = {
        "mode": _NEAREST.get(nearest_mode, nearest_mode) if mode == "nearest" else mode,
        "cubic_a": cubic_coeff_a,
        "excludes_outside": bool(exclude_outside),
        "fill": extrapolation_value if is_crop else None,
    }
    return Resizing(tuple((dict(enumerate(shape)) | dict(zip(axes, new, strict=True))).values()), changed, options)


def _new_sizes(
    old: list[int], scales: np.ndarray | None, sizes: np.ndarray | None, policy: str
) -> tuple[list[int], list[float]]:
    """The sizes, and the scales."""
    if sizes is None or not sizes.size:
        factors = [] if scales is None else scales.astype(float).tolist()
        if len(factors) != len(old) or not all(0 < each < math.inf for each in factors):
            raise ValueError(f"the scales are {factors}; expected {len(old)} positive, finite numbers")
        meant = list(map(_simplest_fraction, factors))
        return [int(size * each) for size, each in zip(old, meant, strict=True)], list(map(float, meant))
    new = sizes.tolist()
    factors = [wanted / max(size, 1) for wanted, size in zip(new, old, strict=True)]
    if policy == "stretch":
        return new, factors
    factor = min(factors) if policy == "not_larger" else max(factors)
    return [int(factor * size + 0.5) for size in old], [factor] * len(old)


def _simplest_fraction(scale: float) -> Fraction:
    """In float32, 0.7 is a little less than that, yet ten pixels are meant to become seven."""
    simple = Fraction(scale).limit_denominator(4096)
    return simple if np.float32(float(simple)) == scale else Fraction(scale)


def _crop_sampling(old: int, new: int, region: Sequence[float]) -> ks.Sampling:
    first, last = (end * (old - 1) for end in region)
    return ks.Sampling(first, (last - first) / (new - 1)) if new > 1 else ks.Sampling((first + last) / 2)
