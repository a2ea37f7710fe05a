"""What is folded, fused and left apart."""

import numpy as np
import pytest

import selector_core as ks
import selector_onnx

from ..helpers import assert_close, integers, normal
from .models import X, checked_layers, model_of

NORM = {"scale": normal(8), "shift": normal(8, seed=1), "mean": normal(8, seed=2), "variance": normal(8) ** 2 + 1}
NUMBERS = {"zero": 0.0, "half": 0.5, "one": 1.0, "three": 3.0, "six": 6.0, "root": 2**0.5, "tenth": 0.1}
PADS = np.array([0, 0, 1, 0, 0, 0, 2, 1])


@pytest.mark.parametrize(
    ("spelling", "activation"),
    [
        ("s = Sigmoid(c) y = Mul(s, c)", "silu"),
        ("s = HardSigmoid<alpha=0.16666667>(c) y = Mul(c, s)", "hardswish"),
        ("s = Add(c, three) t = Clip(s, zero, six) u = Mul(c, t) y = Div(u, six)", "hardswish"),
        ("s = Div(c, root) t = Erf(s) u = Add(t, one) v = Mul(c, u) y = Mul(v, half)", "gelu"),
        ("s = Softplus(c) t = Tanh(s) y = Mul(c, t)", "mish"),
        ("s = Mul(c, tenth) y = Max(c, s)", "leaky_relu"),
    ],
)
def test_spelled_activations_go_into_the_convolution(spelling, activation):
    model = model_of(f"c = Conv(x, w, bias) {spelling}", **NUMBERS)
    assert len(checked_layers(model)) == 1
    assert f"act={activation}" in selector_onnx.load(model).profile({"x": X}, 1).layers[0].problem


def test_what_only_looks_like_an_activation_is_one_formula():
    body = "c = Conv(x, w, bias) s = Add(c, three) t = Clip(s, zero, three) u = Mul(c, t) y = Div(u, six)"
    assert checked_layers(model_of(body, **NUMBERS)) == ["Conv", "Add+Clip+Mul+Div"]


def test_a_block_becomes_one_launch_and_stays_close_to_the_unfused_one():
    body = """c = Conv(x, w) n = BatchNormalization(c, scale, shift, mean, variance) m = Mul(n, each) s = Sub(half, m)
              r = Add(x, s) y = Relu(r)"""
    model = model_of(body, each=normal(8, 1, 1), **NORM, **NUMBERS)
    assert checked_layers(model) == ["Conv+Add+Relu"]
    unfused = selector_onnx.load(model, fuse=False)
    assert len(unfused.profile({"x": X}, 1).layers) == 6
    assert_close(selector_onnx.load(model).run({"x": X})["y"], unfused.run({"x": X})["y"], 1e-4)


def test_scales_fold_into_grouped_transposed_weights():
    body = "c = ConvTranspose<group=2, strides=[2,2]>(x, up) y = BatchNormalization(c, scale, shift, mean, variance)"
    model = model_of(body, up=normal(8, 4, 2, 2), **NORM)
    fused, unfused = (selector_onnx.load(model, fuse=fuse) for fuse in (True, False))
    assert len(fused.profile({"x": X}, 1).layers) == 1
    assert_close(fused.run({"x": X})["y"], unfused.run({"x": X})["y"])


@pytest.mark.parametrize(
    ("outputs", "rest", "layers"),
    [
        (
            "float[] y, float[] c",
            "y = BatchNormalization(c, scale, shift, mean, variance)",
            ["Conv", "BatchNormalization"],
        ),
        ("float[] y, float[] s", "s = Sigmoid(c) y = Mul(s, c)", ["Conv", "Sigmoid", "Mul"]),
        ("float[] y", "r = Relu(c) p = GlobalMaxPool(c) y = Mul(r, p)", ["Conv", "GlobalMaxPool", "Relu+Mul"]),
    ],
)
def test_a_tensor_that_is_needed_elsewhere_stays(outputs, rest, layers):
    model = model_of(f"c = Conv(x, w, bias) {rest}", f"(float[n,8,h,w] x) => ({outputs})", **NORM)
    assert checked_layers(model) == layers


