"""Times layers through the public interface, beside the peers, and prints a Markdown table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from .chart import draw_chart
from .engines import ENGINES, PEERS
from .layers import TABLE, read_table, redrawn
from .measuring import Timing, measure
from .tables import print_header, print_means, print_row

# Each engine on its faster memory order, and then both sides on the same order.
_RATIOS = "ratio", "channels-first", "channels-last"


def main(
    only: Annotated[list[str] | None, typer.Argument(help="Families or layer names. The default is all.")] = None,
    table: Annotated[Path, typer.Option(help="A table of layers.", exists=True)] = TABLE,
    interface: Annotated[Literal["numpy", "dpnp", "one-shot"], typer.Option(help="How ours is called.")] = "numpy",
    dtype: Annotated[Literal["float16", "float32", "float64"], typer.Option(help="For the float layers.")] = "float32",
    data: Annotated[Literal["normal", "relu", "object"], typer.Option(help="What x holds.")] = "normal",
    fresh: Annotated[int | None, typer.Option(help="A seed: draw other shapes of the same families.")] = None,
    against: Annotated[list[str] | None, typer.Option(help=f"Instead of the peers: {', '.join(ENGINES)}.")] = None,
    chart: Annotated[Path | None, typer.Option(help="An image file to draw the ratios in.")] = None,
    rounds: int = 5,
) -> None:
    layers = read_table(table, only)
    layers = [replace(layer, data=data, dtype=dtype) if layer.dtype != "uint8" else layer for layer in layers]
    if fresh is not None:
        layers = [redrawn(layer, fresh) for layer in layers]
    if not layers:
        raise typer.BadParameter(f"the table has no family or layer among {only}")
    peers = against or (["PyTorch functional"] if interface == "one-shot" else list(PEERS))
    if unknown := set(peers) - (ENGINES.keys() - {interface}):
        raise typer.BadParameter(f"there is no other engine named {min(unknown)!r}")

    print_header("family", "layer", "ours, ms", "GFLOP/s", "fastest peer", "ms", *_RATIOS)
    results = []
    for layer, timings in measure(layers, [interface, *peers], rounds):
        ours = [timing for timing in timings if timing.engine == interface]
        theirs = [timing for timing in timings if timing.engine != interface]
        if not all(timing.is_right for timing in ours):
            raise SystemExit(f"{layer.name}: our result is wrong")
        if not theirs:
            continue
        best, peer = _fastest(ours), _fastest(theirs)
        ratios = [peer.seconds / best.seconds]
        ratios += [_fastest(theirs, last).seconds / _fastest(ours, last).seconds for last in (False, True)]
        results.append((layer, ratios))
        times = f"{best.seconds * 1e3:.3f}", f"{layer.operations / best.seconds / 1e9:.0f}"
        of_peer = peer.engine + ("" if peer.is_right else " (wrong)"), f"{peer.seconds * 1e3:.3f}"
        print_row(layer.family, layer.name, *times, *of_peer, *(f"{r:.2f}" for r in ratios))
    if not results:
        raise SystemExit("no peer runs any of these layers")
    print()
    print_means("geometric mean", _RATIOS, [(layer.family, ratios) for layer, ratios in results])
    if chart:
        draw_chart([(layer, ratios[0]) for layer, ratios in results], chart)


def _fastest(timings: Sequence[Timing], channels_last: bool | None = None) -> Timing:
    """In that memory order, if any engine has it."""
    in_order = [timing for timing in timings if timing.channels_last == channels_last]
    return min(in_order or timings, key=lambda timing: timing.seconds)


if __name__ == "__main__":
    typer.run(main)
