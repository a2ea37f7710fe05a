"""Reductions, which detectors apply to shapes and to lists of boxes that may be empty."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def extreme(
    function: np.ufunc,
    x: np.ndarray,
    given_axes: np.ndarray | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> np.ndarray:
    """The axes are an input from opset 18 on."""
    chosen = tuple(axes if given_axes is None else given_axes.ravel().tolist())
    if noop_with_empty_axes and not chosen:
        return x
    of_nothing = {} if x.size else {"initial": _range_of(x.dtype)[function is np.minimum]}
    return function.reduce(x, chosen or None, keepdims=bool(keepdims), **of_nothing)


def _range_of(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "GlobalAveragePool": lambda x: x.mean(tuple(range(2, x.ndim)), keepdims=True),
    "GlobalMaxPool": lambda x: x.max(tuple(range(2, x.ndim)), keepdims=True),
    "ReduceMax": functools.partial(extreme, np.maximum),
    "ReduceMin": functools.partial(extreme, np.minimum),
}
