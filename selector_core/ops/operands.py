"""Bringing a caller's arrays to a device, in place wherever possible, and the results back."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..runtime import ArrayKind, Device
from ..runtime.devices import kind_of
from ..runtime.forking import check_not_forked
from ..runtime.host_arrays import NUMPY
from ..runtime.mirrors import MIRRORS, Mirror
from ..tensors import BUFFER_ALIGNMENT, byte_span
from .arrangement import Form
from .tensor import Tensor

# The arguments behind the names of a problem's tensors.
_ARGUMENTS = {"input": "x", "weights": "w", "output": "out"}


class Placed(NamedTuple):
    """An array that kernels can use."""

    kind: ArrayKind
    array: Any
    form: Form


def as_array(value: Any, name: str) -> tuple[ArrayKind, Any]:
    """An array of a known kind, from one of those, a Tensor's buffer, or whatever NumPy can convert."""
    array = value.buffer if isinstance(value, Tensor) else value
    if kind := kind_of(array):
        return kind, array
    argument = _ARGUMENTS.get(name, name)
    if np.ma.is_masked(array):
        raise TypeError(f"{argument} has masked elements; expected plain values, such as {argument}.filled(0)")
    try:
        converted = np.asarray(array)
    except ValueError as error:
        raise ValueError(f"{argument} is not an array: {error}") from None
    if converted.dtype.kind not in "biuf":
        raise TypeError(f"{argument} is a {type(value).__name__}; expected an array of real numbers")
    return NUMPY, converted


def to_numpy(value: Any, name: str) -> np.ndarray:
    if isinstance(value, Tensor):
        return np.asarray(value)
    kind, array = as_array(value, name)
    try:
        return kind.to_numpy(array)
    except TypeError as error:
        raise TypeError(f"{_ARGUMENTS.get(name, name)} cannot be used: {error}") from None


def home(value: Any) -> Device | None:
    kind, array = as_array(value, "input")
    return kind.home(array)


def place(value: Any, name: str, device: Device) -> Placed:
    check_not_forked()
    kind, array = as_array(value, name)
    if not kind.is_usable_on(array, device):
        kind, array = NUMPY, to_numpy(array, name)
        if not kind.is_usable_on(array, device):
            array = array.astype(array.dtype.newbyteorder("="), order="K")
    form = Form(array.shape, array.strides, array.dtype, value.desc if isinstance(value, Tensor) else None)
    if kind is NUMPY and not device.shares_host_memory:
        return Placed(MIRRORS, Mirror(array, device), form)
    skew = None if device.shares_host_memory else kind.address(array) % BUFFER_ALIGNMENT
    return Placed(kind, array, form._replace(skew=skew))


def place_output(out: Any, device: Device) -> Placed:
    if not isinstance(out, Tensor | np.ndarray) and kind_of(out) is None:
        raise TypeError(f"out is a {type(out).__name__}; expected an array or a Tensor")
    kind, array = as_array(out, "output")
    if not kind.is_writable(array):
        raise ValueError("out is read-only; expected an array that can be written")
    return place(out, "output", device)


def overlapping(placed: Mapping[str, Placed], name: str) -> list[str]:
    """The other arrays that may share memory with the named one."""
    low, high = _bounds(placed[name])
    bounds = {other: _bounds(array) for other, array in placed.items() if other != name}
    return [other for other, (start, stop) in bounds.items() if start < high and low < stop]


def copy(value: Any) -> Any:
    kind, array = as_array(value, "input")
    copied = kind.copy(array)
    return Tensor._over(copied, value.desc) if isinstance(value, Tensor) else copied


def hand_back(result: Any, kind: ArrayKind, like: Any) -> Any:
    """A result made by `kind`, as the type of array that the caller gave."""
    their_kind, theirs = as_array(like, "input")
    return result if kind is their_kind else their_kind.from_numpy(kind.to_numpy(result), theirs)


def write_back(placed: Placed, out: Any) -> None:
    """Bring the result into `out`, if the kernel wrote to a copy of it."""
    kind, array, _ = placed
    their_kind, theirs = as_array(out, "output")
    if array is not theirs:
        their_kind.assign(theirs, kind.to_numpy(array))


def _bounds(placed: Placed) -> tuple[int, int]:
    kind, array, form = placed
    first, span = kind.address(array), byte_span(form.shape, form.strides, form.dtype.itemsize)
    return (first + span.start, first + span.stop) if span else (0, 0)
