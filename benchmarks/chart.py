"""A bar for each layer's ratio."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from .layers import Layer

_AHEAD, _BEHIND = "#2b6cb0", "#c05621"


def draw_chart(ratios: Sequence[tuple[Layer, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    names, values = [f"{layer.family}: {layer.name}" for layer, _ in ratios], [ratio for _, ratio in ratios]
    figure = Figure(figsize=(8, 1 + 0.22 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = [_AHEAD if value >= 1 else _BEHIND for value in values]
    bars = axes.barh(names, [value - 1 for value in values], left=1, color=colours)
    axes.bar_label(bars, [f"{value:.2f}" for value in values], padding=3, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axvline(mean := statistics.geometric_mean(values), color="grey", linestyle="--", zorder=0)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlim(min(*values, 1) / 1.4, max(values) * 1.4)
    axes.set_ylim(len(values), -1)
    axes.set_xlabel(f"The fastest peer's time over ours. The geometric mean is {mean:.2f}.")
    axes.tick_params(labelsize=8)
    figure.savefig(path, dpi=100)
