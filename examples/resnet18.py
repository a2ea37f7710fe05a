"""Classify a photograph with pretrained ResNet-18, with every convolution on kernel-selector."""

import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import skimage.data
import typer
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps
from safetensors.numpy import load_file

import selector_core as ks

type Weights = dict[str, np.ndarray]


class ResNet18:
    """Channels-last, with each batch norm folded into its convolution, and residuals and ReLUs fused."""

    def __init__(self, weights: Weights) -> None:
        self.layers: dict[str, ks.Conv] = {}

        def add(name: str, norm: str, stride: int = 1, activation: str | None = "relu") -> None:
            w, bias = ks.fold_batch_norm(
                weights[f"{name}.weight"],
                mean=weights[f"{norm}.running_mean"],
                variance=weights[f"{norm}.running_var"],
                scale=weights[f"{norm}.weight"],
                shift=weights[f"{norm}.bias"],
            )
            self.layers[name] = ks.Conv(
                w, bias, stride=stride, padding=w.shape[-1] // 2, activation=activation, layout="NHWC"
            )

        add("conv1", "bn1", stride=2)
        self.blocks = [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)]
        for block in self.blocks:
            stride = 2 if f"{block}.downsample.0.weight" in weights else 1
            add(f"{block}.conv1", f"{block}.bn1", stride)
            add(f"{block}.conv2", f"{block}.bn2")
            if stride == 2:
                add(f"{block}.downsample.0", f"{block}.downsample.1", stride, activation=None)
        self.layers["fc"] = ks.Conv(weights["fc.weight"][:, :, None, None], weights["fc.bias"], layout="NHWC")

    def __call__(self, images: np.ndarray, observe: Callable[..., None] = lambda *_: None) -> np.ndarray:
        """The logits of [batch, height, width, 3] images. `observe` sees each layer's name and arguments."""

        def run(name: str, x: np.ndarray, residual: np.ndarray | None = None) -> Any:
            observe(name, x, residual)
            return self.layers[name](x, residual)

        x = ks.max_pool(run("conv1", images), 3, stride=2, padding=1, layout="NHWC")
        for block in self.blocks:
            shortcut = run(f"{block}.downsample.0", x) if f"{block}.downsample.0" in self.layers else x
            x = run(f"{block}.conv2", run(f"{block}.conv1", x), shortcut)
        return np.asarray(run("fc", ks.average_pool(x, layout="NHWC"))[:, 0, 0])


def pretrained_weights() -> Weights:
    return dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))


def class_names() -> dict[str, str]:
    config = Path(hf_hub_download("microsoft/resnet-50", "config.json"))
    return dict(json.loads(config.read_bytes())["id2label"])


def load_image(path: Path | None) -> np.ndarray:
    """The middle of a photograph at 224x224, normalised as in training."""
    image = Image.fromarray(skimage.data.chelsea()) if path is None else ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I;16"):  # converting would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    square = ImageOps.fit(image.convert("RGB"), (224, 224), Image.Resampling.BICUBIC, bleed=0.025)
    return ((np.asarray(square)[None] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).astype(np.float32)


def median_milliseconds(function: Callable[..., object], *arguments: object) -> float:
    times = []
    for _ in range(21):
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def main(image: Annotated[Path | None, typer.Argument(help="The default is a cat.")] = None) -> None:
    try:
        pixels = load_image(image and image.expanduser())
    except OSError as error:
        raise SystemExit(f"Cannot read the image: {error}") from None
    model, names = ResNet18(pretrained_weights()), class_names()
    calls: list[tuple[Any, ...]] = []
    start = time.perf_counter()
    logits = model(pixels, lambda *call: calls.append(call))[0]
    first_seconds = time.perf_counter() - start

    print(f"{'layer':<22} {'input':<12} {'kernel':<10} {'ms':>6}")
    for name, x, residual in calls:
        layer, shape = model.layers[name], "x".join(map(str, x.shape[1:]))
        kernel = layer.explain(x, residual).chosen
        print(f"{name:<22} {shape:<12} {kernel:<10} {median_milliseconds(layer, x, residual):6.2f}")
    print(f"\nThe whole network takes {median_milliseconds(model, pixels):.1f} ms.")
    print(f"Its first run, which compiles the kernels, took {first_seconds:.1f} s.\n")
    probabilities = np.exp(logits - logits.max())
    for index in np.argsort(-logits)[:5]:
        print(f"{probabilities[index] / probabilities.sum():6.1%}  {index:>3}  {names[str(index)]}")


if __name__ == "__main__":
    typer.run(main)
