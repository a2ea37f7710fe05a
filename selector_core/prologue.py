"""What a convolution does to its input before padding it. input.h carries it out."""

from dataclasses import dataclass

from .line import Fields, write_tensor
from .plan import Constant
from .tensors import TensorDesc

_NAMES = "input_factors", "input_addends"


@dataclass(frozen=True)
class Prologue:
    """`x * factors + addends`, and then ReLU if it rectifies. Both tensors are [batch or 1, channels]."""

    input_factors: TensorDesc | None = None
    input_addends: TensorDesc | None = None
    rectifies: bool = False

    def __bool__(self) -> bool:
        return bool(self.tensors or self.rectifies)

    @property
    def tensors(self) -> dict[str, TensorDesc]:
        return {name: tensor for name in _NAMES if (tensor := getattr(self, name))}

    def check(self, x: TensorDesc) -> None:
        if self and not x.dtype.is_float:
            raise TypeError(f"x is {x.dtype.numpy}; a prologue expects floats")
        for name, tensor in self.tensors.items():
            if tensor.shape not in (x.shape[:2], (1, x.features)):
                raise ValueError(f"{name} has shape {tensor.shape}; expected {x.shape[:2]} or {(1, x.features)}")

    def constants(self) -> dict[str, Constant]:
        return {f"HAS_{name.upper()}": name in self.tensors for name in _NAMES} | {"RECTIFIES_INPUT": self.rectifies}

    def fields(self) -> dict[str, object]:
        return {name: write_tensor(tensor) for name, tensor in self.tensors.items()} | {"input_relu": self.rectifies}

    @classmethod
    def from_fields(cls, fields: Fields) -> Prologue:
        factors, addends = map(fields.optional_tensor, _NAMES)
        return cls(factors, addends, fields.flag("input_relu"))
