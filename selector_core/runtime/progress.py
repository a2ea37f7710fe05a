"""A progress bar, on a terminal or in a notebook."""

from collections.abc import Iterable


def tracked[T](items: Iterable[T], description: str) -> Iterable[T]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    is_shown = console.is_terminal or console.is_jupyter
    return track(items, description, console=console, transient=True) if is_shown else items
