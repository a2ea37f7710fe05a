"""The networks as ONNX files with any batch size: exported by PyTorch, quantised by ONNX Runtime, or from onnx."""

import os
from pathlib import Path
from typing import Any

import numpy as np

FOLDER = Path(__file__).parents[2] / "build" / "networks"
EXPORTED = ["resnet18", "resnet50", "mobilenetv3", "unet"]
QUANTIZED = ["resnet18.int8", "resnet50.int8"]
_ZOO = "bvlc_alexnet densenet121 inception_v1 inception_v2 resnet50 shufflenet squeezenet vgg19 zfnet512"
LIGHT = [f"light_{name}" for name in _ZOO.split()]  # in the onnx package, with constants for weights
NAMES = EXPORTED + QUANTIZED + LIGHT


def model_file(name: str) -> Path:
    """Made at first use."""
    path = FOLDER / f"{name}.onnx"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = FOLDER / f"{name}.{os.getpid()}.onnx"
        (export if name in EXPORTED else _quantize if name in QUANTIZED else _copy_light)(name, partial)
        partial.replace(path)
    return path


def photographs(size: int = 224) -> np.ndarray:
    """A cat, a cup of coffee, an astronaut and a rocket, normalised for ImageNet."""
    import skimage.data
    from PIL import Image, ImageOps

    images = [getattr(skimage.data, name)() for name in ("chelsea", "coffee", "astronaut", "rocket")]
    squares = np.stack([ImageOps.fit(Image.fromarray(image), (size, size)) for image in images])
    normalized = (squares / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return np.ascontiguousarray(normalized.transpose(0, 3, 1, 2), np.float32)


def images_for(path: Path, batch: int) -> np.ndarray:
    """In the shape of a model's one input, with its channels first or last. A free side is 640."""
    import selector_onnx

    [spec] = selector_onnx.load(path).inputs.values()
    *outer, a, b, c = [size if isinstance(size, int) else 640 for size in spec.shape or ()]
    is_last = c == 3
    height, width = (a, b) if is_last else (b, c)
    images = photographs(max(height, width))[..., :height, :width].transpose((0, 2, 3, 1) if is_last else (0, 1, 2, 3))
    return np.resize(images, (*[batch] * len(outer), a, b, c))


def export(name: str, path: Path, dtype: str = "float32") -> None:
    import torch

    from .architectures import module

    size, real = 256 if name == "unet" else 224, getattr(torch, dtype)
    options = {"input_names": ["x"], "dynamic_shapes": ({0: "batch"},), "external_data": False, "verbose": False}
    torch.onnx.export(module(name).to(real), (torch.zeros(2, 3, size, size, dtype=real),), path, **options)


def _quantize(name: str, path: Path) -> None:
    """QDQ, with uint8 activations and int8 weights that have a scale for each feature."""
    from onnxruntime import quantization

    class Photographs(quantization.CalibrationDataReader):  # type: ignore[misc]
        batches = iter([{"x": photographs()}])

        def get_next(self) -> Any:
            return next(self.batches, None)

    source, unsigned = model_file(name.removesuffix(".int8")), quantization.QuantType.QUInt8
    quantization.quantize_static(source, path, Photographs(), per_channel=True, activation_type=unsigned)


def _copy_light(name: str, path: Path) -> None:
    """They are made for one image, so the batch is freed in their inputs, outputs and reshapes."""
    import onnx

    model = onnx.load(Path(onnx.__file__).parent / "backend/test/data/light" / f"{name}.onnx")
    graph = model.graph
    tensors, made = {each.name: each for each in graph.initializer}, {}
    for node in graph.node:
        made[node.output[0]] = node.op_type
        if node.op_type == "Reshape" and made.get(node.input[0]) != "ConstantOfShape":
            sizes = onnx.numpy_helper.to_array(tensors[node.input[1]])
            tensors[node.input[1]].CopyFrom(onnx.numpy_helper.from_array(np.array([0, *sizes[1:]]), node.input[1]))
    for each in (*graph.input, *graph.output):
        if each.name not in tensors:
            each.type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, path)
