"""Whether an engine's result is right."""

import numpy as np

from .layers import INPUT_SCALE, WEIGHT_SCALE, Layer

_TOLERANCES = {"float16": 1e-3, "float32": 1e-5, "float64": 1e-13}


def is_close(result: np.ndarray, expected: np.ndarray, tolerance: float) -> bool:
    """By the relative L2 error. A result with NaN is not."""
    if result.shape != expected.shape:
        return False
    return bool(np.linalg.norm(result - expected) <= tolerance * np.linalg.norm(expected))


def is_right(layer: Layer, result: np.ndarray, exact: np.ndarray) -> bool:
    """`exact` is in float64. For a uint8 layer it holds the sums, before they are scaled and rounded."""
    if layer.dtype != "uint8":
        return is_close(result, exact, _TOLERANCES[layer.dtype])
    expected = np.rint(exact * INPUT_SCALE * WEIGHT_SCALE / layer.output_scale).clip(0, 255)
    return bool(np.abs(result - expected).max() <= 1)
