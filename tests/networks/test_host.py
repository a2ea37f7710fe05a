"""The NumPy forms of detectors' operators, beyond ONNX's node cases."""

import numpy as np
import onnx
import pytest

import selector_onnx
from selector_onnx.host import FUNCTIONS

from ..helpers import normal
from .models import checked_layers, model_of


@pytest.mark.parametrize("limit", [0.0, 0.3, 0.7, 1.0])
@pytest.mark.parametrize("centred", [0, 1])
def test_suppression_of_crowded_boxes_in_many_rounds(limit, centred, monkeypatch):
    monkeypatch.setattr("selector_onnx.host.suppressing._ROUND_BOXES", 7)
    places, sides = normal(2, 40, 2), np.abs(normal(2, 40, 2, seed=1)) + 1
    inputs = {"boxes": np.concatenate([places, sides if centred else places + sides], -1), "scores": normal(2, 2, 40)}
    model = model_of(
        f"y = NonMaxSuppression<center_point_box={centred}>(boxes, scores, most, limit, least)",
        "(float[2,40,4] boxes, float[2,2,40] scores) => (int64[] y)",
        most=np.array([25]),
        limit=np.float32([limit]),
        least=np.float32([-1]),
    )
    checked_layers(model, inputs, tolerance=0)


def detector(then, outputs="int64[] y", rows=3, most=1000):
    """As torchvision's: suppression in a branch, and a Slice of what stays."""
    body = f"""kept = If(flag) <else_branch = b () => (int64[] none) {{ none = Identity(start) }},
        then_branch = a () => (int64[] t) {{
            all = NonMaxSuppression(boxes, scores, most, limit) column = Gather<axis=1>(all, last)
            t = Squeeze(column, one) }}> {then}"""
    lists = {"start": 0, "one": 1, "last": 2, "end": rows, "most": most}
    constants = {name: np.array([value]) for name, value in lists.items()} | {"limit": np.float32([0.1])}
    return model_of(body, f"(float[1,90,4] boxes, float[1,2,90] scores, bool flag) => ({outputs})", **constants)


@pytest.mark.parametrize(
    ("model", "rows_read"),
    [
        (detector("y = Slice(kept, start, end)"), 3),
        (detector("y = Slice(kept, start, end)", rows=1), 2),
        (detector("y = Slice(kept, start, end)", rows=12, most=8), 12),
        (detector("y = Slice(kept, start, end)", rows=-1), None),
        (detector("y = Slice(kept, one, end)"), None),
        (detector("y = Slice(kept, start, end)", "int64[] y, int64[] kept"), None),
        (detector("y = Slice(kept, start, end) count = Shape(kept)", "int64[] y, int64[] count"), None),
    ],
    ids=["three", "one", "into a second class", "from the end", "from the second", "an output", "counted"],
)
def test_suppression_stops_where_nothing_reads_further(model, rows_read, monkeypatch):
    seen, suppress = set(), FUNCTIONS["NonMaxSuppression"]

    def watched(*inputs, rows_read=None):
        seen.add(rows_read)
        return suppress(*inputs, rows_read=rows_read)

    monkeypatch.setitem(FUNCTIONS, "NonMaxSuppression", watched)
    places, sides = normal(1, 90, 2), np.abs(normal(1, 90, 2, seed=1)) + 1
    inputs = {"boxes": np.concatenate([places, places + sides], -1), "scores": normal(1, 2, 90), "flag": np.array(True)}
    checked_layers(model, inputs, tolerance=0)
    assert seen == {rows_read}


def test_the_best_of_no_detections():
    model = model_of("k = Shape(x) y, where = TopK(x, k)", "(float[n] x) => (float[] y, int64[] where)")
    results = selector_onnx.load(model).run({"x": np.float32([])})
    assert [(each.shape, each.dtype) for each in results.values()] == [((0,), np.float32), ((0,), np.int64)]


def test_of_equal_scores_the_first_wins():
    model = model_of("y, where = TopK(x, k)", "(float[n] x) => (int64[] where)", k=np.array([3]))
    assert selector_onnx.load(model).run({"x": np.float32([1, 2, 1, 5, 1])})["where"].tolist() == [3, 1, 0]


@pytest.mark.parametrize(("reduction", "expected"), [("add", [7, 1]), ("mean", [7 / 3, 1])])
def test_a_subgraph_has_these_forms_or_else_the_reference(reduction, expected):
    branch = f'() => (float[] t) {{ t = ScatterElements<reduction="{reduction}">(x, places, updates) }}'
    body = f"y = If(flag) <then_branch = a {branch}, else_branch = b {branch}>"
    constants = {"places": np.array([0, 0]), "updates": np.float32([2, 4])}
    model = model_of(body, "(float[2] x, bool flag) => (float[] y)", opset=29, **constants)
    model.ir_version = onnx.IR_VERSION
    results = selector_onnx.load(model).run({"x": np.float32([1, 1]), "flag": np.array(True)})
    np.testing.assert_allclose(results["y"], expected, 1e-6)