@pytest.mark.parametrize(
    ("body", "layers"),
    [
        ('p = Pad<mode="reflect">(x, pads) y = Conv(p, w, bias)', ["Conv"]),
        ("p = Pad(x, pads, one) y = Conv(p, w, bias)", ["Pad", "Conv"]),
        ("p = Pad(x, pads) y = AveragePool<kernel_shape=[3,3]>(p)", ["AveragePool"]),
        ("p = Pad(x, pads) y = MaxPool<kernel_shape=[3,3]>(p)", ["Pad", "MaxPool"]),
        ("c = Conv(x, w, bias) y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(c)", ["AveragePool", "Conv"]),
        (
            "c = Conv(x, w, bias) y = AveragePool<kernel_shape=[3,3], pads=[1,1,0,0], count_include_pad=1>(c)",
            ["Conv", "AveragePool"],
        ),
        ("y = Conv<dilations=[6,5], pads=[6,5,6,5]>(x, wide, bias)", ["Conv"]),
    ],
)
def test_pads_and_pools(body, layers):
    assert checked_layers(model_of(body, pads=PADS, wide=normal(8, 8, 3, 3), **NUMBERS)) == layers


def test_nested_concatenations_are_written_in_place():
    body = """a = Conv(x, w, bias) b = MaxPool<kernel_shape=[3,3], pads=[1,1,1,1]>(a) inner = Concat<axis=1>(a, b)
              c = Relu(a) outer = Concat<axis=1>(c, inner, c) y = GlobalAveragePool(outer)"""
    assert checked_layers(model_of(body)) == ["Conv", "MaxPool", "Relu", "Concat", "GlobalAveragePool"]


def test_a_graph_from_tensorflow_needs_no_reorder():
    body = "t = Transpose<perm=[0,3,1,2]>(x) c = Conv(t, w, bias) u = Transpose<perm=[0,2,3,1]>(c) y = Softmax(u)"
    model = model_of(body, "(float[n,h,w,8] x) => (float[] y)")
    assert checked_layers(model, {"x": normal(2, 5, 6, 8)}) == ["Conv", "Softmax"]


def test_work_between_transposes_is_fused_and_written_in_place():
    body = """t = Transpose<perm=[0,3,1,2]>(x) c = Conv(t, w) u = Transpose<perm=[0,2,3,1]>(c) b = Add(u, bias)
              s = Add(x, b) r = Relu(s) p = Pad(r, pads) v = Transpose<perm=[0,3,1,2]>(p) d = Conv(v, w)
              e = Transpose<perm=[0,2,3,1]>(d) y = Sigmoid(e)"""
    model = model_of(body, "(float[n,h,w,8] x) => (float[] y)", pads=np.array([0, 1, 0, 0, 0, 2, 1, 0]))
    assert checked_layers(model, {"x": normal(2, 5, 6, 8)}) == ["Conv+Add+Add+Relu", "Conv+Sigmoid"]


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
def test_a_pointwise_convolution_goes_ahead_of_enlarging(mode):
    body = f'r = Resize<mode="{mode}">(x, , scales) same = Resize(r, , ones) y = Conv(same, w, bias)'
    model = model_of(body, scales=np.float32([1, 1, 2, 1.5]), ones=np.ones(4, np.float32))
    assert checked_layers(model) == ["Conv", "Resize"]


@pytest.mark.parametrize(
    ("parts", "layers"),
    [
        ("r, d", ["Conv", "Resize", "Conv+Relu"]),
        ("d, r, d", ["Conv", "Conv", "Resize", "Conv+Relu"]),
        ("r, s", ["Conv", "Conv", "Resize", "Resize", "Conv+Relu"]),
        ("fixed, r", ["Conv", "Resize", "Conv+Relu"]),
    ],
)
def test_the_enlarged_parts_of_a_concatenation_are_convolved_before_they_grow(parts, layers):
    body = f"""r = Resize<mode="linear">(x, , scales) s = Resize(x, , scales) t = ConvTranspose<strides=[2,2]>(x, up)
               d = Relu(t) c = Concat<axis=1>({parts}) e = Conv(c, wide, bias) y = Relu(e)"""
    weights = {"up": normal(8, 8, 2, 2), "wide": normal(8, 8 * len(parts.split()), 1, 1), "fixed": normal(2, 8, 12, 12)}
    found = checked_layers(model_of(body, scales=np.float32([1, 1, 2, 2]), **weights))
    assert sorted(each for each in found if each != "ConvTranspose+Relu") == sorted(layers)


def test_each_convolution_of_a_shared_concatenation_goes_ahead_of_enlarging():
    body = """r = Resize(x, , scales) d = ConvTranspose<strides=[2,2]>(x, up) c = Concat<axis=1>(r, d)
              e = Conv(c, wide, bias) f = Conv(c, wide) y = Mul(e, f)"""
    model = model_of(body, scales=np.float32([1, 1, 2, 2]), up=normal(8, 8, 2, 2), wide=normal(8, 16, 1, 1))
    assert checked_layers(model) == ["ConvTranspose", *["Conv", "Resize", "Conv"] * 2, "Mul"]


