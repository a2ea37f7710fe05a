"""Telling which activation a formula is. Exporters spell each in many ways, so this goes by its values."""

import functools

import numpy as np

import selector_core as ks

MOST_SPELLING_TERMS = 10

_CANDIDATES = [*map(ks.Activation.of, ("silu", "hardswish", "gelu", "gelu_tanh", "mish", "hardsigmoid", "relu6"))]
_MAGNITUDES = np.concatenate([np.linspace(0, 12, 1201)[1:], np.geomspace(1e-6, 1e12, 400)])
_PROBES = np.concatenate([-_MAGNITUDES, [0], _MAGNITUDES])
_TOLERANCE = (
    2e-7  # of the result, or of the probe up to 1 if that is more: the rounding of constants such as 1/6 in float32
)


@functools.lru_cache(maxsize=256)
def recognized(formula: ks.Formula) -> ks.Activation | None:
    values = formula.numpy(_PROBES)
    slope = float(-formula.numpy(np.array([-1.0]))[0])
    for candidate in [*_CANDIDATES, *([ks.Activation.of("leaky_relu", slope)] if np.isfinite(slope) else [])]:
        expected = _values_of(candidate)
        limit = _TOLERANCE * np.maximum(np.abs(expected), np.abs(_PROBES).clip(max=1))
        if np.all(np.abs(values - expected) <= limit):
            return candidate
    return None


@functools.lru_cache(maxsize=64)
def _values_of(activation: ks.Activation) -> np.ndarray:
    return activation.numpy(_PROBES)
