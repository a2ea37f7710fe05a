"""A model's inputs, from .npy files, from images, or as noise."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from selector_onnx import TensorSpec

IMAGENET_MEAN, IMAGENET_STD = "0.485,0.456,0.406", "0.229,0.224,0.225"
_USUAL_SIZE = 224  # of noise, along an axis other than the batch whose size is free


def read_inputs(specs: Mapping[str, TensorSpec], words: Sequence[str], mean: str, std: str) -> dict[str, np.ndarray]:
    """Each word is a file for the next input, or NAME=FILE. Without any, all inputs are noise."""
    if not words:
        return {name: _noise(name, spec) for name, spec in specs.items()}
    paths: dict[str, Path] = {}
    for word in words:
        name, separator, path = word.partition("=")
        if not separator or Path(word).exists():
            name, path = next((each for each in specs if each not in paths), ""), word
        if name.strip() not in specs.keys() - paths.keys():
            raise ValueError(f"there is no input for {word}; the model takes {list(specs)}, once each")
        paths[name.strip()] = Path(path.strip()).expanduser()
    return {
        name: _array(path) if path.suffix.lower() == ".npy" else _image(path, name, specs[name], mean, std)
        for name, path in paths.items()
    }


def _noise(name: str, spec: TensorSpec) -> np.ndarray:
    if spec.dtype is None or spec.shape is None:
        raise ValueError(f"the input {name!r} is {spec}, so it needs a file")
    shape = [size if isinstance(size, int) else _USUAL_SIZE if axis else 1 for axis, size in enumerate(spec.shape)]
    return np.abs(np.random.default_rng(0).standard_normal(shape)).astype(spec.dtype)


def _array(path: Path) -> np.ndarray:
    with path.open("rb") as file:
        try:
            return np.lib.format.read_array(file)
        except (ValueError, EOFError) as error:
            raise ValueError(f"{path} is not a whole .npy file of numbers: {error}") from None


def _image(path: Path, name: str, spec: TensorSpec, mean: str, std: str) -> np.ndarray:
    """Its middle at the model's size, if that is fixed. Floats are normalised, and uint8 is left as it is."""
    from PIL import Image, ImageOps

    shape = spec.shape or ()
    axis = next((axis for axis in (-3, -1) if len(shape) in (3, 4) and shape[axis] in (1, 3)), None)
    if axis is None or spec.dtype is None or not (spec.dtype.kind == "f" or spec.dtype == np.uint8):
        raise ValueError(f"the input {name!r} is {spec}, which is no image; expected a .npy file")
    try:
        with Image.open(path) as file:
            image = ImageOps.exif_transpose(file)
    except Image.UnidentifiedImageError:
        raise ValueError(f"{path} is no image; expected one, or a .npy file") from None
    if image.mode.startswith("I"):  # converting 16 bits would clip them to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    image = image.convert("RGB" if shape[axis] == 3 else "L")
    wanted = zip(shape[-2:] if axis == -3 else shape[-3:-1], (image.height, image.width), strict=True)
    height, width = (size if isinstance(size, int) else own for size, own in wanted)
    pixels = np.atleast_3d(ImageOps.fit(image, (width, height), Image.Resampling.BICUBIC))
    if spec.dtype.kind == "f":
        means, deviations = (
            _per_channel(text, option, pixels.shape[2]) for text, option in ((mean, "mean"), (std, "std"))
        )
        if not deviations.all():
            raise ValueError(f"--std is {std!r}; expected no zero")
        pixels = (pixels / 255 - means) / deviations
    batch = [size if isinstance(size, int) else 1 for size in shape[:-3]]
    pixels = np.moveaxis(pixels, -1, axis)
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).astype(spec.dtype, order="C")


def _per_channel(text: str, option: str, channels: int) -> np.ndarray:
    try:
        values = np.broadcast_to(np.array(text.replace(",", " ").split(), float), 3)
    except ValueError:
        raise ValueError(f"--{option} is {text!r}; expected one number, or three") from None
    return values if channels == 3 else values.mean(keepdims=True)
