"""The Params of a convolution fused with batch normalisation and a scale."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from ..convolution import ConvParams
from ..epilogue import Epilogue
from ..key import Feature
from ..line import Fields, write_line, write_tensor
from ..params import Params
from ..plan import Argument, Constant
from ..tensors import DType, TensorDesc

DEFAULT_EPSILON = 1e-5


@dataclass(frozen=True)
class ConvBnParams(Params):
    """`output = activations(normalized * scale + shift + residual)`, by the batch's own statistics.

    `conv` describes the whole: its bias comes before the normalisation, the rest of its epilogue after.
    """

    operation: ClassVar[str] = "conv_bn_scale"

    conv: ConvParams
    has_shift: bool = False
    epsilon: float = DEFAULT_EPSILON
    # In training, the form of the two intermediate results; the statistics are returned with them.
    intermediate: TensorDesc | None = None

    def __post_init__(self) -> None:
        conv, bias = self.conv, self.conv.epilogue.bias
        for name, tensor in ("x", conv.input), ("w", conv.weights), ("out", conv.output):
            if not tensor.dtype.is_float:
                raise TypeError(f"{name} has type {tensor.dtype.numpy}; batch norm expects a float type")
        if bias and bias.rank > 1:
            raise ValueError(f"bias has shape {bias.shape}; batch norm expects {(conv.output.features,)}")
        if not 0 <= self.epsilon < math.inf:
            raise ValueError(f"epsilon is {self.epsilon}; expected a finite number, 0 or more")
        if conv.output.batch == 0:
            raise ValueError(f"x has shape {conv.input.shape}; batch norm expects a batch that is not empty")
        if self.intermediate and self.intermediate.shape != conv.output.shape:
            raise ValueError(f"training has shape {self.intermediate.shape}; expected {conv.output.shape}")

    @property
    def inputs(self) -> Mapping[str, TensorDesc]:
        return self.conv.inputs

    @property
    def parameters(self) -> Mapping[str, TensorDesc]:
        names = ["scale", "shift"] if self.has_shift else ["scale"]
        return {**self.conv.parameters, **dict.fromkeys(names, self._per_feature)}

    @property
    def outputs(self) -> Mapping[str, TensorDesc]:
        if not self.intermediate:
            return self.conv.outputs
        statistics = dict.fromkeys(["mean", "inverse_deviation"], self._per_feature)
        return {
            **self.conv.outputs,
            **statistics,
            "conv_output": self.intermediate,
            "normalized": self.intermediate,
        }

    @property
    def operations(self) -> int:
        return self.conv.operations + 6 * self.conv.output.size

    @property
    def _per_feature(self) -> TensorDesc:
        return TensorDesc.dense(self.conv.real_type, [self.conv.output.features])

    @property
    def real_type(self) -> DType:
        return self.conv.real_type

    def bare_conv(self, output: TensorDesc) -> ConvParams:
        """The convolution alone. The bias cancels, so leaving it out of the statistics costs no precision."""
        return self.conv.finished(Epilogue(), output)

    def features(self) -> Feature:
        return self.conv.features() | Feature.where(training=self.intermediate)

    def with_tensors(self, **tensors: TensorDesc) -> Self:
        intermediate = tensors.pop("conv_output", self.intermediate)
        tensors.pop("normalized", None)
        return replace(self, conv=self.conv.with_tensors(**tensors), intermediate=intermediate)

    def constants(self, width: int = 1) -> dict[str, Constant]:
        return self.conv.constants(width) | {
            "HAS_BIAS": False,  # so that write_output does not add it
            "HAS_CONV_BIAS": self.conv.epilogue.bias is not None,
            "HAS_SHIFT": self.has_shift,
            "TRAINING": self.intermediate is not None,
            "EPSILON": self.real_type.numpy.type(self.epsilon),
        }

    def arguments(self) -> dict[str, Argument]:
        return super().arguments() | self.conv.arguments()

    def __str__(self) -> str:
        training = self.intermediate and (write_tensor(self.intermediate, self.conv.output.packed()) or True)
        epsilon = self.epsilon != DEFAULT_EPSILON and repr(self.epsilon)
        return write_line(
            self.operation, **self.conv.fields(), shift=self.has_shift, epsilon=epsilon, training=training
        )

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        conv = ConvParams.from_fields(fields)
        epsilon = fields.take("epsilon", float, DEFAULT_EPSILON)
        return cls(conv, fields.flag("shift"), epsilon, fields.optional_tensor("training", conv.output.packed()))
