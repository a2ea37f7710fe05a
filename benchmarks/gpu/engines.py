"""One layer's data on the GPU, and each side's ways to run it."""

import functools
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pyopencl as cl
import pyopencl.array
import torch
from torch.nn import functional

from ..checking import is_right
from ..engines import our_layer
from ..layers import INPUT_ZERO_POINT, Layer
from .timing import cuda_seconds, opencl_seconds

_CACHES_IN_ROTATION = 3


def set_up() -> cl.CommandQueue:
    """Our queue, on the card that PyTorch uses."""
    warnings.simplefilter("ignore", cl.CompilerWarning)
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    devices = (device for platform in cl.get_platforms() for device in platform.get_devices())
    context = cl.Context([next(device for device in devices if device.name == torch.cuda.get_device_name())])
    return cl.CommandQueue(context)


def in_order(tensor: Any, last: bool) -> Any:
    """The same axes, with the channels innermost in memory if `last`."""
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if last else tensor.contiguous()


def _convolution(w: Any, transposed: bool) -> Callable[..., Any]:
    return getattr(functional, f"conv{'_transpose' * transposed}{w.ndim - 2}d")


def _cudnn_ways(w: Any, bias: Any, transposed: bool, **geometry: Any) -> Iterator[Callable[[Any], Any]]:
    """Convolution, bias and ReLU: eager, and fused."""
    function = _convolution(w, transposed)
    yield lambda x: function(x, w, bias, **geometry).relu_()
    if not transposed:
        yield lambda x: torch.cudnn_convolution_relu(x, w, bias, **geometry)


class Trial:
    def __init__(self, layer: Layer, queue: cl.CommandQueue) -> None:
        self.layer, self._queue = layer, queue
        _, self._w, self._bias = replace(layer, batch=1).arrays()
        shape, dtype = (layer.batch, layer.in_channels, *layer.size), getattr(torch, layer.dtype)
        make = functools.partial(torch.randint, 256) if layer.dtype == "uint8" else torch.randn
        self._x = make(shape, dtype=dtype, device="cuda")
        self.nbytes = self._x.nbytes + self._w.nbytes + layer.output_elements * dtype.itemsize
        self._copies = 2 + _CACHES_IN_ROTATION * torch.cuda.get_device_properties().L2_cache_size // self.nbytes
        self._copies = min(self._copies, 64)

    def ours(self, last: bool) -> tuple[float, str]:
        """The time, and the kernel's name. The result must be right."""
        x = (self._x.movedim(1, -1) if last else self._x).contiguous().cpu().numpy()
        first = cl.array.to_device(self._queue, x)
        layer = our_layer(self.layer, self._w, self._bias, last)
        y = torch.from_numpy(layer(first).get()).cuda()
        self._check(y.movedim(-1, 1) if last else y)
        inputs = [first.copy() for _ in range(self._copies)]
        return opencl_seconds(self._queue, layer, inputs), layer.explain(first).chosen

    def cudnn(self, last: bool) -> tuple[float, float]:
        """The time of the faster way, and of the bare convolution."""
        x, w, bias, geometry = self._in_two_dimensions(self._x)
        inputs, w = [in_order(x.clone(), last) for _ in range(self._copies)], in_order(w, last)
        whole = min(cuda_seconds(way, inputs) for way in _cudnn_ways(w, bias, self.layer.transposed, **geometry))
        function = _convolution(w, self.layer.transposed)
        return whole, cuda_seconds(lambda x: function(x, w, **geometry), inputs)

    def _check(self, y: Any) -> None:
        """Against float64, on the first image and the last."""
        layer, ends = self.layer, [0, -1]
        x, w, bias, geometry = self._in_two_dimensions(self._x[ends].double())
        with torch.backends.cudnn.flags(enabled=False):
            way = next(_cudnn_ways(w.double(), bias.double(), layer.transposed, **geometry))
            exact = way(x - INPUT_ZERO_POINT * (layer.dtype == "uint8")).reshape(y[ends].shape)
        if not is_right(layer, y[ends].cpu().numpy(), exact.cpu().numpy()):
            raise ValueError(f"{layer.name}: our result is wrong")

    def _in_two_dimensions(self, x: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        """cuDNN has channels-last only from two dimensions on."""
        layer, (w, bias) = self.layer, (torch.from_numpy(array).cuda() for array in (self._w, self._bias))
        missing = int(x.ndim == 3)
        geometry = {
            "stride": (1,) * missing + layer.stride,
            "padding": (0,) * missing + layer.padding,
            "dilation": (1,) * missing + layer.dilation,
            "groups": layer.groups,
        }
        return (x.unsqueeze(2), w.unsqueeze(2), bias, geometry) if missing else (x, w, bias, geometry)


def peak_rates() -> tuple[float, dict[str, float]]:
    """The bytes a second of a copy, counting both directions; and the operations a second of the tensor cores."""
    block, size = torch.ones(1 << 28, device="cuda"), 8192
    matrix = torch.randn(size, size, device="cuda", dtype=torch.float16)
    rate = 2 * size**3 / cuda_seconds(lambda each: each @ each, [matrix])
    rates = {"float16": rate, "float32": rate / 3}  # which takes three products of 16-bit parts
    return 2 * block.nbytes / cuda_seconds(lambda each: each * 2, [block]), rates
