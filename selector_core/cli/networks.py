"""The commands that take an ONNX model. They need the extra `onnx`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from ..report import format_seconds
from ..tuning import store
from ..tuning.measuring import time_round
from .model_inputs import IMAGENET_MEAN, IMAGENET_STD, read_inputs
from .output import AsJson, DeviceName, finite, print_json, print_table, print_text

if TYPE_CHECKING:
    from selector_onnx import Model

_MOST_LISTED, _LARGEST_LISTED = 12, 5


def run(
    model: Annotated[Path, typer.Argument(help="An ONNX file.")],
    inputs: Annotated[
        list[str] | None,
        typer.Argument(help="A .npy file or an image for each input, in order or as NAME=FILE. The default is noise."),
    ] = None,
    mean: Annotated[str, typer.Option(help="Of an image's channels, which run from 0 to 1.")] = IMAGENET_MEAN,
    std: Annotated[str, typer.Option(help="Their standard deviations.")] = IMAGENET_STD,
    save: Annotated[Path | None, typer.Option(help="A new .npz file for the outputs, in order.")] = None,
    device: DeviceName = None,
    as_json: AsJson = False,
) -> None:
    """Run a network, and print its outputs and each layer's kernel, layout and time."""
    if save and (save := save.expanduser()).exists():
        raise ValueError(f"{save} exists; expected a new file")
    network = _load(model, device)
    arrays = read_inputs(network.inputs, inputs or [], mean, std)
    outputs = network.run(arrays)
    if save:
        _save(save, outputs)
    seconds = time_round(lambda: network.run(arrays))
    profile = network.profile(arrays, runs=max(min(round(0.5 / seconds), 10), 1))
    summaries = {name: _summary(value) for name, value in outputs.items()}
    if as_json:
        layers = [layer._asdict() | {"share": layer.seconds / profile.seconds} for layer in profile.layers]
        print_json({"outputs": summaries, "layers": layers, "seconds": seconds})
        return
    print_table(profile.COLUMNS, profile.rows())
    print_text(f"\nA whole run takes {format_seconds(seconds)}.\n")
    for name, summary in summaries.items():
        print_text("\n".join([f"{name}:", *(f"  {key}: {_text(value)}" for key, value in summary.items())]))


def is_model(words: list[str]) -> bool:
    """As opposed to a problem line."""
    return words[0].lower().endswith(".onnx") or os.path.isfile(words[0])


def tune_model(words: list[str], budget: float | None, device: str | None, as_json: bool) -> None:
    network = _load(Path(words[0]), device)
    arrays, tuned = read_inputs(network.inputs, words[1:], IMAGENET_MEAN, IMAGENET_STD), []
    for result in network.tuning(arrays) if budget is None else network.tuning(arrays, budget):
        times = {"default_seconds": finite(result.default.seconds), "seconds": result.winner.seconds}
        tuned.append({"problem": str(result.params), "chosen": result.chosen} | times)
        if not as_json:
            print_text(result)
    if as_json:
        print_json({"layers": tuned, "file": str(store.default_path())})
    else:
        print_text(f"\n{len(tuned)} layers were tuned.")


def _load(path: Path, device: str | None) -> Model:
    try:
        import selector_onnx
    except ModuleNotFoundError as error:
        raise ValueError(f'models need the package {error.name}; install the extra: pip install ".[onnx]"') from None
    return selector_onnx.load(path, device)


def _save(path: Path, outputs: dict[str, Any]) -> None:
    """In order, as arr_0, arr_1 and so on: a model's own names need not suit the files of an archive."""
    with path.open("xb") as file:
        np.savez(file, *outputs.values())


def _summary(value: Any) -> dict[str, Any]:
    if not isinstance(value, np.ndarray):
        return {"value": repr(value)}
    summary: dict[str, Any] = {"type": str(value.dtype), "shape": list(value.shape)}
    if value.dtype.kind in "OUSc":
        return summary | {"values": list(map(str, value.flat[:_MOST_LISTED]))}
    numbers = value.astype(np.float64)
    if value.size <= _MOST_LISTED:
        return summary | {"values": [finite(each) for each in numbers.ravel().tolist()]}
    with np.errstate(all="ignore"):
        summary |= {name: finite(float(getattr(numbers, name)())) for name in ("min", "mean", "max")}
    if value.size == max(value.shape):  # such as one image's scores
        best = np.argsort(-numbers.ravel(), kind="stable")[:_LARGEST_LISTED]
        summary["largest"] = {str(index): finite(float(numbers.flat[index])) for index in best}
    return summary


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"[{index}] {_text(each)}" for index, each in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return "not finite" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
