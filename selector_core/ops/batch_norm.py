"""Convolution with batch normalisation: fused, by the batch's statistics, or folded, by stored ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Unpack

import numpy as np

from ..geometry import real_number, whole_number
from ..problems.batch_norm import DEFAULT_EPSILON, ConvBnParams
from ..runtime.host_arrays import NUMPY
from ..tensors import TensorDesc
from .arrangement import Arrangement, Form, tensor_form
from .conv import ConvOptions, call_inputs, function_operator
from .conv_settings import ConvSettings
from .operands import hand_back, to_numpy


class BatchNormResult(NamedTuple):
    """What `conv_bn_scale` returns in training: the output, and what a backward pass needs."""

    output: Any
    mean: Any
    inverse_deviation: Any  # 1 / sqrt(variance + epsilon), with the biased variance
    conv_output: Any  # the convolution with its bias
    normalized: Any  # before the scale and the shift


def conv_bn_scale(
    x: Any,
    w: Any,
    bias: Any = None,
    *,
    scale: Any,
    shift: Any = None,
    epsilon: float = DEFAULT_EPSILON,
    training: bool = False,
    residual: Any = None,
    out: Any = None,
    **options: Unpack[ConvOptions],
) -> Any:
    """`activation(normalize(conv(x, w) + bias) * scale + shift + residual)`, on float data.

    Each feature is normalised by its mean and variance over this batch. `scale` and `shift` have a value
    for each feature. With `training` the result is a `BatchNormResult`. The rest is as in `conv`.
    """
    operator, arrays = function_operator(w, bias, options, _Settings, real_number(epsilon, "epsilon"), bool(training))
    for name, values in ({"scale": scale} if shift is None else {"scale": scale, "shift": shift}).items():
        arrays[name] = np.ascontiguousarray(to_numpy(values, name))
    results = operator(call_inputs(x, residual) | arrays, out)
    return BatchNormResult(**results) if training else results["output"]


def fold_batch_norm(
    w: Any,
    bias: Any = None,
    *,
    mean: Any,
    variance: Any,
    scale: Any = None,
    shift: Any = None,
    epsilon: float = DEFAULT_EPSILON,
    transposed: bool = False,
    groups: int = 1,
) -> tuple[Any, Any]:
    """The weights and bias of one convolution that equals this one followed by a batch norm in inference.

    `groups` matters only for `transposed` weights, which are [in, out/groups, *kernel].
    """
    weights = to_numpy(w, "weights")
    if weights.dtype.kind != "f":
        raise TypeError(f"w has type {weights.dtype}; expected a float type")
    groups = whole_number(groups, "groups", 1)
    if weights.ndim < 3 or len(weights) % groups:
        raise ValueError(f"w has shape {weights.shape}; expected two channel axes in {groups} groups, and a kernel")
    by_group = weights.reshape(groups, len(weights) // groups, weights.shape[1], -1)
    feature_shape = (groups, 1, weights.shape[1], 1) if transposed else (groups, len(weights) // groups, 1, 1)
    features = int(np.prod(feature_shape))

    def per_feature(values: Any, name: str, default: float | None = None) -> np.ndarray:
        array = np.full(features, default) if values is None and default is not None else to_numpy(values, name)
        _check_per_feature(name, array.shape, features)
        return array.astype(np.float64)

    spread = per_feature(variance, "variance") + epsilon
    if not np.all(spread > 0):
        raise ValueError(f"variance + epsilon has {spread.min()}; expected positive numbers")
    factors = per_feature(scale, "scale", 1) / np.sqrt(spread)
    folded_bias = (per_feature(bias, "bias", 0) - per_feature(mean, "mean")) * factors + per_feature(shift, "shift", 0)
    folded = (by_group * factors.reshape(feature_shape)).reshape(weights.shape)
    return hand_back(folded.astype(weights.dtype), NUMPY, w), hand_back(folded_bias.astype(weights.dtype), NUMPY, w)


@dataclass(frozen=True)
class _Settings:
    conv: ConvSettings
    epsilon: float
    training: bool

    def describe(self, forms: Mapping[str, Form]) -> tuple[ConvBnParams, dict[str, Form]]:
        conv, results = self.conv.describe(forms)
        for name in {"scale", "shift"} & forms.keys():
            _check_per_feature(name, forms[name].shape, conv.output.features)
        params = ConvBnParams(conv, "shift" in forms, self.epsilon, conv.output.packed() if self.training else None)
        is_tensor = (forms.get("output") or results["output"]).desc is not None

        def form(tensor: TensorDesc) -> Form:
            if tensor.rank == 1:
                return Arrangement.plain(1).form(tensor)
            return tensor_form(tensor) if is_tensor else self.conv.result_axes(forms).form(tensor)

        return params, results | {name: form(tensor) for name, tensor in params.outputs.items() if name != "output"}


def _check_per_feature(name: str, shape: tuple[int, ...], features: int) -> None:
    if shape != (features,):
        raise ValueError(f"{name} has shape {shape}; expected {(features,)}, a value for each output feature")
