"""The Params of element-wise work, and of joining tensors."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..line import Fields, read_size, write_line, write_tensor
from ..params import Params, check_output
from ..tensors import DType, Shape, TensorDesc
from .formula import INPUT_NAMES, Formula


@dataclass(frozen=True)
class _OfMany(Params):
    operands: tuple[TensorDesc, ...]
    output: TensorDesc

    @property
    def outputs(self) -> Mapping[str, TensorDesc]:
        return {"output": self.output}

    def with_tensors(self, **tensors: TensorDesc) -> Self:
        operands = tuple(tensors.get(name, tensor) for name, tensor in self.inputs.items())
        return replace(self, operands=operands, output=tensors.get("output", self.output))


@dataclass(frozen=True)
class ElementwiseParams(_OfMany):
    """`output = formula(a, b, ...)`. The operands have the output's rank, and repeat along their axes of size 1."""

    operation: ClassVar[str] = "elementwise"

    formula: Formula

    def __post_init__(self) -> None:
        if len(self.operands) != len(self.formula.inputs):
            raise ValueError(f"the formula uses {self.formula.inputs}, but there are {len(self.operands)} arrays")
        check_output(self.output, self.usual_output(self.operands).shape)

    @staticmethod
    def usual_output(operands: Sequence[TensorDesc]) -> TensorDesc:
        """In the widest float type, and the memory order of the largest operand."""
        shapes = [tensor.shape for tensor in operands]
        if (
            len({*map(len, shapes)}) != 1
            or not shapes[0]
            or any(len({*sizes} - {1}) > 1 for sizes in zip(*shapes, strict=True))
        ):
            raise ValueError(f"the arrays have shapes {shapes}; expected them to broadcast together")
        dtype = widest_float(tensor.dtype for tensor in operands)
        return max(operands, key=lambda tensor: tensor.size).packed(dtype, np.broadcast_shapes(*shapes))

    @property
    def inputs(self) -> Mapping[str, TensorDesc]:
        return dict(zip(INPUT_NAMES, self.operands, strict=False))

    @property
    def operations(self) -> int:
        return self.output.size * len(self.formula.terms)

    def __str__(self) -> str:
        operands = {name: write_tensor(tensor) for name, tensor in self.inputs.items()}
        out = write_tensor(self.output, self.usual_output(self.operands))
        return write_line(self.operation, **operands, out=out, formula=str(self.formula))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        formula = fields.take("formula", Formula.parse, None) or Formula.parse("a")
        operands = tuple(map(fields.tensor, formula.inputs))
        usual = cls.usual_output(operands)
        return cls(operands, fields.optional_tensor("out", usual) or usual, formula)


@dataclass(frozen=True)
class ConcatParams(_OfMany):
    """The operands x0, x1 and so on, one after another along an axis."""

    operation: ClassVar[str] = "concat"

    axis: int

    def __post_init__(self) -> None:
        check_output(self.output, self.usual_output(self.operands, self.axis).shape)

    @staticmethod
    def usual_output(operands: Sequence[TensorDesc], axis: int) -> TensorDesc:
        shapes = [tensor.shape for tensor in operands]
        if not all(0 <= axis < len(shape) for shape in shapes) or len({_resized(s, axis, 0) for s in shapes}) != 1:
            raise ValueError(f"the arrays have shapes {shapes}; expected them to differ only along axis {axis}")
        if len(types := {tensor.dtype.numpy.name for tensor in operands}) > 1:
            raise TypeError(f"the arrays have the types {sorted(types)}; expected one")
        largest = max(operands, key=lambda tensor: tensor.size)
        return largest.packed(shape=_resized(largest.shape, axis, sum(shape[axis] for shape in shapes)))

    @property
    def inputs(self) -> Mapping[str, TensorDesc]:
        return {f"x{index}": tensor for index, tensor in enumerate(self.operands)}

    @property
    def parts(self) -> dict[str, TensorDesc]:
        """Where in the output each operand goes, if its features are not in blocks."""
        out, starts = self.output, itertools.accumulate((x.shape[self.axis] for x in self.operands), initial=0)
        return {
            name: TensorDesc.strided(out.dtype, x.shape, out.pitches, out.offset + start * out.pitches[self.axis])
            for (name, x), start in zip(self.inputs.items(), starts, strict=False)
        }

    def __str__(self) -> str:
        out = write_tensor(self.output, self.usual_output(self.operands, self.axis))
        return write_line(self.operation, x="+".join(map(write_tensor, self.operands)), out=out, axis=str(self.axis))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        operands, axis = fields.tensors("x"), fields.take("axis", read_size, 1)
        usual = cls.usual_output(operands, axis)
        return cls(operands, fields.optional_tensor("out", usual) or usual, axis)


def widest_float(types: Iterable[DType]) -> DType:
    """Or float32, if all are integers."""
    return max((dtype for dtype in types if dtype.is_float), key=lambda dtype: dtype.size, default=DType.F32)


def _resized(shape: Shape, axis: int, size: int) -> Shape:
    return *shape[:axis], size, *shape[axis + 1 :]
