"""ResNet-50's 53 convolutions as one chain, by the wall clock, so that the cost of launches shows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
import torch
from torch.nn import functional

import selector_core as ks

from ..checking import is_close
from .engines import in_order
from .timing import wall_seconds

_STAGES = (64, 3, 1), (128, 4, 2), (256, 6, 2), (512, 3, 2)  # the width, the blocks and the first one's stride
_TOLERANCES = {"float16": 1e-2, "float32": 1e-4}  # between two chains that each round 53 times

type Step = Callable[..., Any]  # of x and, at the end of a block, a residual
type MakeStep = Callable[[np.ndarray, np.ndarray, int, bool], Step]  # of w, the bias, the stride and has_relu


def chain_seconds(queue: cl.CommandQueue, dtype: str, batch: int) -> tuple[float, float]:
    """Ours, and the faster of cuDNN's eager and fused calls. Both are channels-last."""
    x = np.random.default_rng(0).standard_normal((batch, 224, 224, 3)).astype(dtype)
    ours, our_x = _network(_our_step, dtype), cl.array.to_device(queue, x).transpose((0, 3, 1, 2))
    their_x, times = torch.from_numpy(x).cuda().movedim(-1, 1), []
    y = np.moveaxis(ours(our_x).transpose((0, 2, 3, 1)).get(), -1, 1).astype(np.float64)
    for make_step in _eager_step, _fused_step:
        theirs = _network(make_step, dtype)
        if not is_close(y, theirs(their_x).double().cpu().numpy(), _TOLERANCES[dtype]):
            raise ValueError("the chains' results differ")
        times.append(wall_seconds(theirs, their_x, torch.cuda.synchronize))
    return wall_seconds(ours, our_x, queue.finish), min(times)


def _network(make_step: MakeStep, dtype: str) -> Step:
    rng = np.random.default_rng(1)

    def step(inputs: int, outputs: int, taps: int, stride: int = 1, has_relu: bool = True) -> Step:
        w = rng.standard_normal((outputs, inputs, taps, taps), np.float32) / (taps * inputs**0.5)
        return make_step(w.astype(dtype), (rng.standard_normal(outputs) / 10).astype(dtype), stride, has_relu)

    stem, blocks, inputs = step(3, 64, 7, 2), [], 64
    for width, count, first_stride in _STAGES:
        for stride in [first_stride, *[1] * (count - 1)]:
            shortcut = step(inputs, 4 * width, 1, stride, has_relu=False) if inputs != 4 * width else None
            blocks.append((shortcut, step(inputs, width, 1), step(width, width, 3, stride), step(width, 4 * width, 1)))
            inputs = 4 * width

    def run(x: Any) -> Any:
        x = stem(x)[:, :, ::2, ::2]  # a view stands in for the pooling
        for shortcut, reduce, convolve, expand in blocks:
            x = expand(convolve(reduce(x)), shortcut(x) if shortcut else x)
        return x

    return run


def _our_step(w: np.ndarray, bias: np.ndarray, stride: int, has_relu: bool) -> Step:
    return ks.Conv(w, bias, stride=stride, padding=w.shape[-1] // 2, activation="relu" if has_relu else None)


def _eager_step(w: np.ndarray, bias: np.ndarray, stride: int, has_relu: bool) -> Step:
    arguments = _cudnn_arguments(w, bias, stride)

    def run(x: Any, residual: Any = None) -> Any:
        y = functional.conv2d(x, *arguments)
        y = y if residual is None else y.add_(residual)
        return y.relu_() if has_relu else y

    return run


def _fused_step(w: np.ndarray, bias: np.ndarray, stride: int, has_relu: bool) -> Step:
    weights, *rest = _cudnn_arguments(w, bias, stride)

    def run(x: Any, residual: Any = None) -> Any:
        if residual is None:
            return torch.cudnn_convolution_relu(x, weights, *rest)
        return torch.cudnn_convolution_add_relu(x, weights, residual, 1, *rest)

    return run if has_relu else _eager_step(w, bias, stride, has_relu)


def _cudnn_arguments(w: np.ndarray, bias: np.ndarray, stride: int) -> tuple[Any, ...]:
    weights, padding = in_order(torch.from_numpy(w).cuda(), last=True), w.shape[-1] // 2
    return weights, torch.from_numpy(bias).cuda(), (stride, stride), (padding, padding), (1, 1), 1
