"""The commands on the tuning file and the compiled programs."""

import dataclasses
from pathlib import Path
from typing import Annotated

import typer

from ..report import format_seconds
from ..runtime import program_cache
from ..tuning import store
from .output import AsJson, print_json, print_table, print_text

app = typer.Typer(help="Show, export, merge or clear the stored tuning results and programs.")


@app.callback(invoke_without_command=True)
def show_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        show(as_json)
    elif as_json:
        context.default_map = {context.invoked_subcommand: {"as_json": True}}


@app.command()
def show(as_json: AsJson = False) -> None:
    """List the stored results, and say where they and the programs are."""
    sizes = [status.st_size for status in program_cache.files().values()]
    if as_json:
        programs = {"folder": str(program_cache.folder()), "count": len(sizes), "bytes": sum(sizes)}
        described = list(map(dataclasses.asdict, _own_entries()))
        print_json({"file": str(store.default_path()), "entries": described, "programs": programs})
        return
    print_text(f"{program_cache.folder()}: {len(sizes)} programs, {sum(sizes) / 1e6:.1f} MB")
    entries = _own_entries()
    print_text(f"{store.default_path()}: {len(entries)} results")
    if entries:
        rows = [[f"{e.problem} {e.options}", e.device, e.kernel, format_seconds(e.seconds)] for e in entries]
        print_table(["problem", "device", "kernel", "time"], rows)


@app.command()
def export(file: Annotated[Path, typer.Argument(dir_okay=False)], as_json: AsJson = False) -> None:
    """Write the stored results to a new file, or add them to a tuning file."""
    if file.exists():
        store.read(file)  # refuses to touch a file of another kind
    _add(_own_entries(), file, as_json)


@app.command()
def merge(files: Annotated[list[Path], typer.Argument(exists=True, dir_okay=False)], as_json: AsJson = False) -> None:
    """Add the results in other tuning files to the stored ones. For the same problem, the last one given stays."""
    _add([entry for file in files for entry in store.read(file).values()], store.default_path(), as_json)


@app.command()
def clear(
    programs: Annotated[bool, typer.Option("--programs", help="Delete the compiled programs instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete the stored results."""
    path = program_cache.folder() if programs else store.default_path()
    if programs:
        program_cache.trim(0)
    else:
        store.clear(path)
    if as_json:
        print_json({"cleared": str(path)})
    else:
        print_text(f"Cleared {path}")


def _own_entries() -> list[store.Entry]:
    return list(store.read(store.default_path()).values()) if store.default_path().exists() else []


def _add(entries: list[store.Entry], file: Path, as_json: bool) -> None:
    store.merge(file, entries)
    if as_json:
        print_json({"file": str(file), "added": len(entries)})
    else:
        print_text(f"Added {len(entries)} results to {file}")