def test_an_activation_goes_ahead_of_flattening_an_image():
    body = "c = Conv(x, w, bias) r = Reshape(c, flat) t = Transpose<perm=[0,2,1]>(r) s = Sigmoid(t) y = Mul(s, t)"
    assert checked_layers(model_of(body, flat=np.array([0, 0, -1])))[0] == "Conv+Sigmoid+Mul"


@pytest.mark.parametrize("groups", [1, 2, 8])
def test_a_group_norm_as_pytorch_spells_it_leaves_the_image_as_it_lies(groups):
    body = """c = Conv(x, w, bias) g = Reshape(c, grouped) n = InstanceNormalization(g, scale, shift) s = Shape(c)
              r = Reshape(n, s) m = Mul(r, each) y = Relu(m)"""
    terms = {"scale": normal(groups), "shift": normal(groups, seed=1), "each": normal(8, 1, 1)}
    layers = checked_layers(model_of(body, grouped=np.array([0, groups, -1]), **terms))
    assert layers[-1] == "InstanceNormalization+Mul+Relu"
    assert "Reshape" not in layers


@pytest.mark.parametrize(
    ("blocks", "groups", "added", "layers"),
    [(2, 2, "x", 3), (4, 1, "x", 3), (4, 4, "x", 4), (2, 2, "d", 4), (2, 2, "r", 4)],
)
def test_a_shuffle_ahead_of_a_depthwise_and_a_pointwise_convolution_takes_no_copy(blocks, groups, added, layers):
    body = f"""c = Conv(x, w, bias) g = Reshape(c, split) t = Transpose<perm=[0,2,1,3,4]>(g) r = Reshape(t, whole)
               d = Conv<group=8, pads=[1,1,1,1]>(r, thin, bias) e = Conv<group={groups}>(d, mix, bias)
               s = Add(e, {added}) y = Relu(s)"""
    shapes = {"split": np.array([2, blocks, -1, 6, 6]), "whole": np.array([2, 8, 6, 6])}
    found = checked_layers(model_of(body, thin=normal(8, 1, 3, 3), mix=normal(8, 8 // groups, 1, 1), **shapes))
    assert (len(found), found[-1]) == (layers, "Conv+Add+Relu")


def test_a_shuffle_of_channels_is_one_copy_with_any_batch_and_size():
    body = """c = Conv(x, w, bias) s = Shape(c) n = Shape<end=1>(c) space = Shape<start=2>(c)
              split = Concat<axis=0>(n, groups, space) g = Reshape(c, split) t = Transpose<perm=[0,2,1,3,4]>(g)
              r = Reshape(t, s) y = Conv(r, w, bias)"""
    for x in X, normal(1, 8, 5, 9):
        assert checked_layers(model_of(body, groups=np.array([2, 4])), {"x": x}) == ["Conv", "Reshape", "Conv"]


def test_other_operators_run_on_the_host_between_pipelines():
    body = "c = Conv(x, w, bias) n = LpNormalization<axis=1>(c) r = Relu(n) d = Conv(r, w, bias) y = ArgMax(d)"
    model = model_of(body, "(float[n,8,h,w] x) => (int64[] y)")
    assert checked_layers(model) == ["Conv", "LpNormalization@host", "Relu", "Conv", "ArgMax@host"]


def test_instance_norm_keeps_its_precision_far_from_zero():
    model = selector_onnx.load(model_of("y = InstanceNormalization(x, scale, shift)", **NORM))
    x = (X + 100).astype(np.float64)
    standard = (x - x.mean((2, 3), keepdims=True)) / np.sqrt(x.var((2, 3), keepdims=True) + 1e-5)
    expected = standard * NORM["scale"][:, None, None] + NORM["shift"][:, None, None]
    assert_close(model.run({"x": X + 100})["y"], expected, 1e-4)


def test_shapes_that_depend_on_the_data_are_planned_once_each(monkeypatch):
    planned, placement = [], selector_onnx.stage.Placement
    monkeypatch.setattr("selector_onnx.stage.Placement", lambda *given: planned.append(1) or placement(*given))
    body = """m = ReduceMean<keepdims=0>(x, axes) keep = Greater(m, zero) some = Compress<axis=0>(x, keep)
              y = Conv(some, w, bias)"""
    model = selector_onnx.load(model_of(body, axes=np.array([1, 2, 3]), **NUMBERS))
    for signs in [1, 1], [1, -1], [-1, -1], [1, 1], [-1, 1]:
        x = np.abs(X) * np.float32(signs)[:, None, None, None]
        assert model.run({"x": x})["y"].shape == (signs.count(1), 8, 6, 6)
    assert len(planned) == 1 + 3


def test_a_subgraph_reads_a_kernels_result():
    body = """c = Conv(x, w, bias) r = Relu(c)
              y = If(flag) <then_branch = a () => (float[] t) { t = Neg(c) },
                            else_branch = b () => (float[] e) { e = Abs(r) }>"""
    model = model_of(body, "(float[n,8,h,w] x, bool flag) => (float[] y)")
    for flag in True, False:
        assert checked_layers(model, {"x": X, "flag": np.array(flag)}) == ["Conv", "Relu", "If@host"]


def through(name, source, scale="step"):
    return f"q{name} = QuantizeLinear({source}, {scale}, point) {name} = DequantizeLinear(q{name}, {scale}, point)"


def test_a_quantised_model_runs_on_integers():
    body = f"""{through("a", "x")} k = DequantizeLinear<axis=0>(whole, steps)
               c = Conv(a, k, bias) s = Add(c, a) r = Relu(s)
               {through("b", "r", "tenth")} p = MaxPool<kernel_shape=[2,2]>(b) y = QuantizeLinear(p, tenth, point)"""
    constants = {"whole": integers(8, 8, 1, 1, dtype=np.int8), "steps": np.linspace(2e-3, 9e-3, 8, dtype=np.float32)}
    model = model_of(body, "(float[n,8,h,w] x) => (uint8[] y)", step=0.03, point=np.uint8(120), **constants, **NUMBERS)
    # One output in a hundred may be off by 1.
    assert checked_layers(model, tolerance=0.1 / 120) == ["QuantizeLinear", "Conv+Add+Relu+QuantizeLinear", "MaxPool"]
    assert "w=8x8x1x1:i8" in selector_onnx.load(model).profile({"x": X}, 1).layers[1].problem


def test_a_sum_that_is_quantised_before_its_residual_stays_in_the_epilogue():
    body = f"""{through("a", "x", "step")} k = DequantizeLinear(whole, small) c = Conv(a, k, bias) d = Conv(a, k)
               {through("e", "c", "coarse")} {through("f", "d", "step")} s = Add(e, f) r = Relu(s)
               y = QuantizeLinear(r, step, point)"""
    steps = {"step": 2.0**-5, "small": 2.0**-7, "coarse": 2.0**-6, "point": np.uint8(100)}
    model = model_of(body, "(float[n,8,h,w] x) => (uint8[] y)", whole=integers(8, 8, 1, 1, dtype=np.int8), **steps)
    fused = "Conv+QuantizeLinear+DequantizeLinear+Add+Relu+QuantizeLinear"
    assert checked_layers(model, tolerance=0) == ["QuantizeLinear", "Conv+QuantizeLinear", fused]

    # A bias would come before the rounding.
    body = f"""{through("a", "x")} k = DequantizeLinear(whole, small) c = Conv(a, k) {through("e", "c", "coarse")}
               s = Add(e, a) y = Add(s, each)"""
    checked_layers(model_of(body, whole=integers(8, 8, 1, 1, dtype=np.int8), each=normal(8, 1, 1), **steps))


def test_a_sum_of_whole_numbers_is_exact():
    model = selector_onnx.load(model_of("y = ReduceSum(x, axes)", "(float[n,49] x) => (float[] y)", axes=np.array([1])))
    assert model.run({"x": np.tri(49, dtype=np.float32)})["y"].ravel().tolist() == list(range(1, 50))


@pytest.mark.parametrize(
    ("body", "layers"),
    [
        ("p = GlobalAveragePool(c) m = Mul(p, c) y = Conv(m, w, bias)", ["GlobalAveragePool", "Mul+Conv"]),
        (
            "n = BatchNormalization(c, scale, shift, mean, variance) r = Relu(n) d = Conv<pads=[1,0,0,1]>(r, w) "
            "p = GlobalMaxPool(c) y = Div(d, p)",
            ["BatchNormalization+Relu+Conv", "GlobalMaxPool", "Div"],
        ),
        (
            "p = GlobalAveragePool(c) m = Mul(p, c) d = Conv(m, w) y = Add(d, m)",
            ["GlobalAveragePool", "Mul", "Conv+Add"],
        ),
    ],
)
def test_factors_for_each_channel_go_into_a_pointwise_convolution(body, layers):
    assert checked_layers(model_of(f"c = Conv(x, w, bias) {body}", **NORM)) == ["Conv", *layers]


@pytest.mark.parametrize("second", ["x", "fixed"])
def test_the_parts_of_a_concatenation_are_requantised_one_by_one(second):
    body = f"""{through("a", "x", "step")} {through("b", second, "coarse")} c = Concat<axis=1>(a, b, a)
               y = QuantizeLinear(c, step, point)"""
    steps = {"step": 2.0**-5, "coarse": 2.0**-4, "point": np.uint8(100)}
    model = model_of(body, "(float[n,8,h,w] x) => (uint8[] y)", fixed=normal(*X.shape, seed=1), **steps)
    layers = checked_layers(model, tolerance=0)
    assert ("DequantizeLinear+QuantizeLinear" in layers) == (second == "x")


def test_a_zero_point_that_changes_with_the_input():
    body = "q, scale, point = DynamicQuantizeLinear(x) y = ConvInteger(q, whole, point)"
    model = model_of(body, "(float[n,8,h,w] x) => (int32[] y)", whole=integers(8, 8, 1, 1, dtype=np.int8))
    for x in X, X + 1:
        assert checked_layers(model, {"x": x}, tolerance=0)[-1] == "ConvInteger"


@pytest.mark.parametrize(
    ("second", "outputs", "layers"),
    [
        ("Softmax<axis=1>(x)", "float[] y", ["Softmax", "Add"]),
        ("Softmax<axis=2>(x)", "float[] y", ["Softmax", "Softmax", "Add"]),
        ("Softmax<axis=1>(x)", "float[] y, float[] b", ["Softmax", "Softmax", "Add"]),
    ],
)
def test_a_repeated_node_runs_once(second, outputs, layers):
    model = model_of(f"a = Softmax<axis=1>(x) b = {second} y = Add(a, b)", f"(float[n,8,h,w] x) => ({outputs})")
    assert checked_layers(model) == layers


def test_a_repeated_node_stays_if_it_is_random_or_a_subgraph_reads_it():
    branch = "() => (float[] t) { t = Sub(c, d) }"
    body = f"""a = RandomNormalLike(x) b = RandomNormalLike(x) noise = Sub(a, b)
               c = Neg(x) d = Neg(x) zeros = If(flag) <then_branch = p {branch}, else_branch = q {branch}>"""
    model = model_of(body, "(float[n,8,h,w] x, bool flag) => (float[] noise, float[] zeros)")
    results = selector_onnx.load(model).run({"x": X, "flag": np.array(True)})
    assert (results["noise"].any(), results["zeros"].any()) == (True, False)


def test_a_formula_keeps_the_precision_of_its_inner_tensors():
    body = "d = Cast<to=11>(x) s = Add(d, large) t = Sub(s, large) y = Cast<to=1>(t)"
    checked_layers(model_of(body, large=np.array([1e9])))
    checked_layers(model_of(f"c = Conv(x, w) {body.replace('(x)', '(c)')}", large=np.array([1e9])))


def test_weights_may_be_joined_at_run_time():
    model = model_of("v = Concat<axis=0>(a, a) y = Conv(x, v)", "(float[n,8,h,w] x, float[4,8,1,1] a) => (float[] y)")
    assert checked_layers(model, {"x": X, "a": normal(4, 8, 1, 1)})[-1] == "Conv"


def test_a_shuffle_of_many_axes_runs_on_the_device():
    model = model_of("y = Transpose<perm=[0,1,5,2,6,3,7,4]>(x)", "(float[] x) => (float[] y)")
    assert checked_layers(model, {"x": normal(1, 256, 2, 2, 2, 3, 3, 3)}) == ["Transpose"]


@pytest.mark.parametrize("opset", [13, 17, 21])
def test_constants_are_dequantised_in_any_opset(opset):
    body = "b = DequantizeLinear(whole, half) y = Conv(x, w, b)"
    model = model_of(body, opset=opset, whole=np.arange(8, dtype=np.int32), half=0.5)
    expected = selector_onnx.load(model_of("y = Conv(x, w, b)", b=np.arange(8, dtype=np.float32) / 2)).run({"x": X})
    assert_close(selector_onnx.load(model).run({"x": X})["y"], expected["y"])


def test_a_gpu_gets_no_prologue():
    body = """c = Conv(x, w) p = MaxPool<kernel_shape=[2,2]>(c) n = BatchNormalization(p, scale, shift, mean, variance)
              r = Relu(n) y = Conv(r, w)"""
    on_cpu, on_gpu = (selector_onnx.load(model_of(body, **NORM), d) for d in (None, ks.device_for(None).as_gpu()))
    assert [len(each.profile({"x": X}, 1).layers) for each in (on_cpu, on_gpu)] == [3, 4]
    assert_close(on_gpu.run({"x": X})["y"], on_cpu.run({"x": X})["y"])
