"""Copying an array or a Tensor into another layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..params import ReorderParams, check_output_type, check_rank
from ..selection import Options
from ..tensors import DType, Layout, TensorDesc
from .arrangement import Arrangement, Form, tensor_form
from .operator import shared_operator
from .tensor import Tensor


def reorder(
    x: Any,
    out_layout: str | Layout | None = None,
    *,
    layout: str | Layout | None = None,
    out_dtype: Any = None,
    out: Tensor | None = None,
    kernel: str | None = None,
    device: Any = None,
) -> Tensor:
    """x as a `Tensor` in `out_layout`, or copied into the Tensor `out`. `layout` names x's axis order.

    A change of type rounds to even and saturates.
    """
    if (out is None) == (out_layout is None) or not isinstance(out, Tensor | None):
        raise TypeError("reorder expects either an out_layout, or a Tensor as out")
    settings = _ReorderSettings(
        None if layout is None else Layout.of(layout),
        None if out_layout is None else Layout.of(out_layout, "out_layout"),
        None if out_dtype is None else DType.of(out_dtype, "out_dtype"),
    )
    operator = shared_operator(settings, Options.of(kernel, packs_every_call=True), device)
    return operator({"input": x}, out)["output"]


@dataclass(frozen=True)
class _ReorderSettings:
    layout: Layout | None
    out_layout: Layout | None
    out_dtype: DType | None

    def describe(self, forms: Mapping[str, Form]) -> tuple[ReorderParams, dict[str, Form]]:
        shape = forms["input"].logical_shape
        check_rank(shape)
        x = Arrangement.of(self.layout, len(shape)).describe(forms["input"], "x")
        if "output" in forms:
            output = Arrangement.plain(x.rank).describe(forms["output"], "out")
            check_output_type(output, self.out_dtype)
            return ReorderParams(x, output), {}
        output = TensorDesc.dense(self.out_dtype or x.dtype, x.shape, self.out_layout)
        return ReorderParams(x, output), {"output": tensor_form(output)}
