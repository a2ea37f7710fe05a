"""Drawing convolution problems from a kernel's key."""

from typing import Any

from ..activations import Activation
from ..convolution import ConvParams
from ..epilogue import ROUNDINGS, Epilogue, Quantized
from ..geometry import PADDING_MODES
from ..key import Feature
from ..prologue import Prologue
from ..tensors import DType, Layout, Shape, TensorDesc
from .draws import Draws

_MOST_OPERATIONS = 60_000_000
_MOST_ELEMENTS = 400_000
_FILTERS = [3, 3, 3, 1, 1, 2, 5, 7, 4, "mixed", "mixed"]
_CHAINS: list[list[Any]] = [
    [("relu",)],
    [("relu6",)],
    [("leaky_relu", 0.1)],
    [("prelu",)],
    [("hardswish",)],
    [("silu",)],
    [("gelu",)],
    [("linear", 0.5, -1), ("tanh",)],
    [("neg",), ("clamp", -3, 100)],
]


def draw_convolution(draws: Draws) -> ConvParams:
    bare = _draw_geometry(draws)
    if bare.operations > _MOST_OPERATIONS or max(t.size for t in bare.tensors.values()) > _MOST_ELEMENTS:
        raise ValueError("too large to check quickly")
    if bare.input.dtype.is_float and draws.uses(Feature.PROLOGUE):
        bare = bare.started(_draw_prologue(draws, bare.input))
    key, shape = draws.key, bare.output.shape
    quantized = None
    if bare.is_integer and draws.uses(Feature.QUANTIZATION, 1) and draws.choice("quantized", [False, True, True]):
        flags = draws.uses(Feature.CALIBRATION, 2), draws.uses(Feature.ZERO_POINTS, 2), draws.uses(Feature.ROUNDED_SUM)
        quantized = Quantized(draws.choice("rounding", ROUNDINGS), *flags)
    usual = bare.usual_output(quantized).dtype
    is_mixed = usual not in key.output_types or draws.uses(Feature.DIFFERENT_TYPES)
    dtype = draws.dtype("output", key.output_types) if is_mixed else usual
    output = draws.tensor("output", dtype, shape, key.output_layouts)

    bias = residual = None
    kinds = [
        kind for kind in (Feature.NON_BIAS, Feature.BIAS_PER_FEATURE, Feature.BIAS_PER_OUTPUT) if kind in key.features
    ]
    if (kind := draws.choice("bias", kinds)) is not Feature.NON_BIAS:
        bias_type = draws.choice("bias type", [DType.I32, DType.F32]) if bare.is_integer else bare.weights.dtype
        bias_type = bias_type if bias_type.is_float else DType.I32
        bias = TensorDesc.dense(bias_type, shape[1:2] if kind is Feature.BIAS_PER_FEATURE else shape)
    if draws.uses(Feature.RESIDUAL):
        residual_type = dtype if dtype in key.input_types else bare.input.dtype
        residual = draws.tensor("residual", residual_type, shape, key.input_layouts)
    chain: list[Any] = draws.choice("activations", _CHAINS) if draws.uses(Feature.ACTIVATION, 2) else []
    return bare.finished(Epilogue(bias, residual, tuple(Activation.of(*step) for step in chain), quantized), output)


def draw_shape(draws: Draws, channels: int) -> Shape:
    axes = draws.choice("dimensions", [2, 2, 2, 1, 3])
    batch = draws.size("batch", 5) if Feature.BATCHING in draws.key.features else 1
    limits = {1: [200], 2: [33, 70], 3: [7, 9, 17]}[axes]
    return batch, channels, *(draws.size(f"size {axis - axes}", most) for axis, most in enumerate(limits))


