"""The layers to time: from a table, or drawn afresh, and the data for them."""

import csv
import math
import random
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

TABLE = Path(__file__).with_name("layers.csv")

INPUT_SCALE, WEIGHT_SCALE, INPUT_ZERO_POINT = 1 / 64, 1 / 64, 128


@dataclass(frozen=True)
class Layer:
    """Convolution + bias + ReLU. The families "batchnorm" and "local" are those operations instead."""

    family: str
    name: str
    dtype: str
    batch: int
    in_channels: int
    out_channels: int
    size: tuple[int, ...]
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...]
    groups: int
    transposed: bool
    data: str = "normal"

    @property
    def terms(self) -> int:
        return self.in_channels // self.groups * math.prod(self.kernel)

    @property
    def output_size(self) -> tuple[int, ...]:
        axes = zip(self.size, self.kernel, self.stride, self.padding, self.dilation, strict=True)
        if self.transposed:
            return tuple((n - 1) * s - 2 * p + (k - 1) * d + 1 for n, k, s, p, d in axes)
        return tuple((n + 2 * p - (k - 1) * d - 1) // s + 1 for n, k, s, p, d in axes)

    @property
    def output_elements(self) -> int:
        return self.batch * self.out_channels * math.prod(self.output_size)

    @property
    def operations(self) -> int:
        pixels = math.prod(self.size if self.transposed else self.output_size)
        return 2 * self.batch * pixels * self.out_channels * self.terms

    @property
    def output_scale(self) -> float:
        """For uint8 layers: spreads the results over the type's range."""
        return math.sqrt(self.terms) / 50

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """x as [batch, channels, *size], w and the bias. They are the same in every process."""
        rng = np.random.default_rng(0)
        channels = self.in_channels, self.out_channels
        first, second = channels if self.transposed else channels[::-1]
        x_shape = (self.batch, self.in_channels, *self.size)
        w_shape = (first, second // self.groups, *self.output_size * (self.family == "local"), *self.kernel)
        if self.dtype == "uint8":
            bias = rng.integers(-1000, 1000, self.out_channels, np.int32)
            return rng.integers(0, 256, x_shape, np.uint8), rng.integers(-128, 128, w_shape, np.int8), bias
        x = rng.standard_normal(x_shape, np.float32)
        if self.data != "normal":
            x = np.maximum(x, 0)
        if self.data == "object":  # a disc on a background of zeros
            x *= sum(axis**2 for axis in np.ix_(*(np.linspace(-1, 1, n) for n in self.size))) < 0.5
        w = rng.standard_normal(w_shape, np.float32) / np.float32(math.sqrt(self.terms))
        return x.astype(self.dtype), w.astype(self.dtype), rng.standard_normal(self.out_channels).astype(self.dtype)


def read_table(path: Path, only: Collection[str] | None = None) -> list[Layer]:
    """All its layers, or those with these names or families."""
    layers = []
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            axes = row["size"].count("x") + 1
            values: dict[str, Any] = {name: row[name] for name in ("family", "name", "dtype")}
            values |= {name: int(row[name]) for name in ("batch", "in_channels", "out_channels", "groups")}
            for name in "size", "kernel", "stride", "padding", "dilation":
                sizes = tuple(map(int, row[name].split("x")))
                values[name] = sizes * (axes // len(sizes))
            layers.append(Layer(**values, transposed=row["transposed"] == "1"))
    return [layer for layer in layers if not only or {layer.family, layer.name} & set(only)]


def redrawn(layer: Layer, seed: int) -> Layer:
    """A layer of the same kind with another batch, size and channel counts. A larger batch has smaller images."""
    rng = random.Random(f"{seed} {layer.family} {layer.name}")

    def varied(value: int) -> int:
        return max(round(value * 2 ** rng.uniform(-0.9, 0.6)), 2)

    if layer.groups > 1:
        groups = varied(layer.groups)
        channels = [count // layer.groups * groups for count in (layer.in_channels, layer.out_channels)]
    else:
        groups = 1
        channels = [count if count < 4 else varied(count) for count in (layer.in_channels, layer.out_channels)]
    batch = rng.choice([1, 1, 1, 2, 3, 5, 8, 16, 32])
    shrink = (layer.batch / batch) ** (0.7 / len(layer.size))
    size = tuple(max(varied(round(n * shrink)), 5, k) for n, k in zip(layer.size, layer.kernel, strict=True))
    name = f"{batch}x{channels[0]}x{'x'.join(map(str, size))} to {channels[1]}, k{'x'.join(map(str, layer.kernel))}"
    return replace(
        layer, name=name, batch=batch, in_channels=channels[0], out_channels=channels[1], size=size, groups=groups
    )
