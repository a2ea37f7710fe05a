"""The Params of padding."""

from dataclasses import dataclass
from typing import ClassVar, Self

from .. import geometry
from ..line import Fields, read_padding, write_padding
from ..params import UnaryParams, spatial_axes
from ..tensors import Pads, TensorDesc


@dataclass(frozen=True, eq=False)
class PadParams(UnaryParams):
    """The input with a border around its space. In the mode "zeros" that holds `value`."""

    operation: ClassVar[str] = "pad"

    padding: Pads
    mode: str
    value: float

    @classmethod
    def create(cls, x: TensorDesc, padding: geometry.Padding, mode: str = "zeros", value: float = 0.0) -> Self:
        pads = geometry.explicit_padding(padding, spatial_axes(x))
        mode = geometry.one_of(mode, ("constant", *geometry.PADDING_MODES), "mode").replace("constant", "zeros")
        space = [size + sum(pair) for size, pair in zip(x.space, pads, strict=True)]
        output = x.packed(shape=(*x.shape[:2], *geometry.per_axis(space, len(space), "the result's size", 1)))
        return cls(x, output, pads, mode, geometry.real_number(value, "value") if mode == "zeros" else 0.0)

    def __str__(self) -> str:
        mode = self.mode != "zeros" and self.mode
        return self._line(padding=write_padding(self.padding), mode=mode, value=self.value != 0 and repr(self.value))

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        x, padding = fields.tensor("x"), fields.take("padding", read_padding, None) or 0
        mode, value = fields.take("mode", str, "zeros"), fields.take("value", float, 0.0)
        return cls.create(x, padding, mode, value)._with_out_field(fields)
