"""Running any registered operation from its Params: how a plugin's new operation reaches arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ..params import Params
from ..registry import installed
from ..selection import Options
from .arrangement import Form, check_form, result_form
from .operator import shared_operator


def parse(line: str) -> Params:
    """The Params that print as `line`, such as "conv x=1x3x224x224 w=64x3x7x7 stride=2 padding=3"."""
    return installed().parse(line)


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
