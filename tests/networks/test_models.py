"""Loading, bad input, arrays, threads, processes and the command line."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor

import dpnp
import numpy as np
import onnx
import pyopencl as cl
import pyopencl.array
import pytest
from distributed import Client, LocalCluster
from PIL import Image

import selector_core as ks
import selector_onnx
from examples import dask_batches

from ..helpers import assert_close, channels_last, correlate, normal
from .models import BIAS, W, X, checked_layers, model_of

PLAIN = model_of("c = Conv(x, w, bias) y = Relu(c)")


def expected_of(x):
    return np.maximum(correlate(x, W) + BIAS[:, None, None], 0)


@pytest.fixture
def path(tmp_path):
    onnx.save(PLAIN, tmp_path / "net.onnx")
    return tmp_path / "net.onnx"


def test_a_path_bytes_or_a_proto_which_is_left_alone(path):
    before = PLAIN.SerializeToString()
    for source in path, str(path), before, PLAIN:
        assert_close(selector_onnx.load(source).run({"x": X})["y"], expected_of(X))
    assert PLAIN.SerializeToString() == before


def test_an_old_opset_is_converted():
    model = model_of("c = Clip<min=0.0>(x) y = Softmax(c)", opset=9)
    exponentials = np.exp(np.maximum(X, 0))
    assert_close(
        selector_onnx.load(model).run({"x": X})["y"], exponentials / exponentials.sum((1, 2, 3), keepdims=True)
    )


def test_the_deprecated_group_norm_has_a_scale_for_each_group():
    body = "y = GroupNormalization<num_groups=2>(x, scale, shift)"
    layers = checked_layers(model_of(body, opset=18, scale=normal(2), shift=normal(2, seed=1)))
    assert set(layers) == {"GroupNormalization"}


def test_every_truncation_is_refused():
    content = PLAIN.SerializeToString()
    for size in range(0, len(content), 7):
        with pytest.raises(selector_onnx.ModelError, match=r"cut short|not valid"):
            selector_onnx.load(content[:size])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Relu(missing)", "missing"),
        ("y = Rellu(x)", "Rellu"),
        ("y = acme.Warp(x)", "'acme.Warp', of node 'y', is not implemented"),
        ("y = Conv(x, bias)", "not valid"),
        ("y = GroupNormalization(x, bias, bias)", "not valid"),
    ],
)
def test_an_invalid_model_is_refused_at_load(body, message):
    model = model_of(body)
    model.opset_import.add(domain="acme", version=1)
    with pytest.raises(selector_onnx.ModelError, match=message):
        selector_onnx.load(model)


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    (folder := tmp_path / "model").mkdir()
    model = model_of("c = Conv(x, w, bias) y = Relu(c)")
    onnx.save(model, path := folder / "net.onnx", save_as_external_data=True, location="net.data", size_threshold=0)
    assert_close(selector_onnx.load(path).run({"x": X})["y"], expected_of(X))
    with pytest.raises(selector_onnx.ModelError, match="loaded by its path"):
        selector_onnx.load(path.read_bytes())

    outside = (folder / "net.data").rename(tmp_path / "net.data")
    (folder / "link.data").symlink_to(outside)
    for location in "net.data", "../net.data", str(outside), "link.data":
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(selector_onnx.ModelError, match="missing or not a plain file in the model's folder"):
            selector_onnx.load(path)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"X": X}, r"named \['X'\]; the model expects \['x'\]"),
        (X, "expected a dict"),
        ({"x": X.astype(float)}, r"'x' has type float64; expected float32 \[n, 8, h, w\]"),
        ({"x": X[:, :3]}, r"'x' has shape \(2, 3, 6, 6\)"),
        ({"x": X[0]}, "has shape"),
        ({"x": X[:, :, :2]}, "the MaxPool node 'y' cannot run: the window spans"),
    ],
)
def test_a_wrong_input_is_named(inputs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        selector_onnx.load(model_of("y = MaxPool<kernel_shape=[3,3]>(x)")).run(inputs)


def test_any_view_and_any_type_of_array():
    model = selector_onnx.load(model_of("r = Relu(x) y = Hardmax(r)", "(float[n,8,h,w] x) => (float[] r, float[] y)"))
    context = cl.create_some_context(interactive=False)
    queue = cl.CommandQueue(context)
    for x in (
        channels_last(X),
        np.flip(np.flip(X).copy()),
        X.astype(">f4"),
        dpnp.asarray(X),
        cl.array.to_device(queue, X),
    ):
        results = model.run({"x": x})
        assert {type(each) for each in results.values()} == {type(x)}
        np.testing.assert_array_equal(ks.to_numpy(results["r"]), X.clip(0))


def test_the_first_input_sets_the_type_of_array_on_every_run():
    model = selector_onnx.load(model_of("y = Sub(b, a)", "(float[n,8,h,w] a, float[n,8,h,w] b) => (float[] y)"))
    for a, b in [*itertools.product([X, dpnp.asarray(X)], repeat=2)] * 2:
        assert type(model.run({"b": b, "a": a})["y"]) is type(a)


def test_outputs_are_new_arrays():
    model = model_of(
        "y = Identity(x) k = Identity(bias) z = Relu(x) again = Identity(z)",
        "(float[n,8,h,w] x) => (float[] y, float[] k, float[] z, float[] again)",
    )
    loaded, x = selector_onnx.load(model), X.copy()
    first = loaded.run({"x": x})
    for array in first.values():
        array += 1
    np.testing.assert_array_equal(x, X)
    for name, array in loaded.run({"x": x}).items():
        np.testing.assert_array_equal(array + 1, first[name])
    checked_layers(model)


def test_threads_share_a_model():
    model = selector_onnx.load(model_of("c = Conv(x, w, bias) r = Relu(c) y = Conv(r, w, bias)"))

    def run(seed):
        x = normal(2 + seed % 3, 8, 6, 6, seed=seed)
        for _ in range(30):
            assert_close(model.run({"x": x})["y"], correlate(expected_of(x), W) + BIAS[:, None, None])

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(6)))


def test_a_model_that_has_run_pickles():
    model = selector_onnx.load(model_of("c = Conv(x, w, bias) y = Hardmax(c)"), "opencl:cpu")
    before = model.run({"x": X})["y"]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).run({"x": X})["y"], before)


def test_the_dask_example():
    images = normal(7, 8, 6, 6)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        assert_close(dask_batches.predict(client, selector_onnx.load(PLAIN), images, 2), expected_of(images))


def test_run_prints_outputs_and_a_profile(run, path, tmp_path):
    with (tmp_path / "x.NPY").open("wb") as file:
        np.save(file, X)
    report = run("run", path, f"x={tmp_path / 'x.NPY'}", "--save", tmp_path / "y.npz", "--json")
    assert (report["outputs"]["y"]["shape"], report["layers"][0]["operators"]) == ([2, 8, 6, 6], ["Conv", "Relu"])
    assert_close(np.load(tmp_path / "y.npz")["arr_0"], expected_of(X))
    assert "share" in run("run", path, tmp_path / "x.NPY")
    assert "exists" in run("run", path, "--save", tmp_path / "y.npz", status=2)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.NPY").read_bytes()[:200])
    assert "not a whole .npy" in run("run", path, tmp_path / "cut.npy", status=2)
    assert "No such file" in run("run", tmp_path / "absent.onnx", status=2)


@pytest.mark.parametrize(("shape", "axes"), [("1,3,4,4", [2, 3]), ("n,h,w,3", [1, 2])])
def test_run_takes_an_image(run, tmp_path, shape, axes):
    model = model_of("y = ReduceMean<keepdims=0>(x, axes)", f"(float[{shape}] x) => (float[] y)", axes=np.array(axes))
    onnx.save(model, tmp_path / "net.onnx")
    Image.new("RGBA", (9, 7), (255, 51, 0, 255)).save(tmp_path / "red.png")
    report = run("run", tmp_path / "net.onnx", tmp_path / "red.png", "--mean", "0", "--std", "1, 2, 1", "--json")
    assert report["outputs"]["y"]["values"] == pytest.approx([1, 0.1, 0])


def test_tune_takes_a_model(run, path, tmp_path, tuning_file):
    np.save(tmp_path / "x.npy", X)
    [layer] = run("tune", path, tmp_path / "x.npy", "--budget", "0.2", "--json")["layers"]
    assert layer["problem"] in tuning_file.read_text()


def test_lists_take_the_type_of_the_input_if_it_holds_them():
    model = selector_onnx.load(model_of("y = Identity(x)", "(uint8[n] x) => (uint8[] y)"))
    np.testing.assert_array_equal(model.run({"x": [1, 255]})["y"], np.uint8([1, 255]), strict=True)
    for wrong in [1, 256], [0.5]:
        with pytest.raises(TypeError, match="the input 'x' has type"):
            model.run({"x": wrong})


def test_constants_that_cannot_be_computed_are_refused_at_load():
    with pytest.raises(selector_onnx.ModelError, match="the Gather node"):
        selector_onnx.load(model_of("g = Gather(bias, at) y = Add(x, g)", at=np.array([9])))
    untyped = model_of("y = Conv(x, w)")
    untyped.graph.initializer[0].data_type = 0
    with pytest.raises(selector_onnx.ModelError, match="'w' has no type"):
        selector_onnx.load(untyped)


def test_a_model_keeps_the_plans_of_its_last_shapes(monkeypatch):
    monkeypatch.setattr("selector_onnx.model._KEPT_SHAPES", 2)
    model = selector_onnx.load(model_of("y = Conv(x, w)"))
    assert model.packed_bytes == 0
    for size in 3, 4, 5, 3:
        assert model.run({"x": normal(1, 8, size, 6)})["y"].shape == (1, 8, size, 6)
    assert len(model._stages) == 2
    assert model.packed_bytes == sum(report.winner.packed_bytes for report in [*model._stages][-1].pipeline.reports)
