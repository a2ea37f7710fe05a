"""Times whole networks beside ONNX Runtime and OpenVINO, or measures their memory. Prints Markdown."""

import contextlib
import os
import statistics
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from ..checking import is_close
from ..processes import Process
from ..tables import print_header, print_row
from .engines import import_seconds, plain_result, prepare, start_up, time_round
from .files import NAMES, images_for, model_file

_ENGINES = "ours", "ONNX Runtime", "OpenVINO"
_TOLERANCE, _INT8_TOLERANCE = 1e-4, 2e-2


def main(
    only: Annotated[
        list[str] | None, typer.Argument(help="Networks' names, or .onnx files. The default is all.")
    ] = None,
    memory: Annotated[bool, typer.Option(help="Measure peak memory and start-up, in a new process for each.")] = False,
    rounds: int = 5,
) -> None:
    files = {Path(name).stem: Path(name) for name in only or () if name.lower().endswith(".onnx")}
    names = [name for name in only or NAMES if not name.lower().endswith(".onnx")]
    if unknown := set(names) - set(NAMES):
        raise typer.BadParameter(f"there is no network {min(unknown)!r}; there are {', '.join(NAMES)}")
    with Process() as exporter:
        paths = {name: exporter.call(model_file, name) for name in names} | files
    if memory:
        _print_memory(paths)
    else:
        _print_times(paths, (1,) if files else (1, 8), rounds)


def _print_times(paths: dict[str, Path], batches: tuple[int, ...], rounds: int) -> None:
    ratios = []
    print_header("network", *(title for n in batches for title in (f"batch {n}, ms", *_ENGINES[1:], "ratio")))
    with contextlib.ExitStack() as stack:
        processes = [stack.enter_context(Process()) for _ in _ENGINES]
        for name, path in paths.items():
            cells = []
            for batch in batches:
                x = processes[0].call(images_for, path, batch)
                expected = processes[1].call(plain_result, path, x)
                results = [
                    each.call(prepare, engine, path, x) for engine, each in zip(_ENGINES, processes, strict=True)
                ]
                tolerance = _INT8_TOLERANCE if "int8" in name else _TOLERANCE
                marks = ["" if is_close(result, expected, tolerance) else " (wrong)" for result in results]
                if marks[0] and name in NAMES:
                    raise SystemExit(f"{name}: our result is wrong")
                samples = [[each.call(time_round) for each in processes] for _ in range(rounds)]
                times = [statistics.median(column) for column in zip(*samples, strict=True)]
                ratios.append(min(times[1:]) / times[0])
                cells += [f"{t * 1e3:.{1 if t > 0.01 else 2}f}{mark}" for t, mark in zip(times, marks, strict=True)]
                cells.append(f"**{ratios[-1]:.2f}**")
            print_row(name, *cells)
    means = [statistics.geometric_mean(ratios[index :: len(batches)]) for index in range(len(batches))]
    print_row("geometric mean", *(cell for mean in means for cell in ("", "", "", f"**{mean:.2f}**")))
    print(f"\nOver all: {statistics.geometric_mean(ratios):.2f}, and at worst {min(ratios):.2f}.")


def _print_memory(paths: dict[str, Path]) -> None:
    for module in "selector_core", "selector_onnx", "onnxruntime":
        print(f"Importing {module} takes {import_seconds(module):.2f} s.")
    titles = "first process", "later ones", "ONNX Runtime"
    print_header("network", "packed weights, MB", *(cell for title in titles for cell in (f"{title}, MB", "s")))
    for name, path in paths.items():
        with tempfile.TemporaryDirectory() as empty_cache:
            os.environ["XDG_CACHE_HOME"] = empty_cache
            measured, x = [], images_for(path, 1)
            for engine in "ours", "ours", "ONNX Runtime":
                with Process() as process:
                    measured.append(process.call(start_up, engine, path, x))
        cells = (cell for peak, _, seconds in measured for cell in (f"{peak / 1e6:.0f}", f"{seconds:.2f}"))
        print_row(name, f"{measured[0][1] / 1e6:.0f}", *cells)


if __name__ == "__main__":
    typer.run(main)
