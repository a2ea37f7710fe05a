"""Markdown tables, printed a row at a time."""

import statistics
from collections.abc import Sequence


def print_header(*cells: str) -> None:
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_means(title: str, names: Sequence[str], results: Sequence[tuple[str, Sequence[float]]]) -> None:
    """From each layer's family and ratios: the geometric means by family, and the worst of the first ratio."""
    print_header(title, *names, "worst layer")
    for family in [*dict(results), "all"]:
        rows = [ratios for its_family, ratios in results if family in (its_family, "all")]
        means = map(statistics.geometric_mean, zip(*rows, strict=True))
        print_row(family, *(f"{ratio:.2f}" for ratio in (*means, min(row[0] for row in rows))))
