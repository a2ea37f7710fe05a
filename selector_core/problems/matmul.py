"""The Params of a batch of matrix products."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from ..line import Fields, write_line, write_tensor
from ..params import Params, check_output
from ..tensors import TensorDesc


@dataclass(frozen=True)
class MatMulParams(Params):
    """[batch, rows, depth] times [batch, depth, columns], in one float type. Either batch may be 1, and repeat."""

    operation: ClassVar[str] = "matmul"

    a: TensorDesc
    b: TensorDesc
    output: TensorDesc

    def __post_init__(self) -> None:
        check_output(self.output, self.usual_output(self.a, self.b).shape)

    @staticmethod
    def usual_output(a: TensorDesc, b: TensorDesc) -> TensorDesc:
        if (a.rank, b.rank) != (3, 3) or len({a.batch, b.batch} - {1}) > 1:
            raise ValueError(f"a has shape {a.shape} and b {b.shape}; expected [batch, m, k] and [batch, k, n]")
        if not 0 < a.shape[2] == b.shape[1]:
            raise ValueError(f"a has {a.shape[2]} columns and b {b.shape[1]} rows; expected as many, and 1 or more")
        if a.dtype is not b.dtype or not a.dtype.is_float:
            raise TypeError(f"a is {a.dtype.numpy} and b is {b.dtype.numpy}; expected one float type")
        return TensorDesc.dense(a.dtype, (b.batch if a.batch == 1 else a.batch, a.shape[1], b.shape[2]))

    @property
    def inputs(self) -> Mapping[str, TensorDesc]:
        return {"a": self.a, "b": self.b}

    @property
    def outputs(self) -> Mapping[str, TensorDesc]:
        return {"output": self.output}

    @property
    def operations(self) -> int:
        return 2 * self.output.size * self.a.shape[2]

    def __str__(self) -> str:
        out = write_tensor(self.output, self.usual_output(self.a, self.b))
        return write_line(self.operation, a=write_tensor(self.a), b=write_tensor(self.b), out=out)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        a, b = fields.tensor("a"), fields.tensor("b")
        usual = cls.usual_output(a, b)
        return cls(a, b, fields.optional_tensor("out", usual) or usual)
