"""Convolution, its fused batch norm and reorder, registered as any plugin's operations would be."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..convolution import ConvParams
from ..hooks import hookimpl
from ..key import Feature
from ..params import ReorderParams
from ..problems.batch_norm import ConvBnParams
from . import conv_data, conv_reference
from .conv_problems import draw_convolution, draw_shape
from .draws import Draws
from .expected import Expected, epsilon_ratio
from .operation import Arrays, Operation


class Convolution(Operation):
    params = ConvParams

    def draw(self, draws: Draws) -> ConvParams:
        return draw_convolution(draws)

    def data_kinds(self, params: ConvParams) -> Sequence[str]:
        if params.is_integer:
            return conv_data.INTEGER_KINDS
        return conv_data.FLOAT_KINDS if params.input.dtype.is_float else ["normal"]

    def make_data(self, params: ConvParams, kind: str, rng: np.random.Generator) -> Arrays:
        data = _with_gentle_slopes(super().make_data(params, kind, rng))
        if params.is_integer:
            conv_data.adjust_integers(params, data, kind, rng)
        elif kind != "normal":
            conv_data.adjust_floats(params, data, kind, rng)
        return data

    def reference(self, params: ConvParams, data: Arrays, kind: str) -> Mapping[str, Expected]:
        is_normal = kind == "normal" and params.input.dtype.is_float
        return {"output": conv_reference.expected_output(params, data, is_normal)}


class ConvBatchNorm(Operation):
    params = ConvBnParams

    def draw(self, draws: Draws) -> ConvBnParams:
        conv = draw_convolution(draws)
        intermediate = conv.output.packed() if draws.uses(Feature.TRAINING, 2) else None
        return ConvBnParams(
            conv, draws.choice("shift", [False, True]), draws.choice("epsilon", [1e-5, 0.1]), intermediate
        )

    def data_kinds(self, params: ConvBnParams) -> Sequence[str]:
        return ["normal", "large bias", "large mean"]

    def make_data(self, params: ConvBnParams, kind: str, rng: np.random.Generator) -> Arrays:
        data = _with_gentle_slopes(super().make_data(params, kind, rng))
        if kind == "large bias" and "bias" in data:
            data["bias"] *= 1e4
        if kind == "large mean":
            data["input"] += 20
        return data

    def reference(self, params: ConvBnParams, data: Arrays, kind: str) -> Mapping[str, Expected]:
        """The error of the sums, carried through the statistics to first order."""
        conv = params.conv
        rounding = 2.0**-20 * epsilon_ratio(params.real_type)
        names = "bias", "scale", "shift", "residual"
        bias, scale, shift, residual = (
            conv_reference.per_output(data.get(n, np.zeros(1)), conv).astype(float) for n in names
        )
        sums, bounds = conv_reference.sums_and_bounds(conv, data)
        axes = (0, *range(2, sums.ndim))
        error = conv_reference.tolerance(conv, bounds).max(axes, keepdims=True)
        mean, inverse = sums.mean(axes, keepdims=True), 1 / np.sqrt(sums.var(axes, keepdims=True) + params.epsilon)
        normalized = (sums - mean) * inverse
        relative = error * inverse + rounding
        margin = 2 * relative * (1 + np.abs(normalized))
        output = Expected.within(
            normalized * scale + shift + residual,
            margin * np.abs(scale) + rounding * (np.abs(shift) + np.abs(residual)),
        )
        expected = {
            "output": conv_reference.activated(output, conv, data),
            "mean": Expected.within((mean + bias).ravel(), (error + rounding * np.abs(bias)).ravel()),
            "inverse_deviation": Expected.within(inverse.ravel(), (2 * relative * inverse).ravel()),
            "conv_output": Expected.within(sums + bias, error + rounding * np.abs(bias)),
            "normalized": Expected.within(normalized, margin),
        }
        return {name: expected[name] for name in params.outputs}


class Reorder(Operation):
    params = ReorderParams

    def draw(self, draws: Draws) -> ReorderParams:
        key, shape = draws.key, draw_shape(draws, draws.size("features", 70))
        x = draws.tensor("input", draws.dtype("input", key.input_types), shape, key.input_layouts)
        dtype = draws.dtype("output", key.output_types) if draws.uses(Feature.DIFFERENT_TYPES, 2) else x.dtype
        return ReorderParams(x, draws.tensor("output", dtype, shape, key.output_layouts))

    def make_data(self, params: ReorderParams, kind: str, rng: np.random.Generator) -> Arrays:
        x = super().make_data(params, kind, rng)["input"]
        if params.input.dtype.is_float:
            x = np.round(x * 200) / 2  # ties, and values past an 8-bit range
            x.flat[rng.integers(x.size, size=4)] = np.nan, np.inf, -3e9, 0.1
        return {"input": x}

    def reference(self, params: ReorderParams, data: Arrays, kind: str) -> Mapping[str, Expected]:
        return {"output": Expected.exactly(data["input"])}


def _with_gentle_slopes(data: Arrays) -> Arrays:
    return {name: np.tanh(values) if name.startswith("slopes") else values for name, values in data.items()}


@hookimpl
def register_operations() -> list[Operation]:
    return [Convolution(), ConvBatchNorm(), Reorder()]
