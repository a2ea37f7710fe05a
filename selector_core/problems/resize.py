"""The Params of resizing, with the meanings of ONNX's Resize."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .. import geometry
from ..line import Fields, read_sizes, write_sizes
from ..params import UnaryParams, spatial_axes
from ..tensors import TensorDesc

# The first four take the nearest pixel, and differ in how they round.
MODES = ("nearest", "nearest_ceil", "floor", "ceil", "linear", "cubic")
COORDINATES = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
_CUBIC_A = -0.75


class Sampling(NamedTuple):
    """Along one axis, output i lies at `origin + i * step` in the input. `blur` widens the filter."""

    origin: float = 0.0
    step: float = 1.0
    blur: float = 1.0

    @classmethod
    def of(cls, coordinates: str, inputs: int, outputs: int, scale: float, antialias: bool = False) -> Sampling:
        origin, step = 0.5 / scale - 0.5, 1 / scale
        match geometry.one_of(coordinates, COORDINATES, "coordinates"):
            case "half_pixel_symmetric":
                origin += (inputs - outputs / scale) / 2
            case "pytorch_half_pixel" if outputs == 1:
                origin = 0
            case "align_corners":
                origin, step = 0, (inputs - 1) / max(outputs - 1, 1)
            case "asymmetric":
                origin = 0
        return cls(float(origin), step, max(1 / scale, 1.0) if antialias else 1.0)


@dataclass(frozen=True, eq=False)
class ResizeParams(UnaryParams):
    """Taps beyond the border repeat it, or are left out. With a `fill`, outputs that lie outside take that value."""

    operation: ClassVar[str] = "resize"

    mode: str
    sampling: tuple[Sampling, ...]
    cubic_a: float
    excludes_outside: bool
    fill: float | None

    @classmethod
    def create(
        cls,
        x: TensorDesc,
        size: geometry.Sizes,
        mode: str = "nearest",
        sampling: Sequence[Sampling] | None = None,
        *,
        cubic_a: float = _CUBIC_A,
        excludes_outside: bool = False,
        fill: float | None = None,
    ) -> Self:
        size, mode = geometry.per_axis(size, spatial_axes(x), "size", 1), geometry.one_of(mode, MODES, "mode")
        sampling = tuple(sampling or _half_pixels(x, size))
        reach = 2 * max(x.space)
        if len(sampling) != len(size) or not all(
            np.isfinite(each).all() and 1 <= each.blur <= reach for each in sampling
        ):
            raise ValueError(
                f"sampling is {sampling}; expected finite numbers for each axis, and a blur from 1 to {reach}"
            )
        cubic_a = geometry.real_number(cubic_a, "cubic_a") if mode == "cubic" else _CUBIC_A
        fill = None if fill is None else geometry.real_number(fill, "fill")
        return cls(x, x.packed(shape=(*x.shape[:2], *size)), mode, sampling, cubic_a, bool(excludes_outside), fill)

    def along(self, axes: Collection[int], x: TensorDesc) -> ResizeParams:
        """The same resizing of another tensor, along only some of the spatial axes."""
        size = [(self.output if axis in axes else x).space[axis] for axis in range(len(x.space))]
        sampling = tuple(each if axis in axes else Sampling() for axis, each in enumerate(self.sampling))
        return replace(self, input=x, output=x.packed(shape=(*x.shape[:2], *size)), sampling=sampling)

    def keeps(self, axis: int) -> bool:
        return self.sampling[axis] == Sampling() and self.input.space[axis] == self.output.space[axis]

    def tap_count(self, axis: int) -> int:
        radius = {"linear": 1, "cubic": 2}.get(self.mode)
        return 1 if not radius or self.keeps(axis) else 2 * math.ceil(radius * self.sampling[axis].blur)

    def taps(self, axis: int) -> tuple[np.ndarray, np.ndarray]:
        """The input indices and their weights, as [tap, output]. An output that takes the fill has only zeros."""
        (origin, step, blur), size, count = self.sampling[axis], self.input.space[axis], self.tap_count(axis)
        places = origin + step * np.arange(self.output.space[axis])
        # What should be a whole or a half must not fall on the wrong side by rounding.
        halves = np.round(2 * places) / 2
        places = np.where(np.abs(places - halves) <= 1e-13 * (np.abs(places) + 1), halves, places)
        if count == 1:
            rounded = {
                "nearest": np.ceil(places - 0.5),
                "nearest_ceil": np.floor(places + 0.5),
                "ceil": np.ceil(places),
            }
            indices, weights = rounded.get(self.mode, np.floor(places))[None], np.ones((1, len(places)))
        else:
            indices = np.floor(places) + np.arange(1 - count // 2, 1 + count // 2)[:, None]
            weights = self._filter(np.abs(indices - places) / blur)
            weights *= ((indices >= 0) & (indices < size)) | (not self.excludes_outside)
            weights /= np.where((totals := weights.sum(axis=0)) == 0, 1, totals)
        weights *= ((places >= 0) & (places <= size - 1)) | (self.fill is None)
        return indices.clip(0, size - 1).astype(np.int64), weights

    def _filter(self, distances: np.ndarray) -> np.ndarray:
        return np.maximum(1 - distances, 0) if self.mode == "linear" else self.cubic_filter(distances, self.cubic_a)

    @staticmethod
    def cubic_filter(distances: np.ndarray, a: float = _CUBIC_A) -> np.ndarray:
        """Keys's, whose slope at a distance of 1 is `a`."""
        d = np.minimum(distances, 2)
        return (d - 1) * np.where(d < 1, (a + 2) * d * d - d - 1, a * (d - 2) ** 2)

    @property
    def operations(self) -> int:
        return 2 * self.output.size * math.prod(map(self.tap_count, range(len(self.sampling))))

    def __str__(self) -> str:
        is_usual = self.sampling == _half_pixels(self.input, self.output.space)
        return self._line(
            size=write_sizes(self.output.space),
            mode=self.mode,
            sampling=not is_usual and ",".join(":".join(map(repr, each)) for each in self.sampling),
            cubic_a=self.cubic_a != _CUBIC_A and repr(self.cubic_a),
            excludes_outside=self.excludes_outside,
            fill=self.fill is not None and repr(self.fill),
        )

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        x = fields.tensor("x")
        return cls.create(
            x,
            fields.take("size", read_sizes, x.space),
            fields.take("mode", str, "nearest"),
            fields.take("sampling", _read_sampling, None),
            cubic_a=fields.take("cubic_a", float, _CUBIC_A),
            excludes_outside=fields.flag("excludes_outside"),
            fill=fields.take("fill", float, None),
        )._with_out_field(fields)


def _half_pixels(x: TensorDesc, size: Sequence[int]) -> tuple[Sampling, ...]:
    return tuple(Sampling.of("half_pixel", old, new, new / old) for old, new in zip(x.space, size, strict=True))


def _read_sampling(text: str) -> list[Sampling]:
    return [Sampling(*map(float, axis.split(":"))) for axis in text.split(",")]
