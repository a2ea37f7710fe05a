"""The settings of a convolution, and the problem that they make of given arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..activations import Activation
from ..convolution import OPERAND_TYPES, ConvParams
from ..epilogue import Epilogue, Quantized
from ..params import check_output_type
from ..tensors import DType, Layout, TensorDesc
from .arrangement import Arrangement, Form, tensor_form
from .quantization import Outline


@dataclass(frozen=True)
class ConvSettings:
    """Hashable, so that calls with equal settings share their prepared plans."""

    geometry: tuple[tuple[str, Any], ...]  # the keyword arguments of ConvParams.create
    activations: tuple[Activation, ...] = ()
    quantization: Outline | None = None
    layout: Layout | None = None
    out_layout: Layout | None = None
    out_dtype: DType | None = None

    def describe(self, forms: Mapping[str, Form]) -> tuple[ConvParams, dict[str, Form]]:
        weights_axes, rank, without = self._axes(forms)
        DType.of(forms["input"].dtype, "x", OPERAND_TYPES)
        x = Arrangement.of(self.layout, rank, without).describe(forms["input"], "x")
        w = weights_axes.describe(forms["weights"], "w", _weights_type(forms["weights"], x.dtype))
        bare = ConvParams.create(x, w, **dict(self.geometry))

        result_axes = self.result_axes(forms)
        output, results = self._output(bare, forms, result_axes)
        residual = bias = None
        if "residual" in forms:
            residual_axes = Arrangement.of(self.layout, rank, without)
            residual = residual_axes.describe_like(forms["residual"], "residual", output.shape)
        if "bias" in forms:
            bias = _bias(forms["bias"], bare, output, result_axes)
        params = bare.finished(Epilogue(bias, residual, self.activations, self._quantized), output)
        if self.quantization:
            types = {name: tensor.dtype for name, tensor in params.tensors.items()}
            self.quantization.check(weight=w.dtype, **types)
        return params, results

    def result_axes(self, forms: Mapping[str, Form]) -> Arrangement:
        _, rank, without = self._axes(forms)
        if self.out_layout and self.out_layout.is_axis_order:
            return Arrangement.of(self.out_layout, rank, without, "out_layout")
        return Arrangement.of(self.layout, rank, without)

    @property
    def _quantized(self) -> Quantized | None:
        return self.quantization.quantized if self.quantization else None

    def _axes(self, forms: Mapping[str, Form]) -> tuple[Arrangement, int, tuple[int, ...]]:
        """How to read w, the rank of [batch, channels, *space], and those of its axes that x lacks."""
        x, w, local = forms["input"], forms["weights"], ("local", True) in self.geometry
        x_rank, w_rank = len(x.logical_shape), len(w.shape)
        if w_rank in (1, 2) and not local:
            if x_rank != w_rank:
                raise ValueError(
                    f"x has shape {x.logical_shape}; expected {w_rank} axes, like the plain filter w {w.shape}"
                )
            return Arrangement(tuple(range(2, 2 + w_rank)), 2 + w_rank), 2 + w_rank, (0, 1)
        if w_rank not in ((4, 6, 8) if local else (3, 4, 5)):
            axes = "[out, in, *output size, *kernel]" if local else "two channel axes and a kernel"
            raise ValueError(f"w has shape {w.shape}; expected {axes} of 1 to 3 dimensions")
        rank = 1 + w_rank // 2 if local else w_rank
        if x_rank != rank and (x_rank != rank - 1 or x.desc):
            expected = f"{rank} axes, or {rank - 1} without the batch"
            reading = ", read as [out, in, *output size, *kernel]" * local
            raise ValueError(f"x has shape {x.logical_shape}; expected {expected}, as w has shape {w.shape}{reading}")
        return Arrangement.plain(w_rank), rank, (0,) * (rank - x_rank)

    def _output(
        self, bare: ConvParams, forms: Mapping[str, Form], axes: Arrangement
    ) -> tuple[TensorDesc, dict[str, Form]]:
        shape = bare.output.shape
        if "output" in forms:
            output = axes.describe_like(forms["output"], "out", shape)
            check_output_type(output, self.out_dtype)
            if self.out_layout and not self.out_layout.is_axis_order and output.layout is not self.out_layout:
                raise ValueError(f"out has layout {output.layout}; expected a Tensor in {self.out_layout}")
            return output, {}
        dtype = self.out_dtype or bare.usual_output(self._quantized).dtype
        if self.out_layout:
            output = TensorDesc.dense(dtype, shape, self.out_layout).packed()
            is_tensor = not self.out_layout.is_axis_order
        else:
            # With one channel, or one pixel, the strides fit several orders; then the named one is meant.
            x = (self.layout and bare.input.relabelled(self.layout)) or bare.input
            output, is_tensor = x.packed(dtype, shape), forms["input"].desc is not None
        return output, {"output": tensor_form(output) if is_tensor else axes.form(output)}


def _weights_type(w: Form, x: DType) -> DType:
    """Weights that are wider than the arithmetic are cast to it."""
    if w.dtype.kind in "iu" and w.dtype.itemsize > 1:
        if not x.is_float:
            raise TypeError(f"w has {w.dtype} values that fit neither int8 nor uint8; expected those, or floats")
        return x
    dtype, widest = DType.of(w.dtype, "w", OPERAND_TYPES), x if x.is_float else DType.F32
    return widest if dtype.size > widest.size else dtype


def _bias(form: Form, bare: ConvParams, output: TensorDesc, result_axes: Arrangement) -> TensorDesc:
    if form.dtype.kind in "iu" and form.dtype != DType.I32.numpy:
        raise ValueError(f"bias has {form.dtype} values outside the range of int32; expected smaller ones, or floats")
    dtype = DType.of(form.dtype, "bias")
    if dtype is DType.F64 and DType.F64 not in (bare.input.dtype, output.dtype):
        dtype = DType.F32
    per_output = result_axes.array_shape(output.shape)
    if form.shape == (output.features,):
        return Arrangement.plain(1).describe(form, "bias", dtype)
    if form.shape == per_output:
        return result_axes.describe(form, "bias", dtype)
    raise ValueError(f"bias has shape {form.shape}; expected {(output.features,)}, or the result's, {per_output}")
