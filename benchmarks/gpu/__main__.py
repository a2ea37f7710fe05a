"""Times the layers at large batches beside cuDNN, and ResNet-50's convolutions as a chain. Prints Markdown."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NamedTuple

import pyopencl as cl
import torch
import typer

from ..layers import TABLE, Layer, read_table, redrawn
from ..tables import print_header, print_means, print_row
from .chain import chain_seconds
from .engines import Trial, peak_rates, set_up
from .networks import print_networks

_FLOATS = "float16", "float32"


class Ratios(NamedTuple):
    """Each is a time over ours."""

    cudnn: float
    bare: float
    floor: float
    channels_first: float


def main(
    only: Annotated[
        list[str] | None, typer.Argument(help='Families, layer names, "chain" or "networks". The default is all.')
    ] = None,
    fresh: Annotated[int | None, typer.Option(help="A seed: draw other shapes of the same families.")] = None,
) -> None:
    queue = set_up()
    bandwidth, rates = peak_rates()
    versions = f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}"
    print(f"{queue.device.name}, driver {queue.device.driver_version}, {versions}.")
    print(f"Copies move {bandwidth / 1e12:.2f} TB/s, and float16 reaches {rates['float16'] / 1e12:.0f} TFLOP/s.")

    layers = [_at_scale(layer if fresh is None else redrawn(layer, fresh)) for layer in read_table(TABLE, only)]
    for dtype in _FLOATS:
        if floats := [replace(layer, dtype=dtype) for layer in layers if layer.dtype != "uint8"]:
            _print_floats(floats, queue, bandwidth, rates[dtype])
    if integers := [layer for layer in layers if layer.dtype == "uint8"]:
        _print_integers(integers, queue, bandwidth)
    if not only or "chain" in only:
        print()
        print_header("ResNet-50's convolutions", "batch", "ours, ms", "cuDNN, ms", "ratio")
        for dtype in _FLOATS:
            for batch in 1, 32:
                ours, theirs = chain_seconds(queue, dtype, batch)
                print_row(dtype, str(batch), f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}", f"{theirs / ours:.2f}")
    if not only or "networks" in only:
        print_networks(queue)


def _at_scale(layer: Layer) -> Layer:
    return replace(layer, batch=layer.batch * (8 if layer.family == "volume" else 32))


def _print_floats(layers: Sequence[Layer], queue: cl.CommandQueue, bandwidth: float, rate: float) -> None:
    names, results = ("ratio", "bare", "floor", "channels-first"), []
    print()
    print_header(layers[0].dtype, "layer", "kernel", "ours, us", "TFLOP/s", "TB/s", "cuDNN, us", *names)
    for layer in layers:
        trial = Trial(layer, queue)
        ours, theirs = [trial.ours(last) for last in (False, True)], [trial.cudnn(last) for last in (False, True)]
        (seconds, kernel), (whole, bare) = min(ours), map(min, *theirs, strict=True)
        floor = max(trial.nbytes / bandwidth, layer.operations / rate)
        ratios = Ratios(whole / seconds, bare / seconds, floor / seconds, theirs[0][0] / ours[0][0])
        results.append((layer.family, ratios))
        speeds = f"{layer.operations / seconds / 1e12:.0f}", f"{trial.nbytes / seconds / 1e12:.2f}"
        times = f"{seconds * 1e6:.1f}", *speeds, f"{whole * 1e6:.1f}"
        print_row(layer.family, layer.name, kernel, *times, *(f"{ratio:.2f}" for ratio in ratios))
    print()
    print_means(f"{layers[0].dtype}, geometric mean", names, results)


def _print_integers(layers: Sequence[Layer], queue: cl.CommandQueue, bandwidth: float) -> None:
    print()
    print_header("int8", "kernel", "ours, us", "our float16, us", "ratio", "share of the copy bandwidth")
    for layer in layers:
        trial, halves = Trial(layer, queue), Trial(replace(layer, dtype="float16"), queue)
        (seconds, kernel), (of_halves, _) = (min(each.ours(last) for last in (False, True)) for each in (trial, halves))
        times = f"{seconds * 1e6:.1f}", f"{of_halves * 1e6:.1f}", f"{of_halves / seconds:.2f}"
        print_row(layer.name, kernel, *times, f"{trial.nbytes / seconds / bandwidth:.0%}")


if __name__ == "__main__":
    typer.run(main)
