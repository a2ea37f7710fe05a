"""Whole networks by the wall clock, beside PyTorch."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array
import torch

import selector_onnx

from ..checking import is_close
from ..networks.architectures import module
from ..networks.files import export
from ..tables import print_header, print_row
from .timing import wall_seconds

_TOLERANCES = {"float16": 3e-2, "float32": 1e-4}


def print_networks(queue: cl.CommandQueue) -> None:
    print()
    print_header("network", "type", "batch", "ours, ms", "PyTorch, ms", "ratio", "as a CUDA graph, ms", "ratio")
    for name in "resnet50", "mobilenetv3":
        for dtype in _TOLERANCES:
            with tempfile.TemporaryDirectory() as folder:
                export(name, path := Path(folder, "net.onnx"), dtype)
                model = selector_onnx.load(path)
            for batch in 1, 32:
                ours, *theirs = _seconds(queue, model, name, dtype, batch)
                cells = [cell for seconds in theirs for cell in (f"{seconds * 1e3:.2f}", f"{seconds / ours:.2f}")]
                print_row(name, dtype, str(batch), f"{ours * 1e3:.2f}", *cells)


def _seconds(queue: cl.CommandQueue, model: selector_onnx.Model, name: str, dtype: str, batch: int) -> list[float]:
    """Ours; and PyTorch's, traced and frozen in its faster memory order, as it is and as a CUDA graph."""
    x = np.random.default_rng(0).standard_normal((batch, 3, 224, 224)).astype(dtype)
    inputs = {"x": cl.array.to_device(queue, x)}
    [logits] = (each.get().astype(np.float64) for each in model.run(inputs).values())
    theirs = []
    for order in torch.contiguous_format, torch.channels_last:
        images = torch.from_numpy(x).cuda().contiguous(memory_format=order)
        with torch.no_grad():
            network = torch.jit.freeze(torch.jit.trace(module(name).to(images, memory_format=order), images))
            if not is_close(logits, network(images).double().cpu().numpy(), _TOLERANCES[dtype]):
                raise ValueError(f"the results of {name} differ")
            plain = wall_seconds(network, images, torch.cuda.synchronize)
            theirs.append((plain, _graph_seconds(network, images)))
    return [wall_seconds(model.run, inputs, queue.finish), *map(min, *theirs, strict=True)]


def _graph_seconds(network: Any, images: Any) -> float:
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        network(images)
    return wall_seconds(torch.cuda.CUDAGraph.replay, graph, torch.cuda.synchronize)
