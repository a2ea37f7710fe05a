"""Running any registered operation from its Params: how a plugin's new operation reaches arrays."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..params import Params
from ..registry import installed
from ..runtime.devices import default_device
from ..selection import Options
from ..tensors import TensorDesc
from .arrangement import Arrangement, Form, tensor_form
from .operands import home, place
from .operator import shared_operator


def parse(line: str) -> Params:
    """The Params that print as `line`, such as "conv x=1x3x224x224 w=64x3x7x7 stride=2 padding=3"."""
    return installed().parse(line)


def describe(array: Any) -> TensorDesc:
    """The descriptor of an array or a Tensor, for making Params."""
    form = place(array, "the array", home(array) or default_device()).form
    return Arrangement.plain(len(form.shape)).describe(form, "the array")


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
            given, expected = (
                Arrangement.plain(len(form.shape)).describe(form, name),
                self.params.tensors[name],
            )
            if given.relabelled(expected.layout) != expected:
                raise ValueError(f"{name} is {given}; the problem expects {expected}")
        return self.params, {
            name: Arrangement.plain(tensor.rank).form(tensor)
            if tensor == tensor.packed() and tensor.layout.feature_alignment == 1
            else tensor_form(tensor)
            for name, tensor in self.params.outputs.items()
        }