def test_a_size_that_the_reference_gets_wrong():
    branch = '() => (float[] t) { t = Resize<mode="linear">(x, , , sizes) }'
    body = f"y = If(flag) <then_branch = a {branch}, else_branch = b {branch}>"
    model = selector_onnx.load(model_of(body, "(float[30] x, bool flag) => (float[] y)", sizes=np.array([22])))
    ramp = model.run({"x": np.arange(30, dtype=np.float32), "flag": np.array(True)})["y"]
    np.testing.assert_allclose(ramp, (np.arange(22) + 0.5) * 30 / 22 - 0.5, 1e-6)


@pytest.mark.parametrize("condition", ["", "yes"])
@pytest.mark.parametrize("count", [0, 3])
def test_a_loop_stacks_its_scan_outputs(condition, count):
    body = f"""last, y = Loop(count, {condition}, x) <body = step (int64 i, bool on, float[2,3] before) =>
        (bool still, float[2,3] after, float[2,3] seen) {{
            still = Identity(on) after = Add(before, x) seen = Identity(before) }}>"""
    model = model_of(body, "(float[2,3] x, int64 count) => (float[] y, float[] last)", yes=np.array(True))
    x = np.arange(6, dtype=np.float32).reshape(2, 3)
    results = selector_onnx.load(model).run({"x": x, "count": np.array(count)})
    np.testing.assert_array_equal(results["y"], np.arange(1, count + 1, dtype="f4")[:, None, None] * x, strict=True)
    np.testing.assert_array_equal(results["last"], (count + 1) * x)


def test_a_scan_along_other_axes_and_backwards():
    body = """total, y = Scan<num_scan_inputs=1, scan_input_axes=[1], scan_input_directions=[1], scan_output_axes=[-1],
        scan_output_directions=[1], body = step (float[2] before, float[2] column) => (float[2] after, float[2] seen) {
            after = Add(before, column) seen = Identity(after) }>(zeros, x)"""
    model = model_of(body, "(float[2,3] x) => (float[] y)", zeros=np.zeros(2, np.float32))
    y = selector_onnx.load(model).run({"x": np.float32([[1, 2, 4], [8, 16, 32]])})["y"]
    assert y.tolist() == [[7, 6, 4], [56, 48, 32]]


def test_an_operator_that_nothing_implements_is_named_in_a_branch():
    branch = "() => (float[] t) { t = acme.Warp(x) }"
    model = model_of(f"y = If(flag) <then_branch = a {branch}, else_branch = b {branch}>", flag=np.array(True))
    model.opset_import.add(domain="acme", version=1)
    with pytest.raises(selector_onnx.ModelError, match=r"'acme\.Warp', of node 't', is not implemented"):
        selector_onnx.load(model)


def test_a_branch_may_hold_a_sparse_tensor():
    branch = "() => (float[] t) { t = Add(x, few) }"
    body = f"y = If(flag) <then_branch = a {branch}, else_branch = b {branch}>"
    model = model_of(body, "(float[3] x) => (float[] y)", flag=np.array(True))
    values, indices = onnx.numpy_helper.from_array(np.float32([5]), "few"), onnx.numpy_helper.from_array(np.array([1]))
    for attribute in model.graph.node[0].attribute:
        attribute.g.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3]))
    assert selector_onnx.load(model).run({"x": np.float32([1, 2, 3])})["y"].tolist() == [1, 7, 3]


@pytest.mark.parametrize("index", [1, 3, -1])
def test_a_constant_may_be_sparse_if_its_indices_are_inside(index):
    model = model_of("few = Constant<value_float=0.0>() y = Add(x, few)", "(float[3] x) => (float[] y)")
    values, indices = map(onnx.numpy_helper.from_array, (np.float32([5]), np.array([index])))
    sparse = onnx.helper.make_attribute("sparse_value", onnx.helper.make_sparse_tensor(values, indices, [3]))
    model.graph.node[0].attribute[0].CopyFrom(sparse)
    if index == 1:
        assert selector_onnx.load(model).run({"x": np.float32([1, 2, 3])})["y"].tolist() == [1, 7, 3]
    else:
        with pytest.raises(selector_onnx.ModelError, match=r"lacks an index within \(3,\)"):
            selector_onnx.load(model)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("y = BatchNormalization<epsilon=0.0>(x, one, one, one, one)", [[1, 2], [3, 4]]),
        ("y = MaxPool<kernel_shape=[2, 2], pads=[0, 0, 1, 1]>(x)", [[4, 4], [4, 4]]),
        ("m, at = MaxPool<kernel_shape=[1, 3], pads=[0, 1, 0, 1]>(x) y = Cast<to=1>(at)", [[1, 1], [3, 3]]),
        (
            "y = AveragePool<kernel_shape=[1, 3], pads=[0, 0, 0, 2], count_include_pad=1>(x)",
            [[1, 2 / 3], [7 / 3, 4 / 3]],
        ),
        ("q = QuantizeLinear(x, tiny) y = Cast<to=1>(q)", [[255, 255], [255, 255]]),
        ("y = MeanVarianceNormalization(x)", np.divide([[-3, -1], [1, 3]], 5**0.5)),
    ],
)
def test_what_the_reference_gets_wrong_on_constants(node, expected):
    x = np.float32([[[[1, 2], [3, 4]]]])
    model = model_of(node, "() => (float[] y)", 13, x=x, one=np.float32([1]), tiny=1e-12)
    np.testing.assert_allclose(selector_onnx.load(model).run({})["y"][0, 0], expected, 1e-6)


