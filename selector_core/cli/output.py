"""Printing results, as tables or as JSON. Whatever a name or a message holds, it is shown as plain text."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]
DeviceName = Annotated[str | None, typer.Option("--device", help="A name from `devices`. The default is the CPU.")]

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNWRAPPED_WIDTH = 200


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def print_text(text: object) -> None:
    print(_plain(text))


def print_error(text: str) -> None:
    typer.echo(_plain(text), err=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]], highlighted: int | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column in columns:
        table.add_column(column, overflow="fold")
    for index, row in enumerate(rows):
        table.add_row(*(Text(_plain(cell)) for cell in row), style="bold green" if index == highlighted else None)
    Console(width=None if Console().is_terminal else _UNWRAPPED_WIDTH).print(table)


def finite(number: float) -> float | None:
    """JSON has no infinity."""
    return number if math.isfinite(number) else None


def _plain(text: object) -> str:
    return _CONTROL_CHARACTERS.sub("?", str(text))
