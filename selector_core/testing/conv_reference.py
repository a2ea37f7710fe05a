"""Convolution in NumPy, by its definition, with the bounds of the accuracy contract."""

import functools
from collections.abc import Iterator

import numpy as np

from ..convolution import ConvParams
from ..tensors import DType
from .expected import Expected, epsilon_ratio, error_share, stored_as
from .operation import Arrays

NUMPY_MODES = {"zeros": "constant", "replicate": "edge", "circular": "wrap"}
_FEWEST_FOR_A_NORM = 64  # of fewer outputs, all may be small by chance

type Index = tuple[int | slice, ...]


def expected_output(params: ConvParams, data: Arrays, is_normal: bool) -> Expected:
    if params.is_integer:
        return _integer_output(params, data)
    sums, bound = sums_and_bounds(params, data)
    for name in {"bias", "residual"} & data.keys():
        term = per_output(data[name], params).astype(np.float64)
        with np.errstate(all="ignore"):
            sums, bound = sums + term, bound + np.abs(term)
    has_norm = is_normal and params.output.size >= _FEWEST_FOR_A_NORM and params.output.dtype is params.real_type
    largest_norm = 1e-5 * epsilon_ratio(params.real_type) * float(np.linalg.norm(sums)) if has_norm else np.inf
    return activated(Expected.within(sums, tolerance(params, bound), largest_norm), params, data)


def tolerance(params: ConvParams, bound: np.ndarray) -> np.ndarray:
    share = error_share(params.group_inputs * params.taps, params.real_type)
    return np.where(bound > 0, share * bound + np.finfo(params.real_type.numpy).smallest_normal, 0)


def activated(expected: Expected, params: ConvParams, data: Arrays) -> Expected:
    for index, activation in enumerate(params.epilogue.activations):
        slopes = per_output(data.get(f"slopes{index}", np.zeros(1)), params)
        expected = expected.through(functools.partial(activation.numpy, slopes=slopes), params.real_type)
    return expected


def per_output(values: np.ndarray, params: ConvParams) -> np.ndarray:
    """Values for each feature, or for each output, in a shape that broadcasts over the output."""
    return values.reshape(-1, *[1] * len(params.stride)) if values.ndim == 1 else values


