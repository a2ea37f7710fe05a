"""Problems, data and NumPy references for the operations that surround convolutions."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..activations import Activation
from ..geometry import PADDING_MODES, window_size
from ..hooks import hookimpl
from ..key import Feature
from ..params import Params
from ..problems.elementwise import ConcatParams, ElementwiseParams
from ..problems.formula import Formula, Term
from ..problems.matmul import MatMulParams
from ..problems.normalizing import LrnParams, SoftmaxParams
from ..problems.pad import PadParams
from ..problems.pool import PoolParams
from ..problems.resize import COORDINATES, MODES, ResizeParams, Sampling
from ..tensors import DType, Shape, TensorDesc
from .conv_problems import draw_shape
from .conv_reference import NUMPY_MODES
from .draws import Draws
from .expected import Expected, epsilon_ratio, error_share
from .operation import Arrays, Operation

_MOST_ELEMENTS = 200_000
_FORMULAS = [
    "a",
    "relu(a + b)",
    "a * b - c",
    "(a - 3) * 0.25",
    "round(a / 0.125) + b",
    "s = a * b; s * hardsigmoid(s, 0.2, 0.5)",
    "max(a, min(b, 0.5)) ** 2",
    "prelu(a, b) / (abs(c) + 1)",
    "-gelu(a) + mish(a)",
]


class _WithSpecialValues(Operation):
    def data_kinds(self, params: Params) -> Sequence[str]:
        return ["normal", "non-finite"] if all(x.dtype.is_float for x in params.inputs.values()) else ["normal"]

    def make_data(self, params: Params, kind: str, rng: np.random.Generator) -> Arrays:
        data = super().make_data(params, kind, rng)
        if kind == "non-finite":
            first = next(iter(data.values()))
            first.flat[rng.integers(first.size, size=6)] = [np.nan, np.inf, *[-np.inf] * 4]
        return data

    def reference(self, params: Any, data: Arrays, kind: str) -> Mapping[str, Expected]:
        with np.errstate(all="ignore"):
            return {"output": self.expected(params, *(data[name].astype(np.float64) for name in params.inputs))}

    def expected(self, params: Any, *inputs: Any) -> Expected:
        raise NotImplementedError


class Elementwise(_WithSpecialValues):
    params = ElementwiseParams

    def draw(self, draws: Draws) -> ElementwiseParams:
        formula, shape = Formula.parse(draws.choice("formula", _FORMULAS)), _shape(draws)
        operands = [_input(draws, shape)]
        for name in formula.inputs[1:]:
            kept = draws.choice(f"{name} axes", [range(5), [1], [0, 2, 4], []])
            operands.append(_input(draws, tuple(size if axis in kept else 1 for axis, size in enumerate(shape)), name))
        return ElementwiseParams(tuple(operands), _output(draws, operands[0]), formula)

    def expected(self, params: ElementwiseParams, *inputs: Any) -> Expected:
        """Each term takes the intervals of its operands to its own."""
        values = dict(zip(params.inputs, map(Expected.exactly, inputs), strict=True))
        real = params.real_type
        for index, term in enumerate(params.formula.terms):
            operands = [values[o] if isinstance(o, str) else _number(o, real) for o in term.operands]
            if not isinstance(term.function, Activation):
                result = _of_two(term, operands[0], operands[1], real)
            elif params.formula.is_copy:
                result = operands[0]
            else:
                result = operands[0].through(term.function.numpy, real)
            values[f"t{index}"] = result
        exact, low, high = (np.broadcast_to(v, params.output.shape) for v in (result.exact, result.low, result.high))
        return Expected(exact, low, high)


def _number(value: float, real: DType) -> Expected:
    return Expected.exactly(np.asarray(value, real.numpy).astype(np.float64))


def _of_two(term: Term, first: Expected, second: Expected, real: DType) -> Expected:
    corners = itertools.product(*((each.low, np.clip(0, each.low, each.high), each.high) for each in (first, second)))
    exact, *others = map(term.numpy, [(first.exact, second.exact), *corners])
    limits = np.finfo(real.numpy)
    ulps = np.nan_to_num(16 * limits.eps * np.abs(exact) + limits.smallest_normal, posinf=0)
    return Expected(exact, np.minimum.reduce([exact, *others]) - ulps, np.maximum.reduce([exact, *others]) + ulps)


class Concat(_WithSpecialValues):
    params = ConcatParams

    def draw(self, draws: Draws) -> ConcatParams:
        shape, axis, operands = _shape(draws), draws.choice("axis", [1, 2, 0]), []
        dtype = draws.dtype("input", draws.key.input_types)
        for index in range(draws.choice("operands", [2, 1, 3])):
            own = (*shape[:axis], draws.size(f"length {index}", 17), *shape[axis + 1 :])
            operands.append(draws.tensor("input", dtype, own, draws.key.input_layouts))
        return ConcatParams(tuple(operands), _output(draws, ConcatParams.usual_output(operands, axis)), axis)

    def expected(self, params: ConcatParams, *inputs: Any) -> Expected:
        return Expected.exactly(np.concatenate(inputs, params.axis))


class Pool(_WithSpecialValues):
    params = PoolParams

    def draw(self, draws: Draws) -> PoolParams:
        x, mode = _input(draws, _shape(draws)), draws.choice("mode", ["max", "average", "average", "sum"])
        if draws.choice("global", [False, False, True]):
            return _with_drawn_output(draws, PoolParams.create(x, mode))
        axes = range(x.rank - 2)
        size = [draws.size(f"window {axis}", 5) for axis in axes]
        bare = PoolParams.create(
            x,
            mode,
            size,
            stride=[draws.choice(f"stride {axis}", [2, 1, 3]) for axis in axes],
            padding=[[draws.size(f"{side} {axis}", size[axis]) - 1 for side in ("before", "after")] for axis in axes],
            dilation=draws.choice("dilation", [1, 1, 2]),
            ceil_mode=draws.size("ceil mode", 2) > 1,
            counts_padding=draws.choice("counts padding", [False, True]),
        )
        return _with_drawn_output(draws, bare)

    def expected(self, params: PoolParams, *inputs: Any) -> Expected:
        [x], axes = inputs, tuple(range(-len(params.size), 0))

        def windows(values: np.ndarray, padding: float, overhang: float) -> np.ndarray:
            padded = np.pad(values, [(0, 0), (0, 0), *params.padding], constant_values=padding)
            padded = np.pad(padded, [(0, 0), (0, 0), *((0, step) for step in params.stride)], constant_values=overhang)
            view = sliding_window_view(padded, window_size(params.size, params.dilation), axes)
            outputs = [
                slice(0, count * step, step) for count, step in zip(params.output.space, params.stride, strict=True)
            ]
            return view[:, :, *outputs, *(slice(None, None, gap) for gap in params.dilation)]

        if params.mode == "max":
            return Expected.exactly(windows(x, -np.inf, -np.inf).max(axes))
        counts = windows(np.ones((1, 1, *params.input.space)), params.counts_padding, 0).sum(axes)
        divisor = counts if params.mode == "average" else 1
        means, sizes = (windows(values, 0, 0).sum(axes) / divisor for values in (x, np.abs(x)))
        return Expected.within(means, _tolerance(params, math.prod(params.size)) * sizes)


class Pad(_WithSpecialValues):
    params = PadParams

    def draw(self, draws: Draws) -> PadParams:
        x = _input(draws, _shape(draws))
        pads = [[draws.size(f"{side} {axis}", 9) - 1 for side in ("before", "after")] for axis in range(x.rank - 2)]
        mode, value = draws.choice("mode", PADDING_MODES), draws.choice("value", [0, 1.5, -math.inf])
        return _with_drawn_output(draws, PadParams.create(x, pads, mode, value))

    def expected(self, params: PadParams, *inputs: Any) -> Expected:
        mode: Any = NUMPY_MODES.get(params.mode, params.mode)
        value = {"constant_values": _number(params.value, params.real_type).exact} if mode == "constant" else {}
        return Expected.exactly(np.pad(inputs[0], [(0, 0), (0, 0), *params.padding], mode, **value))


class Resize(_WithSpecialValues):
    params = ResizeParams

    def draw(self, draws: Draws) -> ResizeParams:
        x = _input(draws, _shape(draws))
        size = [draws.size(f"new size {axis}", 2 * old + 2) for axis, old in enumerate(x.space)]
        coordinates, antialias = draws.choice("coordinates", COORDINATES), draws.choice("antialias", [False, True])
        sampling = [Sampling.of(coordinates, n, m, m / n, antialias) for n, m in zip(x.space, size, strict=True)]
        bare = ResizeParams.create(
            x,
            size,
            draws.choice("mode", [*MODES, "linear", "cubic"]),
            sampling,
            excludes_outside=draws.choice("excludes outside", [False, True]),
            fill=draws.choice("fill", [None, None, 7.0]),
        )
        return _with_drawn_output(draws, bare)

    def expected(self, params: ResizeParams, *inputs: Any) -> Expected:
        values, terms, is_inside = np.stack([inputs[0], np.abs(inputs[0])]), 1, np.ones((), bool)
        for axis in range(len(params.sampling)):
            indices, weights = params.taps(axis)
            factors = np.stack([weights, np.abs(weights)]).reshape(2, *[1] * (values.ndim - 2), *weights.shape)
            products = np.moveaxis(values, 3 + axis, -1)[..., indices] * factors
            values = np.moveaxis(np.where(weights != 0, products, 0).sum(-2), -1, 3 + axis)
            terms, is_inside = terms * len(weights), np.logical_and.outer(is_inside, weights.any(0))
        exact = np.where(is_inside, values[0], params.fill or 0)
        return Expected.within(exact, _tolerance(params, terms) * values[1] * (terms > 1))


class Softmax(_WithSpecialValues):
    params = SoftmaxParams

    def draw(self, draws: Draws) -> SoftmaxParams:
        x = _input(draws, _shape(draws))
        return _with_drawn_output(draws, SoftmaxParams.create(x, draws.choice("log", [False, True])))

    def data_kinds(self, params: Params) -> Sequence[str]:
        return [*super().data_kinds(params), "large"]

    def make_data(self, params: Params, kind: str, rng: np.random.Generator) -> Arrays:
        x = super().make_data(params, kind, rng)["input"]
        return {"input": x * 10 + 1000 if kind == "large" else x}

    def expected(self, params: SoftmaxParams, *inputs: Any) -> Expected:
        shifted = inputs[0] - inputs[0].max(1, keepdims=True)
        logarithms = shifted - np.log(np.exp(shifted).sum(1, keepdims=True))
        margin = _tolerance(params, params.input.features + 2 * np.abs(np.nan_to_num(shifted, neginf=0)))
        if params.log:
            return Expected.within(logarithms, margin + _tolerance(params, 0) * np.abs(logarithms))
        return Expected.within(np.exp(logarithms), margin * np.exp(logarithms) + np.finfo(params.real_type.numpy).tiny)


class Lrn(_WithSpecialValues):
    params = LrnParams

    def draw(self, draws: Draws) -> LrnParams:
        x, beta = _input(draws, _shape(draws)), draws.choice("beta", [0.75, 0.5, 1.0])
        return _with_drawn_output(draws, LrnParams.create(x, draws.size("window", 12), 0.5, beta, 2.0))

    def expected(self, params: LrnParams, *inputs: Any) -> Expected:
        [x], size = inputs, params.size
        padded = np.pad(x * x, [(0, 0), ((size - 1) // 2, size // 2), *[(0, 0)] * (x.ndim - 2)])
        exact = x / (params.bias + params.alpha / size * sliding_window_view(padded, size, 1).sum(-1)) ** params.beta
        return Expected.within(exact, _tolerance(params, size + 32) * np.abs(exact))


class MatMul(_WithSpecialValues):
    params = MatMulParams

    def draw(self, draws: Draws) -> MatMulParams:
        rows, depth, columns = (draws.size(name, 70) for name in ("rows", "depth", "columns"))
        batches = [draws.size("batch", 5) if draws.uses(Feature.BATCHING, 1) else 1] * 2
        if single := draws.choice("single matrix", [0, 1, 2]):
            batches[single - 1] = 1
        dtype, layouts = draws.dtype("input", draws.key.input_types), draws.key.input_layouts
        a = draws.tensor("a", dtype, (batches[0], rows, depth), layouts)
        b = draws.tensor("b", dtype, (batches[1], depth, columns), layouts)
        return MatMulParams(a, b, _output(draws, MatMulParams.usual_output(a, b)))

    def expected(self, params: MatMulParams, *inputs: Any) -> Expected:
        a, b = map(np.abs, inputs)
        # Either may be taken for the weights, so this is the larger of the contract's two bounds.
        bound = np.maximum(
            a.sum(2, keepdims=True) * b.max(1, keepdims=True), a.max(2, keepdims=True) * b.sum(1, keepdims=True)
        )
        share = error_share(a.shape[2], params.real_type)
        return Expected.within(np.einsum("...mk,...kn->...mn", *inputs), share * bound)


def _tolerance(params: Params, terms: Any) -> Any:
    """Relative, for a sum of that many terms."""
    return np.minimum((terms + 16) * 2.0**-23, 1e-4) * epsilon_ratio(params.real_type)


def _shape(draws: Draws) -> Shape:
    if math.prod(shape := draw_shape(draws, draws.size("features", 70))) > _MOST_ELEMENTS // 4:
        raise ValueError("too large to check quickly")
    return shape


def _input(draws: Draws, shape: Shape, name: str = "input") -> TensorDesc:
    return draws.tensor(name, draws.dtype(name, draws.key.input_types), shape, draws.key.input_layouts)


def _output(draws: Draws, usual: TensorDesc) -> TensorDesc:
    if usual.size > _MOST_ELEMENTS:
        raise ValueError("too large to check quickly")
    dtype = draws.dtype("output", draws.key.output_types) if draws.uses(Feature.DIFFERENT_TYPES) else usual.dtype
    return draws.tensor("output", dtype, usual.shape, draws.key.output_layouts)


def _with_drawn_output(draws: Draws, params: Any) -> Any:
    return params.writing_to(_output(draws, params.output))


@hookimpl
def register_operations() -> list[Operation]:
    return [Elementwise(), Concat(), Pool(), Pad(), Resize(), Softmax(), Lrn(), MatMul()]
