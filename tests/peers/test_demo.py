"""The demo's network against the same weights in PyTorch."""

import numpy as np
import torch
from torch.nn import functional

from examples import resnet18

from ..helpers import assert_close


def pytorch_logits(weights, images):
    weights = {name: torch.from_numpy(array) for name, array in weights.items()}

    def layer(x, name, norm, stride=1):
        w = weights[f"{name}.weight"]
        statistics = (weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        return functional.batch_norm(functional.conv2d(x, w, None, stride, w.shape[-1] // 2), *statistics)

    x = functional.max_pool2d(layer(torch.from_numpy(images).permute(0, 3, 1, 2), "conv1", "bn1", 2).relu(), 3, 2, 1)
    for stage, index in np.ndindex(4, 2):
        block, stride = f"layer{stage + 1}.{index}", 2 if stage and not index else 1
        shortcut = layer(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if stride == 2 else x
        x = (
            layer(layer(x, f"{block}.conv1", f"{block}.bn1", stride).relu(), f"{block}.conv2", f"{block}.bn2")
            + shortcut
        ).relu()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"]).numpy()


def test_the_cat_is_named_on_fast_kernels_with_pytorchs_logits():
    weights, image, kernels = resnet18.pretrained_weights(), resnet18.load_image(None), set()
    model = resnet18.ResNet18(weights)
    logits = model(image, lambda name, x, residual: kernels.add(model.layers[name].explain(x, residual).chosen))
    assert set(np.argsort(-logits[0])[:3]) == {285, 281, 282}
    assert kernels == {"direct", "winograd"}
    assert_close(logits, pytorch_logits(weights, image), relative_l2=1e-4)
