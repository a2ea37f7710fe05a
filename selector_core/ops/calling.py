"""What the functions beside convolution share: their last arguments, and the way to an operator."""

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

import numpy as np

from ..geometry import LARGEST_SIZE, whole_number
from ..selection import Options
from .operator import Settings, shared_operator


class CallOptions(TypedDict, total=False):
    """As for `conv`."""

    out: Any
    kernel: str | Iterable[str] | None
    deny: str | Iterable[str]
    device: Any


def call(settings: Settings, inputs: Mapping[str, Any], options: CallOptions) -> Any:
    if unknown := options.keys() - CallOptions.__annotations__.keys():
        raise TypeError(f"unexpected argument {min(unknown)!r}")
    selection = Options.of(options.get("kernel"), options.get("deny", ()))
    return shared_operator(settings, selection, options.get("device"))(inputs, options.get("out"))["output"]


def frozen(**arguments: Any) -> tuple[tuple[str, Any, str], ...]:
    """Each one's name, a hashable value, and its repr, without which 2.0 would find the prepared plans of 2."""
    values = {name: _as_tuples(value) for name, value in arguments.items()}
    return tuple((name, value, repr(value)) for name, value in values.items())


def any_axis(axis: Any) -> int:
    return whole_number(axis, "axis", -LARGEST_SIZE)


def one_axis(axis: int, rank: int) -> int:
    """Counted from the front."""
    if not rank:
        raise ValueError(f"axis is {axis}, but the array is a single number; expected one with axes")
    return whole_number(axis, "axis", -rank, rank - 1) % rank


def _as_tuples(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
