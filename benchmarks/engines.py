"""The engines. Each yields its ways to run a layer, as functions of nothing that return the result.

An engine gets x contiguous, channels-last if `last` and else channels-first, and returns the same order. It imports
its library only when called, in a process of its own.
"""

import functools
import os
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .layers import INPUT_SCALE, INPUT_ZERO_POINT, WEIGHT_SCALE, Layer

type Ways = Iterator[Callable[[], Any]]
type Engine = Callable[[Layer, np.ndarray, np.ndarray, np.ndarray, bool], Ways]

CORES = os.process_cpu_count()
_TUNING_SECONDS = 5
_OTHER_OPERATIONS = "batchnorm", "local"  # the families that are not a plain convolution


def ours(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    if layer.family in _OTHER_OPERATIONS:
        yield from ours_one_shot(layer, x, w, bias, last)
    else:
        yield functools.partial(our_layer(layer, w, bias, last), x)


def ours_dpnp(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    import dpnp

    import selector_core  # noqa: F401 - finds the driver

    yield from ours(layer, dpnp.asarray(x), dpnp.asarray(w), dpnp.asarray(bias), last)


def ours_float32(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    if layer.dtype != "uint8":
        yield from ours(layer, x.astype(np.float32), w.astype(np.float32), bias.astype(np.float32), last)


def ours_tuned(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    from selector_core.tuning.store import PATH_VARIABLE

    with tempfile.TemporaryDirectory() as folder:
        os.environ[PATH_VARIABLE] = os.path.join(folder, "tuning.json")
        convolution = our_layer(layer, w, bias, last)
        convolution.tune(x, budget=_TUNING_SECONDS, progress=False)
        yield functools.partial(convolution, x)


def ours_one_shot(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    import selector_core as ks

    options = _options(layer, last)
    if layer.family == "batchnorm":
        options |= {"scale": np.ones_like(bias), "shift": np.zeros_like(bias)}
    plain = "conv_transpose" if layer.transposed else "conv"
    function = getattr(ks, {"batchnorm": "conv_bn_scale", "local": "local_conv"}.get(layer.family, plain))
    yield lambda: function(x, w, bias, **options)


def our_layer(layer: Layer, w: Any, bias: Any, last: bool) -> Any:
    import selector_core as ks

    return [ks.Conv, ks.ConvTranspose][layer.transposed](w, bias, **_options(layer, last))


def _options(layer: Layer, last: bool) -> dict[str, Any]:
    import selector_core as ks

    options: dict[str, Any] = {name: getattr(layer, name) for name in ("stride", "padding", "dilation", "groups")}
    options |= {
        "activation": "relu",
        "layout": ["NLC", "NHWC", "NDHWC"][len(layer.size) - 1] if last else None,
    }
    if layer.dtype == "uint8":
        options["quantization"] = ks.Quantization(
            input_scale=INPUT_SCALE,
            weight_scale=WEIGHT_SCALE,
            output_scale=layer.output_scale,
            input_zero_point=INPUT_ZERO_POINT,
        )
    return options


def pytorch_functional(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    import torch
    from torch.nn import functional

    torch.set_grad_enabled(False)
    if layer.dtype == "uint8":
        return
    x, w, bias = torch.from_numpy(x), torch.from_numpy(w), torch.from_numpy(bias)
    x = x.movedim(-1, 1) if last else x
    geometry = {"stride": layer.stride, "padding": layer.padding, "dilation": layer.dilation}

    if layer.family == "local":
        filters = w.permute(2, 3, 0, 1, 4, 5).flatten(3).flatten(0, 1).contiguous()

        def unfolded() -> Any:
            columns = functional.unfold(x, layer.kernel, **geometry)
            sums = torch.einsum("pok,bkp->bop", filters, columns).unflatten(2, layer.output_size)
            return (sums + bias[:, None, None]).relu_()

        yield _in_order(unfolded, last)
        return

    function = getattr(functional, f"conv{'_transpose' * layer.transposed}{len(layer.size)}d")
    w = w.movedim(1, -1).contiguous().movedim(-1, 1) if last else w
    scale, shift = torch.ones_like(bias), torch.zeros_like(bias)

    def eager() -> Any:
        y = function(x, w, bias, groups=layer.groups, **geometry)
        if layer.family == "batchnorm":
            y = functional.batch_norm(y, None, None, scale, shift, training=True)
        return y.relu_()

    yield _in_order(eager, last)


def pytorch(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    """The functional call, and oneDNN's fused operators on packed weights, which torch.compile would use."""
    import torch

    yield from pytorch_functional(layer, x, w, bias, last)
    has_fused_form = layer.family not in (*_OTHER_OPERATIONS, "transposed")
    x, w, bias = torch.from_numpy(x), torch.from_numpy(w), torch.from_numpy(bias)
    x = x.movedim(-1, 1) if last else x
    if layer.dtype == "uint8":
        quantized = torch._make_per_tensor_quantized_tensor
        x, w = quantized(x, INPUT_SCALE, INPUT_ZERO_POINT), quantized(w, WEIGHT_SCALE, 0)
        sizes = layer.stride, layer.padding, layer.dilation, layer.groups
        packed = torch.ops.quantized.conv2d_prepack(w, bias * INPUT_SCALE * WEIGHT_SCALE, *sizes)
        yield _in_order(lambda: torch.ops.quantized.conv2d_relu(x, packed, layer.output_scale, 0), last)
    elif layer.dtype == "float32" and last and len(layer.size) > 1 and has_fused_form:
        sizes = layer.padding, layer.stride, layer.dilation, layer.groups
        packed = torch.ops.mkldnn._reorder_convolution_weight(w, *sizes, list(x.shape))
        yield _in_order(lambda: torch.ops.mkldnn._convolution_pointwise(x, packed, bias, *sizes, "relu", [], ""), last)


def _in_order(run: Callable[[], Any], last: bool) -> Callable[[], Any]:
    return (lambda: run().movedim(1, -1).contiguous()) if last else (lambda: run().contiguous())


def _has_onnx_form(layer: Layer) -> bool:
    return layer.family not in _OTHER_OPERATIONS and layer.dtype in ("float32", "uint8")


def onnxruntime(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    from .onnx_graphs import layer_model

    if _has_onnx_form(layer):
        session = onnxruntime_session(layer_model(layer, x, w, bias, last, qdq=False))
        yield lambda: session.run(None, {"x": x})[0]


def onnxruntime_session(model: Any, **free_sizes: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = CORES, 3
    for name, size in free_sizes.items():
        options.add_free_dimension_override_by_name(name, size)
    return onnxruntime.InferenceSession(model, options)


def openvino(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    from .onnx_graphs import layer_model

    if _has_onnx_form(layer):
        yield openvino_call(layer_model(layer, x, w, bias, last, qdq=True), x)


def openvino_call(source: Any, x: np.ndarray) -> Callable[[], Any]:
    os.environ["CI"] = "true"  # turns OpenVINO's telemetry off
    import openvino

    core = openvino.Core()
    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": CORES}
    model = core.read_model(source)
    model.reshape(list(x.shape))
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer([x], share_inputs=True, share_outputs=True)[0]


def opencv(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    import cv2

    def filter_plane(image: np.ndarray, feature: int, plane: np.ndarray) -> None:
        cv2.filter2D(image, -1, w[feature, 0], plane, delta=float(bias[feature]), borderType=cv2.BORDER_CONSTANT)
        cv2.threshold(plane, 0, 0, cv2.THRESH_TOZERO, plane)

    yield from _by_plane(layer, x, last, filter_plane)


def scipy(layer: Layer, x: Any, w: Any, bias: Any, last: bool) -> Ways:
    from scipy import ndimage, signal

    def directly(image: np.ndarray, feature: int, plane: np.ndarray) -> None:
        ndimage.correlate(image, w[feature, 0], plane, mode="constant")
        np.maximum(plane + bias[feature], 0, out=plane)

    def by_fft(image: np.ndarray, feature: int, plane: np.ndarray) -> None:
        np.maximum(signal.oaconvolve(image, w[feature, 0, ::-1, ::-1], "same") + bias[feature], 0, out=plane)

    for filter_plane in directly, by_fft:
        yield from _by_plane(layer, x, last, filter_plane)


def _by_plane(layer: Layer, x: Any, last: bool, filter_plane: Callable[[np.ndarray, int, np.ndarray], None]) -> Ways:
    """For the libraries that filter one image with one filter."""
    if layer.family != "filter" or layer.dtype == "float16" or (last and layer.out_channels > 1):
        return
    images = x.reshape(layer.batch, *layer.size)

    def run() -> np.ndarray:
        y = np.empty((layer.batch, layer.out_channels, *layer.size), x.dtype)
        for index, feature in np.ndindex(y.shape[:2]):
            filter_plane(images[index], feature, y[index, feature])
        return np.moveaxis(y, 1, -1) if last else y

    yield run


OURS: dict[str, Engine] = {
    "numpy": ours,
    "dpnp": ours_dpnp,
    "one-shot": ours_one_shot,
    "float32": ours_float32,
    "tuned": ours_tuned,
}
PEERS: dict[str, Engine] = {
    "PyTorch": pytorch,
    "ONNX Runtime": onnxruntime,
    "OpenVINO": openvino,
    "OpenCV": opencv,
    "SciPy": scipy,
}
ENGINES = OURS | PEERS | {"PyTorch functional": pytorch_functional}
