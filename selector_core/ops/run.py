"""Running any registered operation from its Params: how a plugin's new operation reaches arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..params import Params
from ..registry import installed
from ..runtime import Device
from ..runtime.devices import find_device
from ..selection import Options
from ..tensors import TensorDesc
from . import operands
from .arrangement import Form, check_form, plain_descriptor, result_form
from .operands import home, place
from .operator import shared_operator


def parse(line: str) -> Params:
    """The Params that print as `line`, such as "conv x=1x3x224x224 w=64x3x7x7 stride=2 padding=3"."""
    return installed().parse(line)


def device_for(array: Any, device: Any = None) -> Device:
    """Where a call on this array runs, given its `device` argument. None stands for a host array."""
    return (home(array) if device is None and array is not None else None) or find_device(device)


def describe(array: Any, device: Any = None) -> TensorDesc:
    """The descriptor of an array or a Tensor, for making Params."""
    return plain_descriptor(place(array, "the array", device_for(array, device)).form, "the array")


def to_numpy(array: Any) -> np.ndarray:
    """The values of any array that this library takes."""
    return operands.to_numpy(array, "the array")


def array_like(array: Any, like: Any) -> Any:
    """The same values, as the type of array that `like` is."""
    return operands.hand_back(array, operands.as_array(array, "the array")[0], like)


def run(
    params: Params,
    arrays: Mapping[str, Any],
    *,
    kernel: str | Iterable[str] | None = None,
    deny: str | Iterable[str] = (),
    allow_reorder: bool = True,
    device: Any = None,
) -> dict[str, Any]:
    """The outputs of a problem, given an array for each of its inputs and parameters, all by name."""
    names = [*params.inputs, *params.parameters]
    if arrays.keys() != set(names):
        raise ValueError(f"arrays has {sorted(arrays)}; {params.operation} expects {names}")
    operator = shared_operator(_Fixed(params), Options.of(kernel, deny, allow_reorder, packs_every_call=True), device)
    return operator({name: arrays[name] for name in names})


@dataclass(frozen=True)
class _Fixed:
    params: Params

    def describe(self, forms: Mapping[str, Form]) -> tuple[Params, dict[str, Form]]:
        for name, form in forms.items():
            check_form(form, name, self.params.tensors[name])
        return self.params, {name: result_form(tensor) for name, tensor in self.params.outputs.items()}
