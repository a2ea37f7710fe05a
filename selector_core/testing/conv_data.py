"""Data for convolutions: ordinary, and of each kind that fast algorithms get wrong."""

import math

import numpy as np

from ..convolution import ConvParams
from ..tensors import DType
from .operation import Arrays

FLOAT_KINDS = ("normal", "outliers", "sparse", "steps", "non-finite", "huge")
INTEGER_KINDS = ("normal", "extreme", "rectified")


def adjust_floats(params: ConvParams, data: Arrays, kind: str, rng: np.random.Generator) -> None:
    """Turn normal random data into the given kind, in place."""
    x, w = data["input"], data["weights"]
    pixels = (len(x), 1, *x.shape[2:])
    largest = float(np.finfo(params.input.dtype.numpy).max)
    if "input_factors" in data:
        data["input_factors"] = data["input_factors"].clip(-1, 1)  # so that huge values stay finite
    if kind == "outliers":
        x *= np.where(rng.random(pixels) < 0.03, min(1e8, largest / 8), 1)
    elif kind == "sparse":
        x *= rng.random(pixels) < 0.04
    elif kind == "steps":
        # Equal channels make every addition round alike, and one tap makes the bound as small as it can be.
        x[...] = (
            rng.uniform(1, 2) * rng.choice([-1, 1], pixels) * np.where(rng.random(pixels) < 0.2, rng.uniform(2, 15), 1)
        )
        w[...] = 0
        w.reshape(-1, params.taps)[:, rng.integers(params.taps)] = rng.uniform(1, 2)
        data.update({name: 0 * data[name] for name in {"bias", "residual"} & data.keys()})
    elif kind == "non-finite":
        x.flat[rng.integers(x.size, size=3)] = np.nan, np.inf, -np.inf
    elif kind == "huge":
        # No direct sum can overflow, but a transform can.
        x /= np.abs(x).max() * max(np.abs(w).max() * params.group_inputs * params.taps, 1)
        x *= 0.9 * largest


def adjust_integers(params: ConvParams, data: Arrays, kind: str, rng: np.random.Generator) -> None:
    """Give the quantisation sensible values. "extreme" has both operands at their limits."""
    tensors = params.tensors
    if kind == "extreme":
        for name in "input", "weights":
            limits = np.iinfo(tensors[name].dtype.numpy)
            data[name] = rng.choice([limits.min, limits.max], data[name].shape, p=rng.permutation([0.05, 0.95]))
    elif kind == "rectified":  # near the lowest value, as after a ReLU, but for a few pixels
        x, lowest = data["input"].astype(int), np.iinfo(tensors["input"].dtype.numpy).min
        data["input"] = np.where(rng.random((len(x), 1, *x.shape[2:])) < 0.03, x, lowest + (x - lowest) // 4)
    is_exact = params.real_type is DType.I32
    # Powers of two among the multipliers make ties.
    typical = 2.0 ** -round(math.log2(100 * math.sqrt(params.group_inputs * params.taps)))
    owners = {"input_zero_point": "input", "weight_zero_points": "weights", "output_zero_point": "output"}
    owners["sum_zero_point"] = "input"
    for name, values in data.items():
        if name in ("multipliers", "output_factors", "residual_scale", "sum_factor", "sum_scale"):
            scale = rng.choice([0.5, 1, 0.3, 1.7], values.shape) * (typical if name == "multipliers" else 1)
            data[name] = np.ones(values.shape) if is_exact else scale
        elif "zero_point" in name:
            owner = tensors[owners.get(name, "residual")].dtype
            lowest = 0 if owner is DType.U8 else -128
            is_unused = is_exact and name == "output_zero_point"
            data[name] = rng.integers(lowest, lowest + 256, values.shape) * (not is_unused)