def _draw_geometry(draws: Draws) -> ConvParams:
    key = draws.key
    groups, inputs, outputs = _draw_groups(draws)
    shape = draw_shape(draws, groups * inputs)
    axes = range(len(shape) - 2)
    taps = draws.choice("filter", _FILTERS)
    kernel = [
        taps if isinstance(taps, int) else draws.choice(f"filter {axis}", [1, 3, 2, 5, 7, 9, 11]) for axis in axes
    ]

    def per_axis(feature: Feature, options: list[int]) -> list[int]:
        return [draws.choice(f"{feature} {axis}", options) if draws.uses(feature) else 1 for axis in axes]

    stride, dilation = per_axis(Feature.STRIDE, [2, 2, 1, 3, 4]), per_axis(Feature.DILATION, [2, 2, 1, 3, 9])
    transposed = draws.uses(Feature.TRANSPOSED, 4)
    local = not transposed and draws.uses(Feature.LOCAL, 4)
    geometry: dict[str, Any] = {
        "stride": stride,
        "dilation": dilation,
        "groups": groups,
        "transposed": transposed,
        "flip": draws.uses(Feature.FLIP),
        "split": draws.uses(Feature.SPLIT),
    }
    if draws.uses(Feature.PADDING, 1):
        uneven = [(draws.size(f"before {axis}", 5) - 1, draws.size(f"after {axis}", 5) - 1) for axis in axes]
        geometry["padding"] = draws.choice("padding", [0, "same", "same", uneven, "full"])
        if not transposed and draws.uses(Feature.PADDING_MODE):
            geometry["padding_mode"] = draws.choice("padding mode", PADDING_MODES[1:])
    if transposed:
        geometry["output_padding"] = [draws.size(f"output padding {axis}", stride[axis]) - 1 for axis in axes]

    x = draws.tensor("input", draws.dtype("input", set(key.input_types) - {DType.I32}), shape, key.input_layouts)
    # The array interface casts weights that are wider than the arithmetic.
    widest = x.dtype.size if x.dtype.is_float else 4
    is_mixed = x.dtype not in key.weights_types or draws.uses(Feature.DIFFERENT_INPUT_WEIGHTS_TYPES)
    dtype = draws.dtype("weights", [t for t in key.weights_types if t.size <= widest]) if is_mixed else x.dtype
    channels = (groups * inputs, outputs) if transposed else (groups * outputs, inputs)
    params = ConvParams.create(x, TensorDesc.dense(dtype, (*channels, *kernel)), **geometry)
    if local:
        weights = TensorDesc.dense(dtype, (*channels, *params.output.space, *kernel))
        return ConvParams.create(x, weights, local=True, **geometry)
    # A function call uses the caller's weights where they lie.
    order = draws.choice("weights order", [Layout.planar(x.rank)] * 3 + [Layout.channels_last(x.rank)])
    return ConvParams.create(x, TensorDesc.dense(dtype, params.weights.shape, order), **geometry)


def _draw_prologue(draws: Draws, x: TensorDesc) -> Prologue:
    for_all, for_each = (TensorDesc.dense(x.dtype, (batch, x.features)) for batch in (1, x.batch))
    forms = [Prologue(for_all, for_all, True), Prologue(for_each), Prologue(None, for_each, True)]
    return forms[draws.choice("prologue", range(len(forms)))]


def _draw_groups(draws: Draws) -> tuple[int, int, int]:
    """The groups, and each one's input and output features."""
    forms = ["one", "one"]
    forms += ["few", "few narrow"] * (Feature.GROUPED in draws.key.features)
    forms += ["many narrow"] * (Feature.DEPTHWISE_SEPARABLE in draws.key.features)
    form = draws.choice("groups", forms)
    if form in ("one", "few"):
        groups, most = (1, 200) if form == "one" else (1 + draws.size("groups", 3), 33)
        return groups, draws.size("inputs", most), draws.size("outputs", most)
    inputs, outputs = draws.choice("group", [(1, 1), (1, 1), (1, 1), (1, 2), (2, 2), (4, 4), (2, 8), (3, 1)])
    groups = 1 + draws.size("groups", 13) if form == "few narrow" else 15 + draws.size("groups", 65)
    return groups, inputs, outputs
