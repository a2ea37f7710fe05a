"""The Params of a convolution: plain, transposed or local, in one to three dimensions."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from . import geometry
from .epilogue import Epilogue, Quantized
from .key import Feature
from .line import Fields, read_padding, read_size, write_line, write_padding, write_sizes, write_tensor
from .params import Params, check_output, spatial_axes
from .plan import Argument, Constant, Operand
from .prologue import Prologue
from .tensors import DType, Pads, Shape, TensorDesc

OPERAND_TYPES = tuple(dtype for dtype in DType if dtype is not DType.I32)
_INT32_MAX = 2**31 - 1
_FLAGS = ("flip", "transposed", "local", "split")


@dataclass(frozen=True)
class ConvParams(Params):
    """`output = epilogue(correlation(prologue(input), weights))`. Make one with `create`, or with `parse`."""

    operation: ClassVar[str] = "conv"

    input: TensorDesc
    weights: TensorDesc  # [out, in/groups, *kernel]; transposed, [in, out/groups, *kernel]
    output: TensorDesc
    stride: Shape
    padding: Pads
    dilation: Shape
    output_padding: Shape
    groups: int = 1
    padding_mode: str = "zeros"
    flip: bool = False
    transposed: bool = False
    local: bool = False  # the weights are [out, in/groups, *output space, *kernel]
    split: bool = False
    epilogue: Epilogue = field(default_factory=Epilogue)
    prologue: Prologue = field(default_factory=Prologue)

    @classmethod
    def create(
        cls,
        x: TensorDesc,
        w: TensorDesc,
        *,
        stride: geometry.Sizes = 1,
        padding: geometry.Padding = 0,
        dilation: geometry.Sizes = 1,
        output_padding: geometry.Sizes = 0,
        groups: int = 1,
        padding_mode: str = "zeros",
        flip: bool = False,
        transposed: bool = False,
        local: bool = False,
        split: bool = False,
    ) -> Self:
        """A checked problem with no epilogue, and the default output; `finished` changes those."""
        axes = x.rank - 2
        groups = geometry.whole_number(groups, "groups", 1)
        _check_operands(x, w, groups, transposed, local)
        stride = geometry.per_axis(stride, axes, "stride", 1)
        dilation = geometry.per_axis(dilation, axes, "dilation", 1)
        extra = geometry.per_axis(output_padding, axes, "output_padding", 0)
        modes = geometry.PADDING_MODES[:1] if transposed else geometry.PADDING_MODES
        mode = geometry.one_of(padding_mode, modes, "padding_mode")
        limits = tuple(map(max, stride, dilation, strict=True)) if transposed else (1,) * axes
        if any(size >= limit for size, limit in zip(extra, limits, strict=True)):
            raise ValueError(f"output_padding is {extra}; expected less than {limits}")

        window = geometry.window_size(w.shape[-axes:], dilation)
        pads = geometry.resolve_padding(padding, x.space, window, stride, transposed)
        if transposed:
            space = geometry.transposed_output_size(x.space, window, stride, pads, extra)
        else:
            space = geometry.output_size(x.space, window, stride, pads)
        if local and w.shape[2:-axes] != space:
            raise ValueError(f"w has filters for {w.shape[2:-axes]} positions; expected the output's, {space}")
        shape = (x.batch, w.shape[1] * groups if transposed else w.shape[0], *space)
        if max(*x.shape, *shape, *window) > geometry.LARGEST_SIZE:
            raise ValueError(f"x {x.shape} gives {shape}; expected no axis above {geometry.LARGEST_SIZE}")
        output = x.packed(_default_output_type(x.dtype, w.dtype, quantized=False), shape)
        mode = mode if any(map(any, pads)) else "zeros"
        flags = bool(flip), transposed, local, split and groups > 1
        return cls(x, w, output, stride, pads, dilation, extra, groups, mode, *flags)

    def finished(self, epilogue: Epilogue, output: TensorDesc | None = None) -> Self:
        """The same convolution with this epilogue and, if one is given, this output."""
        output = output or self.usual_output(epilogue.quantized)
        check_output(output, self.output.shape)
        epilogue.check(output)
        if epilogue.quantized and not self.is_integer:
            types = f"x is {self.input.dtype.numpy} and w is {self.weights.dtype.numpy}"
            raise TypeError(f"{types}; quantization expects int8 or uint8 for both")
        if self.is_integer and output.dtype is DType.I32:
            epilogue.check_is_exact()
        return replace(self, epilogue=epilogue, output=output)

    def started(self, prologue: Prologue) -> Self:
        """The same convolution with this prologue."""
        prologue.check(self.input)
        return replace(self, prologue=prologue)

    def usual_output(self, quantized: Quantized | None) -> TensorDesc:
        dtype = _default_output_type(self.input.dtype, self.weights.dtype, quantized is not None)
        return self.input.packed(dtype, self.output.shape)

    @property
    def kernel_size(self) -> Shape:
        return self.weights.shape[-len(self.stride) :]

    @functools.cached_property
    def window(self) -> Shape:
        return geometry.window_size(self.kernel_size, self.dilation)

    @functools.cached_property
    def taps(self) -> int:
        return math.prod(self.kernel_size)

    @functools.cached_property
    def group_inputs(self) -> int:
        return self.input.features // self.groups

    @functools.cached_property
    def group_outputs(self) -> int:
        return self.output.features // self.groups

    @property
    def is_depthwise_separable(self) -> bool:
        return self.groups >= 16 and self.group_inputs <= 8

    @functools.cached_property
    def is_integer(self) -> bool:
        return not (self.input.dtype.is_float or self.weights.dtype.is_float)

    @functools.cached_property
    def real_type(self) -> DType:
        """The type of the epilogue's arithmetic."""
        return DType.I32 if self.is_integer and self.output.dtype is DType.I32 else super().real_type

    @functools.cached_property
    def sum_type(self) -> DType:
        return DType.I32 if self.is_integer else self.real_type

    @property
    def inputs(self) -> Mapping[str, TensorDesc]:
        residual = {"residual": self.epilogue.residual} if self.epilogue.residual else {}
        return {"input": self.input, **residual, **self.prologue.tensors}

    @property
    def parameters(self) -> Mapping[str, TensorDesc]:
        return {"weights": self.weights, **self.epilogue.parameters(self.output.features, self.real_type)}

    @property
    def outputs(self) -> Mapping[str, TensorDesc]:
        return {"output": self.output}

    @functools.cached_property
    def operations(self) -> int:
        if self.transposed:
            return 2 * self.input.size * self.group_outputs * self.taps
        return 2 * self.output.size * self.group_inputs * self.taps

    @property
    def limited_parameters(self) -> list[str]:
        may_overflow = self.is_integer and self.group_inputs * self.taps * 255**2 > _INT32_MAX
        return [name for name in ("weights", "weight_zero_points") if may_overflow and name in self.parameters]

    def check_values(self, values: Mapping[str, np.ndarray]) -> None:
        weights, features = values["weights"].reshape(self.weights.shape).astype(np.int16), self.output.features
        if self.transposed:
            weights = weights.reshape(self.groups, -1, *weights.shape[1:]).swapaxes(1, 2)
        # The third axis is a local filter's place.
        filters = weights.reshape(features, self.group_inputs, -1, self.taps)
        zero_points = np.reshape(values.get("weight_zero_points", np.int16(0)), (-1, 1, 1, 1))
        is_centred = self.input.dtype is DType.I8 and "weight_zero_points" not in values
        largest = int(np.abs(filters - zero_points).sum((1, 3), np.int64).max()) * (128 if is_centred else 255)
        if largest > _INT32_MAX:
            raise ValueError(f"w allows sums up to {largest}, which overflow int32; expected smaller or float weights")

    def features(self) -> Feature:
        return self.epilogue.features() | Feature.where(
            different_input_weights_types=self.input.dtype is not self.weights.dtype,
            stride=max(self.stride) > 1,
            dilation=max(self.dilation) > 1,
            padding=any(map(any, self.padding)),
            padding_mode=self.padding_mode != "zeros",
            grouped=self.groups > 1 and not self.is_depthwise_separable,
            depthwise_separable=self.is_depthwise_separable,
            split=self.split,
            flip=self.flip,
            transposed=self.transposed,
            local=self.local,
            prologue=self.prologue,
        )

    def with_tensors(self, **tensors: TensorDesc) -> Self:
        epilogue = replace(self.epilogue, residual=tensors.pop("residual", self.epilogue.residual))
        terms: dict[str, Any] = {name: tensors.pop(name, tensor) for name, tensor in self.prologue.tensors.items()}
        return replace(super().with_tensors(**tensors), epilogue=epilogue, prologue=replace(self.prologue, **terms))

    def weights_constants(self, width: int = 1) -> dict[str, Constant]:
        """What weights.h needs. A packing launch takes only these, so that it serves every input."""
        is_plain = not (self.transposed or self.flip or self.local)
        return super().constants(width) | {
            "SUM": self.sum_type.c_name,
            "EXACT_OUTPUT": self.real_type is DType.I32,
            "INTEGER_SUMS": self.is_integer,
            "TRANSPOSED": self.transposed,
            "FILTERS_ARE_CONTIGUOUS": is_plain and self.weights.is_contiguous_from(1),
            "HAS_ZERO_POINTS": self.epilogue.has_zero_points,
        }

    def weights_arguments(self) -> dict[str, Argument]:
        weights, axes = self.weights, len(self.stride)
        arguments: dict[str, Argument] = {
            "groups": self.groups,
            "group_inputs": self.group_inputs,
            "group_outputs": self.group_outputs,
        }
        if self.local:
            arguments["position_pitch"] = weights.pitches[2:-axes]
            pitches = (*weights.pitches[:2], *weights.pitches[-axes:])
            weights = TensorDesc.strided(
                weights.dtype, (*weights.shape[:2], *self.kernel_size), pitches, weights.offset
            )
        arguments["weights"] = Operand("weights", weights.flipped(range(2, 2 + axes)) if self.flip else weights)
        if zero_points := self.parameters.get("weight_zero_points"):
            arguments["weight_zero_points"] = Operand("weight_zero_points", zero_points)
        return arguments

    def constants(self, width: int = 1) -> dict[str, Constant]:
        return {
            **self.weights_constants(width),
            **self.prologue.constants(),
            **self.epilogue.constants(self.real_type),
            "PADDING_MODE": f"PAD_{self.padding_mode.upper()}",
            "LOCAL_FILTERS": self.local,
        }

    def arguments(self) -> dict[str, Argument]:
        missing = 3 - len(self.stride)
        return {
            **super().arguments(),
            **self.weights_arguments(),
            "stride": (1,) * missing + self.stride,
            "dilation": (1,) * missing + self.dilation,
            "padding": tuple(before for before, _ in self.padding),
        }

    def __str__(self) -> str:
        return write_line(self.operation, **self.fields())

    def fields(self) -> dict[str, object]:
        return {
            "x": write_tensor(self.input),
            "w": write_tensor(self.weights),
            "out": write_tensor(self.output, self.usual_output(self.epilogue.quantized)),
            "stride": max(self.stride) > 1 and write_sizes(self.stride),
            "padding": write_padding(self.padding),
            "dilation": max(self.dilation) > 1 and write_sizes(self.dilation),
            "output_padding": any(self.output_padding) and write_sizes(self.output_padding),
            "groups": self.groups > 1 and self.groups,
            "padding_mode": self.padding_mode != "zeros" and self.padding_mode,
            **{flag: getattr(self, flag) for flag in _FLAGS},
            **self.prologue.fields(),
            **self.epilogue.fields(self.output),
        }

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        bare = cls.create(
            fields.tensor("x"),
            fields.tensor("w"),
            stride=fields.sizes("stride", 1),
            padding=fields.take("padding", read_padding, None) or 0,
            dilation=fields.sizes("dilation", 1),
            output_padding=fields.sizes("output_padding", 0),
            groups=fields.take("groups", read_size, 1),
            padding_mode=fields.take("padding_mode", str, "zeros"),
            **{flag: fields.flag(flag) for flag in _FLAGS},
        )
        bare = bare.started(Prologue.from_fields(fields))
        quantized = fields.take("quant", Quantized.parse, None)
        usual = bare.usual_output(quantized)
        output = fields.optional_tensor("out", usual) or usual
        check_output(output, usual.shape)
        return bare.finished(Epilogue.from_fields(fields, output, quantized), output)


