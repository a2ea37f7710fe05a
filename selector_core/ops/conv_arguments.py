"""Reading a convolution's arguments, in all the forms that users may give them."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..activations import Activation
from ..geometry import flag, whole_number
from ..runtime.host_arrays import TORCH
from ..tensors import DType, Layout
from .conv_settings import ConvSettings
from .operands import as_array, to_numpy
from .quantization import Quantization
from .tensor import Tensor

_SIMPLE_TYPES = frozenset({type(None), bool, int, str, tuple, list})


def read_arguments(
    w: Any,
    bias: Any,
    *,
    groups: int = 1,
    activation: Any = None,
    quantization: Quantization | None = None,
    layout: str | Layout | None = None,
    out_layout: str | Layout | None = None,
    out_dtype: Any = None,
    **geometry: Any,
) -> tuple[ConvSettings, dict[str, Any]]:
    """The settings, and the arrays that go with them: weights, bias, slopes and scales."""
    groups = whole_number(groups, "groups", 1)
    if is_split := isinstance(w, list | tuple) and len(w) > 0 and all(getattr(part, "ndim", 0) > 2 for part in w):
        if groups not in (1, len(w)):
            raise ValueError(f"groups is {groups}; expected {len(w)}, as w is a list of that many arrays")
        groups, w = len(w), _joined(w, "w")
        if isinstance(bias, list | tuple) and len(bias) == groups and np.ndim(bias[0]) == 1:
            bias = _joined(bias, "bias")
    weights = _narrowed(w, "weights", (np.int8, np.uint8))
    arrays = {"weights": weights}
    if bias is not None:
        arrays["bias"] = _bias(bias)

    is_transposed = geometry.get("transposed", False)
    features = 1 if weights.ndim < 3 else weights.shape[1] * groups if is_transposed else weights.shape[0]
    if bias is not None and weights.ndim > 2 and arrays["bias"].ndim == 1 and arrays["bias"].shape != (features,):
        raise ValueError(f"bias has shape {arrays['bias'].shape}; expected {(features,)}, or the result's shape")
    activations, slopes = _read_activation(activation, features)
    if quantization is not None:
        if not isinstance(quantization, Quantization):
            raise TypeError(f"quantization is {quantization!r}; expected a Quantization")
        arrays |= quantization.tensors(features)
    geometry = {name: _frozen(name, value) for name, value in geometry.items()}
    settings = ConvSettings(
        geometry=(("groups", groups), ("split", is_split), *geometry.items()),
        activations=activations,
        quantization=quantization.outline if quantization else None,
        layout=None if layout is None else Layout.of(layout),
        out_layout=None if out_layout is None else Layout.of(out_layout, "out_layout"),
        out_dtype=None if out_dtype is None else DType.of(out_dtype, "out_dtype"),
    )
    return settings, arrays | slopes


def needs_no_reading(w: Any, bias: Any, options: Mapping[str, Any]) -> bool:
    """Whether `read_arguments` would pass w and the bias on as they are, and the options' repr tells all the rest."""
    for array in (w,) if bias is None else (w, bias):
        if type(array) is not np.ndarray or array.dtype.kind != "f" or array.ndim == 0:
            return False
    activation = options.get("activation")
    is_simple = activation is None or (type(activation) is str and not _is_prelu(activation))
    return is_simple and _SIMPLE_TYPES.issuperset(map(type, options.values()))


def _read_activation(activation: Any, features: int) -> tuple[tuple[Activation, ...], dict[str, np.ndarray]]:
    """A name, a (name, *parameters) tuple or a list of those, as a chain and its PReLU slopes."""
    steps = [] if activation is None else activation if isinstance(activation, list) else [activation]
    chain, slopes = [], {}
    for index, step in enumerate(steps):
        name, *values = step if isinstance(step, tuple) and step else (step,)
        if isinstance(name, str) and _is_prelu(name):
            given = to_numpy(values.pop(0) if values else 0.25, "the slopes of prelu")
            if given.size not in (1, features):
                raise ValueError(f"prelu has {given.size} slopes; expected 1, or {features}, one for each feature")
            slopes[f"slopes{index}"] = np.full(features, given.reshape(-1), np.float64)
        chain.append(Activation.of(name, *values))
    return tuple(chain), slopes


@functools.lru_cache(maxsize=256)
def _is_prelu(name: str) -> bool:
    return Activation.of(name).name == "prelu"


def _joined(parts: Any, argument: str) -> np.ndarray:
    arrays = [to_numpy(part, argument) for part in parts]
    if len(forms := {(array.shape, array.dtype.name) for array in arrays}) > 1:
        raise ValueError(f"{argument} holds arrays of {sorted(forms)}; expected one shape and type for all groups")
    return np.concatenate(arrays)


def _narrowed(value: Any, name: str, types: tuple[type[np.integer], ...]) -> Any:
    """An array whose integers, such as the int64 that NumPy makes of a list, are in the first type they fit."""
    kind, array = as_array(np.asarray(value) if isinstance(value, Tensor) else value, name)
    if kind is TORCH:
        array = to_numpy(array, name)
    if array.dtype.kind in "biu" and array.dtype not in types:
        array = to_numpy(array, name)
        lowest, highest = (int(array.min()), int(array.max())) if array.size else (0, 0)
        for dtype in types:
            if np.iinfo(dtype).min <= lowest and highest <= np.iinfo(dtype).max:
                return array.astype(dtype)
    return array


def _bias(value: Any) -> Any:
    bias = _narrowed(value, "bias", (np.int32,))
    return bias.reshape(1) if bias.ndim == 0 else bias


def _frozen(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple | np.ndarray) and getattr(value, "ndim", 1) > 0:
        return tuple(_frozen(name, item) for item in value)
    if name in ("flip", "transposed", "local"):
        return flag(value, name)
    if name == "padding_mode" and not isinstance(value, str):
        raise TypeError(f'padding_mode is {value!r}; expected a name, such as "zeros"')
    # Checked here, as 2.0 and True would find the prepared plans of 2 and 1.
    return value if isinstance(value, str) else whole_number(value, name, -math.inf, math.inf)
