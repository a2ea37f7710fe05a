"""Pipelines, apart from ONNX."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import selector_core as ks
from selector_core.ops.arena import Lifetime, share_out

from .helpers import assert_close, normal

X = ks.TensorDesc.dense(ks.DType.F32, (4, 1024))
DOUBLE = ks.ElementwiseParams((X,), X, ks.Formula.parse("a * 2"))


def chain(*buffers):
    return [ks.Step(DOUBLE, {"a": source, "output": target}) for source, target in itertools.pairwise(buffers)]


def test_a_long_chain_lives_in_two_buffers():
    pipeline, x = ks.Pipeline(chain("x", *"abcdefgh", "y"), {"x": X}, {"y": X}), normal(4, 1024)
    np.testing.assert_array_equal(pipeline({"x": x})["y"], 512 * x)
    assert 2 * x.nbytes <= pipeline.workspace_bytes < 3 * x.nbytes
    with pytest.raises(ValueError, match="the problem expects 4x1024"):
        pipeline({"x": x[:2]})


@pytest.mark.parametrize(
    ("buffers", "message"),
    [
        ("ay", "reads the unset 'a'"),
        ("xyx", "writes to the input"),
        ("xa", "no step writes"),
        ("xaay", "over its own a"),
    ],
)
def test_steps_that_do_not_fit_together(buffers, message):
    with pytest.raises(ValueError, match=message):
        ks.Pipeline(chain(*buffers), {"x": X}, {"y": X})


def test_a_step_may_not_reach_outside_the_callers_array():
    with pytest.raises(ValueError, match="lies outside 'x'"):
        ks.Pipeline(chain(*"xy"), {"x": ks.TensorDesc.dense(ks.DType.F32, (4, 8))}, {"y": X})


def test_what_would_give_garbage_is_refused():
    with pytest.raises(ValueError, match="over its own a"):
        ks.Step(replace(DOUBLE, output=replace(X, offset=64)), {"a": "t", "output": "t"})
    with pytest.raises(ValueError, match="not all of it"):
        ks.Pipeline(chain(*"xy"), {"x": X}, {"y": X.packed(shape=(8, 1024))})
    with pytest.raises(ValueError, match="is f32, but 'x' is i32"):
        ks.Pipeline(chain(*"xy"), {"x": X.packed(ks.DType.I32)}, {"y": X})


def convolution(line, weights):
    params = ks.parse(line)
    step = ks.Step(params, {"input": "x", "output": "y"}, {"weights": weights})
    return ks.Pipeline([step], {"x": params.input}, {"y": params.output})


@pytest.mark.parametrize(
    ("line", "weights", "message"),
    [
        ("conv x=1x4x8x8 w=4x4x3x3", normal(3, 3, 4, 4), r"has shape \(3, 3, 4, 4\)"),
        ("conv x=1x1x2:u8 w=1x1x1:i8", np.array([200]), "values that int8 cannot hold"),
        ("conv x=1x70000x1:u8 w=1x70000x1:i8", np.full(70000, 127), "overflow int32"),
    ],
)
def test_weights_that_do_not_fit(line, weights, message):
    with pytest.raises(ValueError, match=message):
        convolution(line, weights)


def test_a_read_only_view_of_weights_that_change_is_copied():
    weights, x, line = np.ones((8, 8, 1), np.float32), np.ones((1, 8, 9), np.float32), "conv x=1x8x9 w=8x8x1"
    first = convolution(line, view := np.broadcast_to(weights, weights.shape))
    weights *= 2
    assert [each({"x": x})["y"].max() for each in (first, convolution(line, view))] == [8, 16]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 4), st.integers(1, 999)), max_size=12))
def test_buffers_that_live_together_never_overlap(drawn):
    lifetimes = {str(i): Lifetime(first, first + length, nbytes) for i, (first, length, nbytes) in enumerate(drawn)}
    starts, size = share_out(lifetimes, 128)
    for step in range(14):
        live = [
            (starts[name], starts[name] + n) for name, (first, last, n) in lifetimes.items() if first <= step <= last
        ]
        bounds = [128, *(bound for span in sorted(live) for bound in span), size]
        assert bounds == sorted(bounds)


def test_weights_beyond_the_cache_are_fetched_ahead():
    features = 17 * ks.device_for(None).info.cache_bytes // 4096
    x, w = normal(1, 1024, 3, 3), normal(features, 1024, 1, 1)
    params = ks.parse(f"conv x=1x1024x3x3 w={features}x1024x1x1 out=byxf")
    step = ks.Step(params, {"input": "x", "output": "y"}, {"weights": w})
    pipeline = ks.Pipeline([step], {"x": params.input}, {"y": params.output})
    assert pipeline.reports[0].winner.plan.launches[-1].constants["FETCHES_AHEAD"]
    assert_close(pipeline({"x": x})["y"], np.einsum("fc,bcyx->bfyx", w[..., 0, 0].astype(np.float64), x))