def sums_and_bounds(params: ConvParams, data: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """In float64, which holds integer sums exactly. A bound is sum(|w|) times the largest |x| of the window."""
    x = _after_prologue(params, data).astype(np.float64) - data.get("input_zero_point", 0)
    w = data["weights"].astype(np.float64)
    groups, axes, batch = params.groups, len(params.stride), params.input.batch
    if params.transposed:
        w = w.reshape(groups, params.group_inputs, *w.shape[1:]).swapaxes(1, 2)
    w = w.reshape(groups, params.group_outputs, params.group_inputs, -1, *params.kernel_size)
    if "weight_zero_points" in data:
        w = w - data["weight_zero_points"].reshape(groups, -1, *[1] * (w.ndim - 2))
    # A transposed convolution is a plain one, with the filter mirrored, on an input spread out with zeros.
    w = np.flip(w, tuple(range(-axes, 0))) if params.flip != params.transposed else w
    padded = _spread(params, x) if params.transposed else _padded(params, x)

    sums = np.zeros((batch, groups, params.group_outputs, int(np.prod(params.output.space))))
    largest = np.zeros((batch, groups, 1, sums.shape[-1]))
    with np.errstate(all="ignore"):
        for tap, pixels in _taps(params):
            window, weights = padded[:, :, *pixels].reshape(batch, groups, params.group_inputs, -1), w[..., *tap]
            sums += np.einsum("goip,bgip->bgop", weights, window) if params.local else weights[..., 0] @ window
            largest = np.maximum(largest, np.abs(window).max(axis=2, keepdims=True))
        bounds = largest * np.abs(w).sum(axis=(2, *range(-axes, 0)))
    return sums.reshape(params.output.shape), bounds.reshape(params.output.shape)


def _after_prologue(params: ConvParams, data: Arrays) -> np.ndarray:
    """The sequence of input.h, in the kernels' own type."""
    if not params.prologue:
        return data["input"]
    x, real = data["input"], params.real_type.numpy
    terms = {name: data[name].astype(real)[..., *[None] * (x.ndim - 2)] for name in params.prologue.tensors}
    with np.errstate(all="ignore"):
        x = x.astype(real) * terms.get("input_factors", 1) + terms.get("input_addends", 0)
    return np.where(x < 0, 0, x) if params.prologue.rectifies else x


def _padded(params: ConvParams, x: np.ndarray) -> np.ndarray:
    mode = NUMPY_MODES.get(params.padding_mode, params.padding_mode)
    return np.pad(x, [(0, 0), (0, 0), *params.padding], mode)  # type: ignore[call-overload]


def _spread(params: ConvParams, x: np.ndarray) -> np.ndarray:
    axes = list(zip(params.input.space, params.stride, params.window, params.output_padding, strict=True))
    spread = np.zeros((*x.shape[:2], *((n - 1) * step + 2 * reach - 1 + extra for n, step, reach, extra in axes)))
    spread[:, :, *(slice(reach - 1, (n - 1) * step + reach, step) for n, step, reach, _ in axes)] = x
    return spread[:, :, *(slice(before, None) for before, _ in params.padding)]


def _taps(params: ConvParams) -> Iterator[tuple[Index, Index]]:
    """Each tap of the filter, and the padded pixels that it meets."""
    stride = (1,) * len(params.stride) if params.transposed else params.stride
    for tap in np.ndindex(params.kernel_size):
        axes = zip(tap, params.dilation, stride, params.output.space, strict=True)
        yield tap, tuple(slice(k * gap, k * gap + (size - 1) * step + 1, step) for k, gap, step, size in axes)


def _integer_output(params: ConvParams, data: Arrays) -> Expected:
    """The sequence of epilogue.h, operation for operation."""
    real, epilogue = params.real_type, params.epilogue
    values = {name: per_output(array, params) for name, array in data.items() if name not in ("input", "weights")}
    sums, _ = sums_and_bounds(params, data)
    bias = values.get("bias", np.zeros((), np.int32))
    sums = sums + bias if bias.dtype.kind == "i" else sums
    if real is DType.I32:
        v = stored_as(sums + values.get("residual", 0) - values.get("residual_zero_point", 0), real)
        for activation in epilogue.activations:
            v = activation.numpy(v)
        return Expected.exactly(v)

    def get(name: str, default: float) -> np.ndarray:
        return np.asarray(values.get(name, default)).astype(real.numpy)

    def rounded(v: np.ndarray) -> np.ndarray:
        is_away = epilogue.quantized and epilogue.quantized.rounding == "half_away"
        return np.copysign(np.floor(np.abs(v.astype(np.float64)) + 0.5), v).astype(v.dtype) if is_away else np.rint(v)

    def requantized(v: np.ndarray) -> np.ndarray:
        v = v * get("output_factors", 1)
        v = rounded(v) if epilogue.quantized and not params.output.dtype.is_float else v
        return np.asarray(v + get("output_zero_point", 0))

    with np.errstate(all="ignore"):
        v = stored_as(sums, DType.I32).astype(real.numpy) * get("multipliers", 1)
        v = v + get("bias", 0) if bias.dtype.kind == "f" else v
        if epilogue.rounds_sum:
            floor = np.iinfo(params.input.dtype.numpy).min - get("sum_zero_point", 0)
            v = rounded(np.clip(v * get("sum_factor", 1), floor, floor + 255)) * get("sum_scale", 1)
        v = v + (get("residual", 0) - get("residual_zero_point", 0)) * get("residual_scale", 1)
        near = activated(Expected.exactly(v), params, data)
        if all(activation.is_algebraic for activation in epilogue.activations):
            return Expected.exactly(requantized(near.exact))
        return Expected(requantized(near.exact), requantized(near.low), requantized(near.high))
