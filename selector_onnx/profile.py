"""Where a run's time goes."""

from dataclasses import dataclass
from typing import NamedTuple

HOST = "host"


class LayerTime(NamedTuple):
    name: str  # of its first node
    operators: tuple[str, ...]  # all that were fused
    kernel: str  # with its helpers, such as reorders; or HOST
    layout: str  # of its output
    seconds: float
    problem: str = ""  # its line, for the `explain`, `bench` and `tune` commands


@dataclass(frozen=True, repr=False)
class Profile:
    layers: tuple[LayerTime, ...]

    COLUMNS = ("layer", "operators", "kernel", "layout", "ms", "share")

    @property
    def seconds(self) -> float:
        return sum(layer.seconds for layer in self.layers)

    def rows(self) -> list[tuple[str, ...]]:
        """A row of `COLUMNS` for each layer."""
        total = self.seconds
        return [
            (name, "+".join(operators), kernel, layout, f"{seconds * 1e3:.3f}", f"{seconds / total:.1%}")
            for name, operators, kernel, layout, seconds, _ in self.layers
        ]

    def __repr__(self) -> str:
        rows = [[repr(cell)[1:-1] for cell in row] for row in (self.COLUMNS, *self.rows())]  # escapes control codes
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows)