def _default_output_type(x: DType, w: DType, quantized: bool) -> DType:
    if x.is_float:
        return x
    return DType.F32 if w.is_float else x if quantized else DType.I32


def _check_operands(x: TensorDesc, w: TensorDesc, groups: int, transposed: bool, local: bool) -> None:
    axes = spatial_axes(x)
    if local and transposed:
        raise ValueError("a convolution cannot be both local and transposed")
    if w.rank != (rank := x.rank + axes * local):
        raise ValueError(f"w has shape {w.shape}; expected {rank} axes, as x has shape {x.shape}")
    if 0 in w.shape:
        raise ValueError(f"w has shape {w.shape}; expected no empty axis")
    if w.layout.feature_alignment > 1:
        raise ValueError(f"w has layout {w.layout}; expected a plain array")
    DType.of(x.dtype, "x", OPERAND_TYPES)
    DType.of(w.dtype, "w", OPERAND_TYPES)
    if w.shape[0] % groups:
        raise ValueError(f"groups is {groups}; expected a divisor of {w.shape[0]}, as w has shape {w.shape}")
    if x.features != (channels := w.shape[0] if transposed else w.shape[1] * groups):
        raise ValueError(
            f"x has {x.features} channels; expected {channels}, as w has shape {w.shape} and groups is {groups}"
        )
