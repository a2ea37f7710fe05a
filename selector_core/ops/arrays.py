"""What a front end, such as one for networks, needs to know of arrays of any kind."""

from typing import Any

import numpy as np

from ..runtime import Device
from ..runtime.devices import find_device
from ..tensors import TensorDesc
from . import operands
from .arrangement import plain_descriptor


def device_for(array: Any, device: Any = None) -> Device:
    """Where a call on this array runs, given its `device` argument. None stands for a host array."""
    return (operands.home(array) if device is None and array is not None else None) or find_device(device)


def describe(array: Any, device: Any = None) -> TensorDesc:
    """The descriptor of an array or a Tensor, for making Params."""
    return plain_descriptor(operands.place(array, "the array", device_for(array, device)).form, "the array")


def to_numpy(array: Any) -> np.ndarray:
    """The values of any array that this library takes."""
    return operands.to_numpy(array, "the array")


def array_like(array: Any, like: Any) -> Any:
    """The same values, as the type of array that `like` is."""
    return operands.hand_back(array, operands.as_array(array, "the array")[0], like)
