"""What follows a sum: bias, residual, activations and requantisation. epilogue.h carries it out."""

from dataclasses import dataclass

from .activations import Activation
from .key import Feature
from .line import Fields, write_tensor
from .plan import Constant
from .tensors import DType, TensorDesc

ROUNDINGS = ("half_even", "half_away")
_FLAGS = ("calibration", "zero_points", "rounded_sum")


@dataclass(frozen=True)
class Quantized:
    """The form of a quantisation. Its scales and zero points are data, and travel as tensors."""

    rounding: str = "half_even"
    calibration: bool = False  # an output scale for each feature
    zero_points: bool = False
    rounded_sum: bool = False  # whether the sum is quantised before the residual is added

    def __post_init__(self) -> None:
        if self.rounding not in ROUNDINGS:
            raise ValueError(f"rounding is {self.rounding!r}; expected {' or '.join(ROUNDINGS)}")

    def __str__(self) -> str:
        flags = [name for name in _FLAGS if getattr(self, name)]
        return ":".join([self.rounding, *flags])

    @classmethod
    def parse(cls, text: str) -> Quantized:
        parts = [part for part in text.split(":") if part]
        rounding = [part for part in parts if part not in _FLAGS]
        return cls(":".join(rounding) or "half_even", *(flag in parts for flag in _FLAGS))


@dataclass(frozen=True)
class Epilogue:
    bias: TensorDesc | None = None  # [features], or the output's shape
    residual: TensorDesc | None = None
    activations: tuple[Activation, ...] = ()
    quantized: Quantized | None = None

    def check(self, output: TensorDesc) -> None:
        if self.bias and self.bias.shape not in ((output.features,), output.shape):
            expected = f"{(output.features,)} or the output's, {output.shape}"
            raise ValueError(f"bias has shape {self.bias.shape}; expected {expected}")
        if self.residual and self.residual.shape != output.shape:
            raise ValueError(f"residual has shape {self.residual.shape}; expected the output's, {output.shape}")

    def check_is_exact(self) -> None:
        """Refuse whatever would take an integer sum through float on its way to an int32 output."""
        tensors = {"bias": self.bias, "residual": self.residual}
        inexact = [f"{name} is {t.dtype.numpy}" for name, t in tensors.items() if t and t.dtype.is_float]
        inexact += [f"activation is {activation}" for activation in self.activations if not activation.is_exact]
        inexact += ["the sum is rounded"] * self.rounds_sum
        if inexact:
            raise TypeError(f"{inexact[0]}, but an int32 output holds exact integers; ask for out_dtype float32")

    def features(self) -> Feature:
        return Feature.where(
            non_bias=self.bias is None,
            bias_per_feature=self.bias and self.bias.rank == 1,
            bias_per_output=self.bias and self.bias.rank > 1,
            residual=self.residual,
            activation=self.activations,
            quantization=self.quantized,
            calibration=self.quantized and self.quantized.calibration,
            zero_points=self.has_zero_points,
            rounded_sum=self.rounds_sum,
        )

    @property
    def slopes_names(self) -> dict[int, str]:
        """The tensor that holds each PReLU's slopes, by its place in the chain."""
        return {i: f"slopes{i}" for i, activation in enumerate(self.activations) if activation.name == "prelu"}

    @property
    def scales_residual(self) -> bool:
        return bool(self.quantized and self.residual and not self.residual.dtype.is_float)

    @property
    def has_zero_points(self) -> bool:
        return bool(self.quantized and self.quantized.zero_points)

    @property
    def rounds_sum(self) -> bool:
        return bool(self.quantized and self.quantized.rounded_sum)

    def parameters(self, features: int, real: DType) -> dict[str, TensorDesc]:
        tensors = {"bias": self.bias} if self.bias else {}
        tensors |= {name: TensorDesc.dense(real, [features]) for name in self.slopes_names.values()}
        if not self.quantized:
            return tensors
        tensors["multipliers"] = TensorDesc.dense(DType.F32, [features])
        tensors["output_factors"] = TensorDesc.dense(DType.F32, [features] if self.quantized.calibration else [])
        if self.scales_residual:
            tensors["residual_scale"] = TensorDesc.dense(DType.F32, [])
        if self.rounds_sum:
            tensors |= {name: TensorDesc.dense(DType.F32, []) for name in ("sum_factor", "sum_scale")}
        if self.has_zero_points:
            tensors["weight_zero_points"] = TensorDesc.dense(DType.I32, [features])
            owners = ["input", "output", *["residual"] * self.scales_residual, *["sum"] * self.rounds_sum]
            tensors |= {f"{owner}_zero_point": TensorDesc.dense(DType.I32, []) for owner in owners}
        return tensors

    def constants(self, real: DType) -> dict[str, Constant]:
        slopes = {index: f"read_reals(args->{name}, run)" for index, name in self.slopes_names.items()}
        steps = [f"v = {step.opencl(real, slopes.get(i, ''))};" for i, step in enumerate(self.activations)]
        return {
            "HAS_BIAS": self.bias is not None,
            "BIAS_PER_OUTPUT": bool(self.bias and self.bias.rank > 1),
            "HAS_RESIDUAL": self.residual is not None,
            "SCALES_RESIDUAL": self.scales_residual,
            "ROUNDS_SUM": self.rounds_sum,
            "QUANTIZED": self.quantized is not None,
            "HAS_ZERO_POINTS": self.has_zero_points,
            "ROUNDS_AWAY": bool(self.quantized and self.quantized.rounding == "half_away"),
            "ACTIVATE": " ".join(steps),
        }

    def fields(self, output: TensorDesc) -> dict[str, object]:
        bias, residual = self._usual_tensors(output, self.quantized)
        return {
            "bias": self.bias and (write_tensor(self.bias, bias) or True),
            "residual": self.residual and (write_tensor(self.residual, residual) or True),
            "act": "+".join(map(str, self.activations)),
            "quant": self.quantized and (self.quantized == Quantized() or str(self.quantized)),
        }

    @classmethod
    def from_fields(cls, fields: Fields, output: TensorDesc, quantized: Quantized | None) -> Epilogue:
        bias, residual = cls._usual_tensors(output, quantized)
        return cls(
            fields.optional_tensor("bias", bias),
            fields.optional_tensor("residual", residual),
            fields.take("act", _read_activations, ()),
            quantized,
        )

    @staticmethod
    def _usual_tensors(output: TensorDesc, quantized: Quantized | None) -> tuple[TensorDesc, TensorDesc]:
        """The bias and the residual that a line means by the bare words."""
        bias = TensorDesc.dense(DType.I32 if quantized else output.dtype, [output.features])
        return bias, output.packed()


def _read_activations(text: str) -> tuple[Activation, ...]:
    steps = [step.split(":") for step in text.split("+")]
    return tuple(Activation.of(name, *map(float, values)) for name, *values in steps)
