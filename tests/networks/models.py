"""Small models from ONNX's text form, and checking them against its reference."""

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

import selector_onnx

from ..helpers import assert_close, normal

X = normal(2, 8, 6, 6)
W, BIAS = normal(8, 8, 1, 1), normal(8)


def model_of(body, signature="(float[n,8,h,w] x) => (float[] y)", opset=20, **constants):
    """`w` and `bias` are there to use, and a number is a float32."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> net {signature} {{ {body} }}')
    for name, value in ({"w": W, "bias": BIAS} | constants).items():
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def checked_layers(model, inputs=None, tolerance=1e-5):
    """Each layer's operators, and "@host" if it has no kernel, once the results have been found right."""
    inputs, loaded = inputs or {"x": X}, selector_onnx.load(model)
    for got, expected in zip(loaded.run(inputs).values(), ReferenceEvaluator(model).run(None, inputs), strict=True):
        assert (got.dtype, got.flags.c_contiguous) == (expected.dtype, True)
        assert_close(got.astype(float), expected.astype(float), tolerance)
    return [
        "+".join(layer.operators) + "@host" * (layer.kernel == "host") for layer in loaded.profile(inputs, 1).layers
    ]
