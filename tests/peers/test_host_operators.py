"""Operators on the host, as in a subgraph or on constants, against ONNX Runtime: onnx's reference gets these wrong."""

import random

import numpy as np
import onnxruntime
import pytest

import selector_onnx

from ..helpers import normal
from ..networks.models import model_of


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize(
    "node",
    [
        "y, at = MaxPool<storage_order={flag}, {window}>(x)",
        "y = AveragePool<count_include_pad={flag}, {window}>(x)",
        "y = LpPool<p=3, {window}>(x)",
    ],
)
def test_pooling(node, seed, monkeypatch):
    monkeypatch.setattr("selector_onnx.stage.LOWERINGS", {})
    rng = random.Random(seed)
    size = [rng.randint(2, 3) for _ in range(rng.randint(1, 3))]
    pads, dilations = [rng.randrange(n) for n in size * 2], [rng.randint(1, 2) for _ in size]
    padding = rng.choice(['auto_pad="SAME_LOWER"', *(f"{pads=}, {dilations=}, ceil_mode={n}" for n in (0, 1))])
    window = f"kernel_shape={size}, strides={[rng.randint(1, n) for n in size]}, {padding}"
    outputs = "float[] y, int64[] at" if "at =" in node else "float[] y"
    model = model_of(node.format(flag=seed % 2, window=window), f"(float[] x) => ({outputs})")
    inputs = {"x": normal(2, 3, *(rng.randint(5, 8) for _ in size)).round()}  # with ties
    expected = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    for got, wanted in zip(selector_onnx.load(model).run(inputs).values(), expected, strict=True):
        np.testing.assert_allclose(got, wanted, 1e-5, 1e-6, strict=True)