def test_grid_sample_refuses_an_unknown_mode():
    model = model_of('y = GridSample<padding_mode="Zeros">(x, grid)', grid=normal(2, 3, 3, 2))
    with pytest.raises(selector_onnx.ModelError, match="the modes are 'linear' and 'Zeros'"):
        selector_onnx.load(model).run({"x": normal(2, 8, 4, 4)})


def test_a_loop_may_leave_out_an_output():
    body = """ "", y = Loop(count, yes, x) <body = step (int64 i, bool on, float[2] before) =>
        (bool still, float[2] after, float[2] seen) {
            still = Identity(on) after = Add(before, x) seen = Neg(after) }>"""
    model = model_of(body, "(float[2] x) => (float[] y)", yes=np.array(True), count=np.array(2))
    assert selector_onnx.load(model).run({"x": np.float32([1, 2])})["y"].tolist() == [[-2, -4], [-3, -6]]


def test_a_failure_in_a_branch_names_its_own_node():
    branch = "() => (float[] t) { t = Gather(x, i) }"
    body = f"y = If(flag) <then_branch = a {branch}, else_branch = b {branch}>"
    model = selector_onnx.load(model_of(body, "(float[2] x, int64 i) => (float[] y)", flag=np.array(True)))
    with pytest.raises(ValueError, match="the Gather node 't' cannot run: index 2"):
        model.run({"x": np.float32([1, 2]), "i": np.array(2)})


def test_an_optional_gives_back_its_value():
    model = model_of("maybe = Optional(x) y = OptionalGetElement(maybe)", "(float[2] x) => (float[] y)")
    assert selector_onnx.load(model).run({"x": np.float32([1, 2])})["y"].tolist() == [1, 2]


def test_one_label_is_an_array():
    model = model_of("y = Gather(labels, i)", "(string[2] labels, int64 i) => (string y)")
    y = selector_onnx.load(model).run({"labels": np.array(["cat", "dog"], object), "i": np.array(1)})["y"]
    assert (y.shape, y.item()) == ((), "dog")


@pytest.mark.parametrize(
    ("nodes", "shape"),
    [
        ("t = ConvTranspose<strides=[2, 2]>(found, w, bias)", (0, 8, 11, 11)),
        ("head = Conv(found, w, bias) t = ConvTranspose(head, w)", (0, 8, 6, 6)),
        ("t = GlobalAveragePool(found)", (0, 8, 1, 1)),
        ("t = Flatten(found)", (0, 288)),
        ("t = MatMul(found, matrix)", (0, 8, 6, 3)),
    ],
)
def test_a_head_on_no_detections(nodes, shape):
    body = f"found = Compress<axis=0>(x, kept) {nodes} y = Relu(t)"
    model = selector_onnx.load(model_of(body, "(float[2,8,6,6] x, bool[2] kept) => (float[] y)", matrix=normal(6, 3)))
    y = model.run({"x": normal(2, 8, 6, 6), "kept": np.array([False, False])})["y"]
    assert (y.shape, y.dtype) == (shape, np.float32)


@pytest.mark.parametrize("batch", [0, 2])
@pytest.mark.parametrize(
    "attributes",
    ["group=2, strides=[2, 3], pads=[1, 0, 2, 1], output_padding=[1, 2]", 'dilations=[2, 1], auto_pad="SAME_LOWER"'],
)
def test_a_transposed_convolution_in_a_branch_is_the_kernels(attributes, batch):
    node, constants = f"ConvTranspose<{attributes}>(x, w)", {"w": normal(8, 3, 3, 2), "flag": np.array(True)}
    branch = f"() => (float[] t) {{ t = {node} }}"
    model = model_of(f"y = If(flag) <then_branch = a {branch}, else_branch = b {branch}>", **constants)
    x = normal(2, 8, 5, 6)
    expected = selector_onnx.load(model_of(f"y = {node}", **constants)).run({"x": x})["y"][:batch]
    np.testing.assert_allclose(selector_onnx.load(model).run({"x": x[:batch]})["y"], expected, atol=1e-5, strict=True)
