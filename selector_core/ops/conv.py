"""Convolution as a function, and as a layer that prepares its weights once."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypedDict, Unpack

import numpy as np

from ..geometry import Padding, Sizes
from ..report import Report
from ..selection import Options
from ..tuning.tuner import DEFAULT_BUDGET_SECONDS, TuningResult
from .conv_arguments import needs_no_reading, read_arguments
from .operands import to_numpy
from .operator import Operator, Settings, aliased_operator, shared_operator
from .quantization import Quantization


class ConvOptions(TypedDict, total=False):
    """The keyword arguments that every convolution takes. `conv` describes them."""

    stride: Sizes
    padding: Padding
    dilation: Sizes
    groups: int
    padding_mode: str
    flip: bool
    activation: Any
    quantization: Quantization | None
    layout: str | None
    out_layout: str | None
    out_dtype: Any
    kernel: str | Iterable[str] | None
    deny: str | Iterable[str]
    allow_reorder: bool
    device: Any


def conv(
    x: Any, w: Any, bias: Any = None, *, residual: Any = None, out: Any = None, **options: Unpack[ConvOptions]
) -> Any:
    """`activation(correlation(x, w) + bias + residual)`, with the shapes of `torch.nn.functional`.

    x is [batch, channels, *space] in 1 to 3 dimensions, with or without the batch, and w is
    [out, in/groups, *kernel], or a list with an array for each group. A plain image and filter work too.
    The result has x's axis order, memory order and array type. To use the same weights again, `Conv` is faster.

    Args:
        bias: a value for each output feature, or for each output.
        residual: an array of the result's shape, in x's axis order.
        out: receives the result, in its own type.
        stride, dilation: a number, or one for each axis. The default is 1.
        padding: a number, a number or (before, after) pair for each axis, "same", "valid" or "full".
        groups: how many separate convolutions the channels are split into.
        padding_mode: "zeros", "reflect", "symmetric", "replicate" or "circular".
        flip: mirror the filter, which makes this a true convolution.
        activation: a name such as "relu", a tuple such as ("leaky_relu", 0.1), or a list of those.
        quantization: the scales and zero points of int8 or uint8 data.
        layout: the axis order of x, residual and out, such as "NHWC". It never applies to w.
        out_layout: another axis order for the result, or a blocked layout, which gives a `Tensor`.
        out_dtype: the result's type.
        kernel: the kernel to use, or a list of which the first that can is used.
        deny: kernels not to use.
        allow_reorder: whether data may be copied to the layout that a faster kernel needs.
        device: a SYCL filter string, "cl:N", a device or a queue. The default is x's device, or else the CPU.
    """
    return _run(x, w, bias, residual, out, options)


def conv_transpose(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    output_padding: Sizes = 0,
    residual: Any = None,
    out: Any = None,
    **options: Unpack[ConvOptions],
) -> Any:
    """The transposed convolution, which upsamples. w is [in, out/groups, *kernel]; the rest is as in `conv`."""
    return _run(x, w, bias, residual, out, options, transposed=True, output_padding=output_padding)


def local_conv(
    x: Any, w: Any, bias: Any = None, *, residual: Any = None, out: Any = None, **options: Unpack[ConvOptions]
) -> Any:
    """A filter for each output position: w is [out, in/groups, *output size, *kernel]. The rest is as in `conv`."""
    return _run(x, w, bias, residual, out, options, local=True)


class Conv:
    """A convolution with its own copy of the weights, packed once. It takes the arguments of `conv`."""

    def __init__(self, w: Any, bias: Any = None, **options: Unpack[ConvOptions]) -> None:
        self._set_up(w, bias, options)

    def __call__(self, x: Any, residual: Any = None, out: Any = None) -> Any:
        return self._operator(call_inputs(x, residual), out)["output"]

    def explain(self, x: Any, residual: Any = None, out: Any = None) -> Report:
        """Which kernel this call would use, and why not each of the others."""
        return self._operator.explain(call_inputs(x, residual), out)

    def tune(
        self,
        x: Any,
        residual: Any = None,
        out: Any = None,
        *,
        budget: float = DEFAULT_BUDGET_SECONDS,
        progress: bool = True,
    ) -> TuningResult:
        """Time this call's variants for about `budget` seconds, on buffers of their own, and store the winner."""
        return self._operator.tune(call_inputs(x, residual), out, budget, progress)

    def _set_up(self, w: Any, bias: Any, options: ConvOptions, **geometry: Any) -> None:
        selection, device, rest = _split_options(options, packs_every_call=False)
        settings, arrays = read_arguments(w, bias, **rest, **geometry)
        copies = {name: to_numpy(array, name) for name, array in arrays.items()}
        copies = {name: np.array(array, array.dtype.newbyteorder("="), order="C") for name, array in copies.items()}
        self._operator = Operator(settings, selection, device, copies)


class ConvTranspose(Conv):
    """`conv_transpose` as a layer."""

    def __init__(self, w: Any, bias: Any = None, *, output_padding: Sizes = 0, **options: Unpack[ConvOptions]) -> None:
        self._set_up(w, bias, options, transposed=True, output_padding=output_padding)


def _run(x: Any, w: Any, bias: Any, residual: Any, out: Any, options: ConvOptions, **geometry: Any) -> Any:
    operator, arrays = function_operator(w, bias, options, **geometry)
    return operator(call_inputs(x, residual) | arrays, out)["output"]


def function_operator(
    w: Any,
    bias: Any,
    options: ConvOptions,
    wrap: Callable[..., Settings] | None = None,
    *extras: Hashable,
    **geometry: Any,
) -> tuple[Operator, dict[str, Any]]:
    """The operator and the arrays for a function call.

    `geometry` is what the function adds to the options, such as `transposed=True`. An operation that builds on the
    convolution gets its own settings from `wrap(settings, *extras)`.
    """
    # Reading the arguments takes as long as a small convolution, so the commonest calls skip it the second time.
    alias = (repr((options, geometry)), wrap, extras) if needs_no_reading(w, bias, options) else None
    if operator := aliased_operator(alias):
        return operator, {"weights": w} if bias is None else {"weights": w, "bias": bias}
    selection, device, rest = _split_options(options, packs_every_call=True)
    settings, arrays = read_arguments(w, bias, **rest, **geometry)
    return shared_operator(wrap(settings, *extras) if wrap else settings, selection, device, alias), arrays


def _split_options(options: ConvOptions, packs_every_call: bool) -> tuple[Options, Any, dict[str, Any]]:
    """Those for selection, the device, and those that shape the problem."""
    if unknown := options.keys() - ConvOptions.__annotations__.keys():
        known = ", ".join(ConvOptions.__annotations__)
        raise TypeError(f"unexpected argument {min(unknown)!r}; expected one of {known}")
    rest: dict[str, Any] = dict(options)
    selection = Options.of(
        rest.pop("kernel", None), rest.pop("deny", ()), rest.pop("allow_reorder", True), packs_every_call
    )
    return selection, rest.pop("device", None), rest


def call_inputs(x: Any, residual: Any) -> dict[str, Any]:
    return {"input": x} if residual is None else {"input": x, "residual": residual}
