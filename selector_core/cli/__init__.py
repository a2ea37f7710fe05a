"""The `kernel-selector` command."""

import sys
import warnings

import typer

from ..runtime import BuildError, NoDeviceError
from ..tuning.measuring import WrongResultError
from . import cache, inventory, networks, plugins, problems
from .output import print_error

app = typer.Typer(
    help="Inspect, time, tune, check and write convolution kernels, and run networks on them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    inventory.devices,
    inventory.kernels,
    problems.explain,
    problems.bench,
    problems.tune,
    networks.run,
    plugins.check,
    plugins.new,
):
    app.command()(command)
app.add_typer(cache.app, name="cache")


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: print_error(f"warning: {message}")
    try:
        app()
    except (ValueError, TypeError, OSError, MemoryError, BuildError, NoDeviceError, WrongResultError) as error:
        print_error(f"error: {error}")
        sys.exit(2)
