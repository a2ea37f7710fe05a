"""Spread batches over a Dask cluster. A model pickles, and each worker compiles it for its own device, once."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from distributed import Client

import selector_onnx


def first_output(model: selector_onnx.Model, batch: np.ndarray) -> np.ndarray:
    [name] = model.inputs
    return next(iter(model.run({name: batch}).values()))


def predict(client: Client, model: selector_onnx.Model, images: np.ndarray, batch_size: int = 8) -> np.ndarray:
    shared = client.scatter(model, broadcast=True, hash=False)
    batches = client.scatter([images[start : start + batch_size] for start in range(0, len(images), batch_size)])
    return np.concatenate(client.gather([client.submit(first_output, shared, batch) for batch in batches]))


def main(
    model: Annotated[Path, typer.Argument(help="An ONNX file with one input, whose batch size is free.")],
    images: Annotated[Path, typer.Argument(help="A .npy file.")],
    scheduler: Annotated[
        str | None, typer.Option(help="Its address. The default is a cluster on this machine.")
    ] = None,
) -> None:
    with Client(scheduler) as client:
        print(predict(client, selector_onnx.load(model), np.load(images)).argmax(axis=1))


if __name__ == "__main__":
    typer.run(main)
