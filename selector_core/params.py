"""Params: the frozen description of one problem. Each operation is a subclass."""

import dataclasses
import enum
import functools
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from .key import DeviceFeature, Feature, ParamsKey
from .line import Fields, write_line, write_tensor
from .plan import Argument, Constant, Operand
from .tensors import DType, Shape, TensorDesc


@dataclass(frozen=True)
class Params(ABC):
    """Hashable, without data, and printed as one line that `parse` reads back."""

    operation: ClassVar[str]

    @property
    @abstractmethod
    def inputs(self) -> Mapping[str, TensorDesc]:
        """The tensors that change from call to call, by name."""

    @property
    def parameters(self) -> Mapping[str, TensorDesc]:
        """The tensors that a layer keeps, such as weights. Only these may be packed."""
        return {}

    @property
    @abstractmethod
    def outputs(self) -> Mapping[str, TensorDesc]: ...

    @abstractmethod
    def __str__(self) -> str: ...

    @classmethod
    @abstractmethod
    def from_fields(cls, fields: Fields) -> Self: ...

    @property
    def tensors(self) -> Mapping[str, TensorDesc]:
        return {**self.inputs, **self.parameters, **self.outputs}

    @property
    def operations(self) -> int:
        """The arithmetic of the plain algorithm, counting a multiply-add as two."""
        return sum(tensor.size for tensor in self.outputs.values())

    @functools.cached_property
    def nbytes(self) -> int:
        """The bytes of all tensors: the least that must be moved."""
        return sum(tensor.nbytes for tensor in self.tensors.values())

    @property
    def real_type(self) -> DType:
        """The type that arithmetic is done in."""
        tensors = [*self.inputs.values(), *self.outputs.values()]
        return DType.F64 if any(tensor.dtype is DType.F64 for tensor in tensors) else DType.F32

    @property
    def limited_parameters(self) -> Collection[str]:
        """Those that have values for which no kernel could be right. They must pass `check_values` before a run."""
        return ()

    def check_values(self, values: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        """Raise ValueError for such values of the `limited_parameters`."""

    def features(self) -> Iterable[enum.Flag]:
        """The features that this problem uses, beyond those that its tensors imply."""
        return ()

    def required_key(self) -> ParamsKey:
        inputs, outputs = self.inputs.values(), self.outputs.values()
        first_output, *_ = outputs
        implied = Feature.where(
            batching=any(tensor.batch > 1 for tensor in inputs),
            offset=any(tensor.offset for tensor in [*inputs, *outputs]),
            pitches=any(tensor.has_pitches for tensor in [*inputs, *outputs]),
            different_types=any(tensor.dtype is not first_output.dtype for tensor in inputs),
        )
        needs_fp64 = any(tensor.dtype is DType.F64 for tensor in self.tensors.values())
        return ParamsKey(
            input_types=[tensor.dtype for tensor in inputs],
            weights_types=[tensor.dtype for name, tensor in self.parameters.items() if name == "weights"],
            output_types=[tensor.dtype for tensor in outputs],
            input_layouts=[tensor.layout for tensor in inputs],
            output_layouts=[tensor.layout for tensor in outputs if tensor.rank > 2],
            features=[implied, *self.features()],
            device_features=[DeviceFeature.FP64] if needs_fp64 else [],
        )

    def with_tensors(self, **tensors: TensorDesc) -> Self:
        """The same problem with some inputs or outputs described anew."""
        return replace(self, **tensors)

    def constants(self, width: int = 1) -> dict[str, Constant]:
        """What the shared headers need to know, for a program that works on vectors of `width`."""
        return {
            "WIDTH": width,
            "EACH_LANE(f)": ", ".join(f"f({lane})" for lane in range(width)),
            "REAL": self.real_type.c_name,
            "REAL_BITS": "long" if self.real_type is DType.F64 else "int",
        }

    def arguments(self) -> dict[str, Argument]:
        """The problem as launch arguments."""
        return {name: Operand(name, tensor) for name, tensor in self.tensors.items()}


@dataclass(frozen=True)
class UnaryParams(Params):
    """From one [batch, features, *space] tensor to another.

    A subclass whose numbers may be NaN has `eq=False`, to inherit a comparison in which NaN equals itself.
    """

    input: TensorDesc
    output: TensorDesc

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(self._values())

    def _values(self) -> tuple[object, ...]:
        return tuple(getattr(self, field.name) for field in dataclasses.fields(self))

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


@dataclass(frozen=True)
class ReorderParams(UnaryParams):
    """A copy of each element to another layout or type, rounding to even and saturating."""

    operation: ClassVar[str] = "reorder"

    def __post_init__(self) -> None:
        check_rank(self.input.shape)
        check_output(self.output, self.input.shape)

    def __str__(self) -> str:
        like = TensorDesc.dense(self.input.dtype, self.input.shape)
        return write_line(self.operation, x=write_tensor(self.input), out=write_tensor(self.output, like))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        x = fields.tensor("x")
        like = TensorDesc.dense(x.dtype, x.shape)
        return cls(x, fields.optional_tensor("out", like) or like)


def check_output(output: TensorDesc, shape: Shape) -> None:
    if output.shape != shape:
        raise ValueError(f"out has shape {output.shape}; expected {shape}")
    if output.overlaps_itself:
        raise ValueError(f"out has strides {output.pitches}, so its elements overlap; expected distinct ones")


def check_output_type(output: TensorDesc, out_dtype: DType | None) -> None:
    if out_dtype not in (None, output.dtype):
        raise TypeError(f"out has type {output.dtype.numpy}; expected the out_dtype, {out_dtype}")


def check_rank(shape: Shape, argument: str = "x") -> None:
    if not 3 <= len(shape) <= 5:
        raise ValueError(f"{argument} has shape {shape}; expected [batch, channels] and 1 to 3 more axes")


def spatial_axes(x: TensorDesc) -> int:
    check_rank(x.shape)
    if 0 in x.space:
        raise ValueError(f"x has size {x.space}; expected no empty axis but the batch and the channels")
    return x.rank - 2
