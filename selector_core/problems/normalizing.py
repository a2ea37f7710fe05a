"""The Params of the operations that normalise each pixel across its features."""

from dataclasses import dataclass
from typing import ClassVar, Self

from .. import geometry
from ..line import Fields, read_size
from ..params import UnaryParams, spatial_axes
from ..tensors import DType, TensorDesc

_FLOATS = DType.F16, DType.F32, DType.F64


@dataclass(frozen=True)
class SoftmaxParams(UnaryParams):
    """`exp(input) / sum(exp(input))` over the features, or its logarithm."""

    operation: ClassVar[str] = "softmax"

    log: bool

    @classmethod
    def create(cls, x: TensorDesc, log: bool = False) -> Self:
        return cls(x, _usual_output(x), bool(log))

    @property
    def operations(self) -> int:
        return 40 * self.output.size

    def __str__(self) -> str:
        return self._line(log=self.log)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return cls.create(fields.tensor("x"), fields.flag("log"))._with_out_field(fields)


@dataclass(frozen=True, eq=False)
class LrnParams(UnaryParams):
    """`input / (bias + alpha / size * sum of squares) ** beta`, over `size` features. An even size has more after."""

    operation: ClassVar[str] = "lrn"

    size: int
    alpha: float
    beta: float
    bias: float

    @classmethod
    def create(cls, x: TensorDesc, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Self:
        numbers = map(geometry.real_number, (alpha, beta, bias), ("alpha", "beta", "bias"), strict=True)
        return cls(x, _usual_output(x), geometry.whole_number(size, "size", 1), *numbers)

    @property
    def operations(self) -> int:
        return (2 * min(self.size, 2 * self.input.features) + 40) * self.output.size

    def __str__(self) -> str:
        return self._line(**{name: repr(getattr(self, name)) for name in ("size", "alpha", "beta", "bias")})

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        x, size = fields.tensor("x"), fields.take("size", read_size, 5)
        numbers = {name: fields.take(name, float, None) for name in ("alpha", "beta", "bias")}
        given = {name: number for name, number in numbers.items() if number is not None}
        return cls.create(x, size, **given)._with_out_field(fields)


def _usual_output(x: TensorDesc) -> TensorDesc:
    spatial_axes(x)
    return x.packed(DType.of(x.dtype, "x", _FLOATS))
