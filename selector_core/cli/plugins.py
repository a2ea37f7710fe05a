"""The commands for a kernel's author."""

import dataclasses
import importlib.resources
import keyword
import re
import string
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn

from .. import testing
from ..kernel import PLUGIN_API_VERSION
from ..registry import installed
from .output import AsJson, DeviceName, print_json, print_text

# Each template, and where it goes in the new package.
_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "src/${module}/__init__.py",
    "program.cl": "src/${module}/${identifier}.cl",
    "test.py": "test_${module}.py",
}


def check(
    kernel: Annotated[str, typer.Argument(help="A name from `kernels`.")],
    problem: Annotated[list[str] | None, typer.Option(help="Check just this problem, in every variant.")] = None,
    seed: Annotated[int, typer.Option(help="Another seed draws other cases.")] = 0,
    extra_forms: Annotated[int, typer.Option(min=0, help="Forms of problem beyond those that cover the key.")] = 6,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Run the conformance suite on a kernel. The exit status is 0 if it passes and 1 if not."""
    console = Console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.completed} cases passed")
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("", total=None)
        outcome = testing.check(
            kernel,
            problems=problem or (),
            device=device,
            seed=seed,
            extra_forms=extra_forms,
            on_case=lambda: progress.advance(task),
        )
    if as_json:
        print_json(dataclasses.asdict(outcome) | {"passed": outcome.passed})
    else:
        print_text(outcome)
    raise typer.Exit(0 if outcome.passed else 1)


def new(
    name: Annotated[str, typer.Argument(help="The kernel's name, and the folder's.")], as_json: AsJson = False
) -> None:
    """Write ./NAME: an installable package with a working kernel, a test and a README."""
    name = name.strip()
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]{0,58}[A-Za-z0-9])?", name):
        raise ValueError(f"the name is {name!r}; expected a letter, then letters, digits, _ and -, such as my_kernel")
    installed().check_name_is_free(name)
    folder, identifier = Path(name), name.lower().replace("-", "_")
    if folder.exists():
        raise FileExistsError(f"{folder.resolve()} already exists")
    class_name = identifier.title().replace("_", "")
    values = {
        "name": name,
        "identifier": identifier,
        "module": f"{identifier}_kernel",  # the suffix keeps a name such as "json" from hiding another module
        "class_name": class_name + "Kernel" * keyword.iskeyword(class_name),
        "api_version": PLUGIN_API_VERSION,
    }
    paths = []
    for template, target in _FILES.items():
        text = importlib.resources.files(__package__).joinpath("template", f"{template}.in").read_text(encoding="utf-8")
        paths.append(folder / string.Template(target).substitute(values))
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        paths[-1].write_text(string.Template(text).substitute(values), encoding="utf-8")
    if as_json:
        print_json({"name": name, "files": list(map(str, paths))})
    else:
        next_steps = f"  pip install -e ./{name}", f"  kernel-selector check {name}"
        print_text("\n".join([*map(str, paths), "", "Next:", *next_steps]))
