"""ResNets, MobileNetV3 and a U-Net in PyTorch, as functions of the weights that timm publishes."""

from collections.abc import Callable
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

# For each stage of MobileNetV3-Small, the stride of its first block.
_MOBILENET_STRIDES = 2, 2, 2, 1, 2


class Pretrained(nn.Module):  # type: ignore[misc]
    """`layers` is the forward pass, given this module and x."""

    def __init__(self, repository: str, layers: Callable[[Pretrained, Any], Any]) -> None:
        super().__init__()
        self._layers = layers
        for name, tensor in load_file(hf_hub_download(repository, "model.safetensors")).items():
            self.register_buffer(name.replace(".", "/"), tensor)

    def forward(self, x: Any) -> Any:
        return self._layers(self, x)

    def get(self, name: str) -> Any:
        return getattr(self, name.replace(".", "/"), None)

    def blocks(self, stage: str, probe: str) -> list[str]:
        return [block for index in range(9) if self.get(f"{(block := f'{stage}.{index}')}.{probe}.weight") is not None]

    def conv(self, x: Any, name: str, norm: str = "", stride: int = 1, is_depthwise: bool = False) -> Any:
        w = self.get(f"{name}.weight")
        x = functional.conv2d(
            x, w, self.get(f"{name}.bias"), stride, w.shape[-1] // 2, 1, len(w) if is_depthwise else 1
        )
        statistics = [self.get(f"{norm}.{part}") for part in ("running_mean", "running_var", "weight", "bias")]
        return functional.batch_norm(x, *statistics) if norm else x

    def linear(self, x: Any, name: str) -> Any:
        return functional.linear(x.flatten(1), self.get(f"{name}.weight"), self.get(f"{name}.bias"))


def resnet(net: Pretrained, x: Any) -> Any:
    x = functional.max_pool2d(net.conv(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage in 1, 2, 3, 4:
        for index, block in enumerate(net.blocks(f"layer{stage}", "conv1")):
            stride, depth = 2 if stage > 1 and index == 0 else 1, 2 if net.get(f"{block}.conv3.weight") is None else 3
            shortcut = x
            if net.get(f"{block}.downsample.0.weight") is not None:
                shortcut = net.conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            for n in range(1, depth + 1):
                x = net.conv(x, f"{block}.conv{n}", f"{block}.bn{n}", stride if n == depth - 1 else 1)
                x = (x + shortcut if n == depth else x).relu()
    return net.linear(functional.adaptive_avg_pool2d(x, 1), "fc")


def mobilenet_v3_small(net: Pretrained, x: Any) -> Any:
    x = functional.hardswish(net.conv(x, "conv_stem", "bn1", 2))
    for stage, first_stride in enumerate(_MOBILENET_STRIDES):
        activation = functional.relu if stage < 2 else functional.hardswish
        for index, block in enumerate(net.blocks(f"blocks.{stage}", "conv_dw")):
            stride, expands = first_stride if index == 0 else 1, stage > 0
            y = activation(net.conv(x, f"{block}.conv_pw", f"{block}.bn1")) if expands else x
            y = activation(net.conv(y, f"{block}.conv_dw", f"{block}.bn{1 + expands}", stride, is_depthwise=True))
            if net.get(f"{block}.se.conv_reduce.weight") is not None:
                squeezed = net.conv(y.mean((2, 3), keepdim=True), f"{block}.se.conv_reduce").relu()
                y = y * functional.hardsigmoid(net.conv(squeezed, f"{block}.se.conv_expand"))
            y = net.conv(y, f"{block}.conv_pwl" if expands else f"{block}.conv_pw", f"{block}.bn{2 + expands}")
            x = x + y if index > 0 else y
    x = functional.adaptive_avg_pool2d(functional.hardswish(net.conv(x, "blocks.5.0.conv", "blocks.5.0.bn1")), 1)
    return net.linear(functional.hardswish(net.conv(x, "conv_head")), "classifier")


class UNet(nn.Module):  # type: ignore[misc]
    """Five levels from 32 to 512 features, with random weights."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32, 64, 128, 256, 512]
        self.down = nn.ModuleList(map(_two_convolutions, [3, *widths[:-1]], widths, strict=True))
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, 2) for width in widths[-2::-1])
        self.up = nn.ModuleList(_two_convolutions(2 * width, width) for width in widths[-2::-1])
        self.head = nn.Conv2d(widths[0], 2, 1)

    def forward(self, x: Any) -> Any:
        skips = []
        for level, block in enumerate(self.down):
            skips.append(x := block(functional.max_pool2d(x, 2) if level else x))
        for widen, block, skip in zip(self.widen, self.up, skips[-2::-1], strict=True):
            x = block(torch.cat([skip, widen(x)], 1))
        return self.head(x)


def _two_convolutions(inputs: int, outputs: int) -> Any:
    layers = []
    for channels in inputs, outputs:
        layers += [nn.Conv2d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        nn.init.kaiming_normal_(layers[-3].weight)
    return nn.Sequential(*layers)


PRETRAINED = {
    "resnet18": ("timm/resnet18.a1_in1k", resnet),
    "resnet50": ("timm/resnet50.a1_in1k", resnet),
    "mobilenetv3": ("timm/mobilenetv3_small_100.lamb_in1k", mobilenet_v3_small),
}


def module(name: str) -> Any:
    torch.manual_seed(0)
    return (UNet() if name == "unet" else Pretrained(*PRETRAINED[name])).eval()
