"""What the operations from one [batch, features, *space] tensor to another have in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from ..line import Fields, write_line, write_tensor
from ..params import Params, check_output
from ..tensors import TensorDesc


@dataclass(frozen=True)
class UnaryParams(Params):
    """`create` gives the usual output, and `writing_to` another of that shape."""

    input: TensorDesc
    output: TensorDesc

    @property
    def inputs(self) -> Mapping[str, TensorDesc]:
        return {"input": self.input}

    @property
    def outputs(self) -> Mapping[str, TensorDesc]:
        return {"output": self.output}

    def writing_to(self, output: TensorDesc) -> Self:
        check_output(output, self.output.shape)
        return replace(self, output=output)

    def _line(self, **fields: object) -> str:
        out = write_tensor(self.output, self.input.packed(shape=self.output.shape))
        return write_line(self.operation, x=write_tensor(self.input), out=out, **fields)

    def _with_out_field(self, fields: Fields) -> Self:
        return self.writing_to(fields.optional_tensor("out", self.output) or self.output)


def spatial_axes(x: TensorDesc) -> int:
    if not 3 <= x.rank <= 5:
        raise ValueError(f"x has shape {x.shape}; expected [batch, channels] and 1 to 3 more axes")
    if 0 in x.space:
        raise ValueError(f"x has size {x.space}; expected no empty axis but the batch and the channels")
    return x.rank - 2
