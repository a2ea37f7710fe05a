"""The built-in kernels against the conformance suite, and against an independent float64 convolution."""

import itertools
from dataclasses import replace

import dpctl
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import selector_core as ks
from selector_core.runtime import byte_products
from selector_core.runtime.dpctl_device import DpctlDevice
from selector_core.runtime.program import assemble
from selector_core.tuning.measuring import Bench
from selector_plugins.support.tile_jobs import POINTS, TAPS

from .helpers import AVX2, accepting_kernels, assert_close, channels_last, contract_bound, correlate, integers, normal


def test_conforms(built_in_kernel, pytestconfig):
    """Every claim, but at one size unless in the campaign, as most sizes bring a new program to compile."""
    ks.testing.assert_conforms(built_in_kernel, extra_forms=0, sizes=5 if pytestconfig.getoption("campaign") else 1)


@pytest.mark.parametrize("kernel", ["reference", "direct", "winograd", "depthwise", "stencil"])
@settings(max_examples=settings.default.max_examples // 16)
@given(
    batch=st.integers(1, 3),
    channels=st.integers(1, 40),
    features=st.integers(1, 40),
    size=st.tuples(st.integers(1, 24), st.integers(1, 40)),
    padding=st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=2),
    spread=st.sampled_from([0, 1, 8]),
    seed=st.integers(0, 99),
)
def test_holds_the_accuracy_contract(kernel, batch, channels, features, size, padding, spread, seed):
    assume(all(n + sum(pads) >= 3 for n, pads in zip(size, padding, strict=True)))
    groups, features = (channels, channels) if kernel == "depthwise" else (1, features)
    x = normal(batch, channels, *size, seed=seed) * np.exp(spread * normal(*size, seed=seed))
    w = normal(features, channels // groups, 3, 3, seed=seed)
    y = ks.conv(x, w, padding=padding, groups=groups, kernel=kernel)
    error = np.abs(y - correlate(x, w, groups, padding=padding))
    assert np.all(error <= 1e-4 * contract_bound(x, w, groups, padding=padding))


@pytest.mark.parametrize("channels", [1, 64, 500])
@pytest.mark.parametrize("step", [2, 4, 15])
def test_winograd_on_equal_channels_and_one_tap(channels, step):
    """Every addition rounds the same way, and the bound is as small as it can be."""
    rng = np.random.default_rng(step)
    plane = (
        rng.choice([-1, 1], (40, 48)) * np.where(rng.random((40, 48)) < 0.25, step, 1) * rng.uniform(0.9, 1, (40, 48))
    )
    x = np.broadcast_to(plane.astype(np.float32), (1, channels, 40, 48)).copy()
    w = (np.eye(9).reshape(9, 1, 3, 3) * rng.uniform(1, 2, (9, 1, 1, 1))).astype(np.float32).repeat(channels, 1)
    error = np.abs(ks.Conv(w, kernel="winograd")(x) - correlate(x, w))
    assert np.all(error <= 1e-4 * contract_bound(x, w))


@pytest.mark.parametrize(("kernel", "channels", "taps"), [("winograd", 40, (1, 11)), ("spectral", 2, (13, 9))])
@pytest.mark.parametrize("step", [1, 8, 20, 40, 1e6])
def test_fourier_transforms_on_waves_and_steps(kernel, channels, taps, step):
    """One frequency gathers all the magnitude in a few points, and one tap makes the bound as small as it can be."""
    y, x = np.ogrid[:90, :400]
    plane = np.cos((y + x) * np.pi / 4 + 0.3) * np.where((y // 30 + x // 45) % 2, step, 1)
    image = np.broadcast_to(plane.astype(np.float32), (1, channels, 90, 400)).copy()
    w = (np.eye(16, np.prod(taps)) * np.linspace(1, 2, 16)[:, None]).astype(np.float32)
    w = w.reshape(16, 1, *taps).repeat(channels, 1)
    layer = ks.Conv(w, kernel=kernel)
    assert kernel == "spectral" or layer.explain(image).winner.variant["points_x"] > 10
    assert np.all(np.abs(layer(image) - correlate(image, w)) <= 1e-4 * contract_bound(image, w))


@pytest.mark.parametrize("kernel", ["winograd", "spectral"])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_non_finite_weight_reaches_only_its_feature(kernel, value):
    x, w = np.ones((1, 20, 9, 9), np.float32), np.ones((20, 20, 5, 3), np.float32)
    w[3, 5, 0, 1] = value
    np.testing.assert_allclose(ks.conv(x, w, kernel=kernel), correlate(x, w), rtol=1e-5)


@pytest.mark.parametrize("vector_bytes", [16, 64])
@pytest.mark.parametrize(
    ("kernel", "groups"), [("direct", 1), ("winograd", 1), ("depthwise", 72), ("stencil", 72), ("spectral", 72)]
)
def test_other_vector_widths_and_core_counts(vector_bytes, kernel, groups):
    device = DpctlDevice(dpctl.SyclQueue("opencl:cpu"))
    device.info = replace(device.info, vector_bytes=vector_bytes, compute_units=7)
    x, w = normal(2, 72, 19, 37), normal(72, 72 // groups, 5, 3)
    assert_close(ks.conv(x, w, groups=groups, kernel=kernel, device=device), correlate(x, w, groups))


@pytest.mark.parametrize("order", [np.ascontiguousarray, channels_last])
def test_the_defaults_are_the_fast_kernels(order):
    x = order(normal(1, 64, 56, 56))
    assert accepting_kernels(x, normal(64, 64, 3, 3), padding=1)[0] == "winograd"
    assert accepting_kernels(x, normal(64, 64, 1, 1))[0] in ("direct", "pointwise")
    assert accepting_kernels(x, normal(64, 1, 3, 3), groups=64)[0] in ("depthwise", "stencil")
    assert accepting_kernels(x, normal(64, 1, 31, 31), groups=64, padding=15)[0] == "spectral"


@pytest.mark.parametrize("layout", ["bfyx", "byxf"])
@pytest.mark.parametrize(
    "form",
    [
        "x=1x64x{}x200:{} w=64x64x3x3",
        "x=1x3x{}x200:{} w=32x3x3x3 stride=2",
        "x=1x58x{}x200:{} w=18x58x1x1",
        "x=1x96x{}x200:{} w=96x1x7x7 groups=96",
        "x=1x1x{}x200:{} w=9x1x9x9",
        "x=1x64x{}x200:{} w=64x32x4x4 stride=2 transposed",
    ],
)
def test_scratch_does_not_grow_with_the_image(form, layout):
    plans = [
        ks.Selector(AVX2).select(ks.parse(f"conv {form.format(rows, layout)}")).winner.plan for rows in (400, 4000)
    ]
    small, large = (sum(plan.scratch.values()) for plan in plans)
    assert large <= min(2 * small, 2 << 20)


@pytest.mark.parametrize("kernel", ["depthwise", "stencil"])
def test_a_bias_too_large_for_float_is_added_exactly(kernel):
    x, w = np.full((1, 8, 20, 20), 255, np.uint8), np.full((8, 1, 16, 16), -128, np.int8)
    bias = np.int32(2**24 + 1) + np.arange(8, dtype=np.int32)
    y = ks.conv(x, w, bias, groups=8, padding=(0, 8), quantization=ks.Quantization(), out_dtype="f4", kernel=kernel)
    assert y[0, :, 2, 10].tolist() == (bias - 255 * 128 * 256).tolist()


@pytest.mark.parametrize("has_byte_products", [False, True])
@pytest.mark.parametrize(("channels", "padding"), [(3, 1), (8, 0), (70, 1)])
@pytest.mark.parametrize(
    ("x_type", "x_point", "w_type", "w_point"), [("u1", 7, "i1", 0), ("i1", -9, "u1", 128), ("u1", 255, "i1", -128)]
)
def test_integer_sums_are_exact_in_bytes_and_in_shorts(
    has_byte_products, channels, padding, x_type, x_point, w_type, w_point
):
    device = DpctlDevice(dpctl.SyclQueue("opencl:cpu"))
    if not has_byte_products:
        device.info = replace(device.info, features=device.info.features & ~ks.DeviceFeature.BYTE_PRODUCTS)
    elif ks.DeviceFeature.BYTE_PRODUCTS not in device.info.features:
        pytest.skip("needs a CPU with VNNI")
    x, w = channels_last(integers(2, channels, 9, 11, dtype=x_type)), integers(64, channels, 3, 3, dtype=w_type)
    points = ks.Quantization(input_zero_point=x_point, weight_zero_point=w_point)
    y = ks.conv(x, w, padding=padding, quantization=points, out_dtype="i4", kernel="direct", device=device)
    np.testing.assert_array_equal(y, correlate(x - float(x_point), w - float(w_point), padding=[(padding,) * 2] * 2))


@pytest.mark.parametrize(
    ("x_type", "w_type", "w_point", "options"),
    [("u1", "i1", 0, {}), ("i1", "u1", 3, {"stride": 2, "padding": 1}), ("u1", "i1", 0, {"groups": 2})],
)
@pytest.mark.parametrize("taps", [(1, 1), (3, 1), (1, 2)])
def test_sums_of_bytes_are_exact_on_either_side_of_what_16_bits_hold(taps, x_type, w_type, w_point, options):
    device, groups = DpctlDevice(dpctl.SyclQueue("opencl:cpu")), options.get("groups", 1)
    if ks.DeviceFeature.BYTE_PAIRS not in device.info.features:
        pytest.skip("needs a CPU with AVX2")
    features = device.info.features & ~ks.DeviceFeature.BYTE_PRODUCTS
    device.info = replace(device.info, features=features, vector_bytes=32)
    # Any four add up to 256, and then one pixel in each row has one more: for each channel in turn.
    x, lowest = np.full((1, 40 * groups, 40 * groups, 13), 64), np.iinfo(x_type).min
    x[0, range(40 * groups), range(40 * groups), 6] += 1
    x[0, :, 0, :5] = 255
    x, w = channels_last((x + lowest).astype(x_type)), integers(22 * groups, 40, *taps, dtype=w_type)
    w[::3], w[1::3] = np.iinfo(w_type).min, np.iinfo(w_type).max
    points = ks.Quantization(input_zero_point=lowest, weight_zero_point=w_point)
    ours, reference = (
        ks.Conv(w, quantization=points, out_dtype="i4", kernel=kernel, device=device, **options)
        for kernel in ("direct", "reference")
    )
    assert ours.explain(x).winner.plan.launches[-1].constants["QUIET_BYTES"]
    np.testing.assert_array_equal(ours(x), reference(x))


@pytest.mark.parametrize("arranged", [channels_last, np.ascontiguousarray])
@pytest.mark.parametrize("groups", [1, 2])
def test_skipped_zeros_still_meet_weights_that_are_not_finite(arranged, groups):
    device = DpctlDevice(dpctl.SyclQueue("opencl:cpu"))
    device.info = replace(device.info, vector_bytes=32, compute_units=1)
    x, w = np.maximum(normal(2, 104 * groups, 9, 11) - 0.5, 0), normal(208 * groups, 104, 1, 1, seed=1)
    x[1, :, 8], x[:, 100], x[0, 7, 2, 2], w[70, 100] = 1, 0, np.nan, np.inf
    layer = ks.Conv(w, groups=groups, kernel="direct", device=device)
    assert layer.explain(arranged(x)).winner.plan.launches[-1].constants["SPARSE_FEATURES"]
    with np.errstate(invalid="ignore"):
        expected = correlate(x, w, groups)
    assert np.isnan(expected[:, 70]).all()
    np.testing.assert_allclose(layer(arranged(x)), expected, atol=1e-4)


@pytest.mark.parametrize(("taps", "stride", "dilation"), [((3, 3), 1, 1), ((5, 3), 2, (1, 2)), ((8, 2), (3, 1), 1)])
@pytest.mark.parametrize(("x_type", "x_point", "w_type", "w_point"), [("i1", -9, "u1", 128), ("u1", 255, "i1", -128)])
def test_depthwise_bytes_is_exact_for_any_zero_points(taps, stride, dilation, x_type, x_point, w_type, w_point):
    if ks.DeviceFeature.BYTE_PRODUCTS not in ks.device_for(None).info.features:
        pytest.skip("needs a CPU with VNNI")
    x, w = channels_last(integers(2, 37, 33, 19, dtype=x_type)), integers(37, 1, *taps, dtype=w_type)
    points = ks.Quantization(input_zero_point=x_point, weight_zero_point=w_point)
    options = {"groups": 37, "stride": stride, "dilation": dilation, "padding": 2, "out_dtype": "i4"}
    ours, reference = (
        ks.conv(x, w, quantization=points, kernel=k, **options) for k in ("depthwise_bytes", "reference")
    )
    np.testing.assert_array_equal(ours, reference)


@pytest.mark.parametrize(("taps", "channels"), [((5, 5), 1), ((2, 2, 6), 1), ((3, 5), 2)])
def test_depthwise_is_exact_with_its_lines_paired(taps, channels):
    device = DpctlDevice(dpctl.SyclQueue("opencl:cpu"))
    device.info = replace(device.info, vector_bytes=32)
    x = channels_last(integers(2, 19 * channels, *(n + 14 for n in taps), dtype="u1"))
    w = integers(19 * channels, channels, *taps, dtype="i1")
    points = ks.Quantization(input_zero_point=255, weight_zero_point=-128)
    layer = ks.Conv(w, groups=19, padding=2, quantization=points, out_dtype="i4", kernel="depthwise", device=device)
    assert layer.explain(x).winner.variant["pairs_lines"]
    np.testing.assert_array_equal(layer(x), correlate(x - 255.0, w + 128.0, 19, padding=[(2, 2)] * len(taps)))


@pytest.mark.parametrize("groups", [1, 32])
def test_a_sum_and_its_bias_saturate_together(groups):
    x, w = channels_last(np.full((1, 32, 9, 9), 255, np.uint8)), np.full((32, 32 // groups, 3, 3), 127, np.int8)
    w[1::2], bias = -127, np.resize(np.int32([2**31 - 5, 5 - 2**31, 0, 0]), 32)
    y = ks.conv(x, w, bias, groups=groups, quantization=ks.Quantization(), out_dtype="f4", deny="winograd")
    total = 255 * 127 * 9 * 32 // groups
    assert y[0, :4, 3, 3].tolist() == [2**31, -(2**31), total, -total]


@pytest.mark.parametrize("length", [45, 577])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_plane_read_in_place_takes_nothing_from_the_next_row(stride, length):
    x, w = normal(2, 3, 30, length), normal(3, 1, 3, 3)
    x[:, :, 7, 0] = x[:, :, 20, -1] = np.nan
    layer = ks.Conv(w, groups=3, padding=1, stride=stride, kernel="stencil")
    assert layer.explain(x).winner.variant["in_place"]
    expected = correlate(x, w, 3, padding=[(1, 1)] * 2)[..., ::stride, ::stride]
    np.testing.assert_allclose(layer(x), expected, atol=1e-5)


WRONG_INTRINSIC = """int4 wrong(int4) __asm("llvm.x86.avx512.vpdpbusd.512");
kernel void trial(global int4* sums) {{ *sums = wrong(*sums); }}"""


def test_a_compiler_that_crashes_on_byte_products_does_without(monkeypatch):
    info = replace(ks.device_for(None).info, features=ks.DeviceFeature.CPU)
    monkeypatch.setattr(byte_products, "_cpu_flags", lambda: "avx512_vnni")
    monkeypatch.setattr(byte_products, "_TRIAL", WRONG_INTRINSIC)
    assert byte_products.with_byte_products(info) == info


@pytest.mark.parametrize(
    "line",
    [
        "x=1x200x7x7:byxf w=70x200x3x3 padding=1",
        "x=1x90x13x13:byxf w=70x90x3x3 stride=2",
        "x=1x301x7x7:u8:byxf w=70x301x3x3:i8 padding=1 quant=zero_points",
    ],
)
def test_winograd_with_each_way_to_keep_its_weights(line):
    params, device = ks.parse(f"conv {line}"), ks.device_for(None)
    selector = ks.Selector(replace(device.info, cache_bytes=256 << 10))
    ranked = list(selector.candidates(selector.registry.kernels["winograd"], params))
    cheapest = {each.variant["keeps_weights"]: each for each in reversed(ranked)}
    assert cheapest[TAPS].packed_bytes < cheapest[POINTS].packed_bytes
    for candidate in cheapest.values():
        Bench(params, device).checked_runner(candidate)


@pytest.mark.parametrize("stride", [1, 2])
def test_direct_skips_the_taps_that_meet_only_padding(stride):
    x, w = normal(2, 20, 23, 45), normal(40, 20, 3, 3)
    geometry = {"stride": (stride, stride), "dilation": (17, 30), "padding": [(17, 20), (33, 30)]}
    layer = ks.Conv(w, kernel="direct", **geometry)
    assert layer.explain(x).winner.plan.launches[-1].constants["SKIPS_PADDING"]
    assert_close(layer(x), correlate(x, w, **geometry))


@pytest.mark.parametrize(
    ("problem", "vectors"),
    [
        ("x=1x9x6x8:byxf w=34x9x1x1 bias", 2),
        ("x=1x9x6x8 w=9x39x2x2 stride=2 transposed", 3),
        ("x=1x9x6x11:u8:byxf w=20x9x2x2:i8 bias quant=zero_points", 2),
    ],
)
def test_direct_with_a_narrow_last_panel(problem, vectors):
    params, device = ks.parse(f"conv {problem}"), ks.device_for(None)
    selector = ks.Selector(replace(device.info, vector_bytes=32, features=AVX2.features))
    ranked = selector.candidates(selector.registry.kernels["direct"], params)
    candidate = next(each for each in ranked if each.variant["tile_vectors"] == vectors)
    assert candidate.plan.launches[-1].constants["LAST_VECTORS"] == vectors - 1
    Bench(params, device).checked_runner(candidate)


def test_the_guard_ignores_what_an_earlier_call_left_beside_a_few_channels():
    ks.conv(np.full((1, 64, 40, 40), 1e20, np.float32), normal(64, 64, 3, 3), kernel="winograd")
    x, w = normal(1, 3, 40, 80) * np.where(normal(40, 80, seed=1) > 2, np.float32(1e8), 1), normal(32, 3, 3, 3)
    error = np.abs(ks.conv(x, w, kernel="winograd") - correlate(x, w))
    assert np.all(error <= 1e-4 * contract_bound(x, w))


@pytest.mark.parametrize("kernel", ["direct", "winograd"])
def test_one_program_serves_with_or_without_a_relu_and_a_residual(kernel):
    x, w, residual = channels_last(normal(1, 17, 12, 12)), normal(19, 17, 3, 3), channels_last(normal(1, 19, 10, 10))
    x[0, 0, 0, 0], x[0, 0, -1, -1] = np.nan, -np.inf
    texts = set()
    for activation, added in itertools.product([None, "relu"], [None, residual]):
        layer = ks.Conv(w, activation=activation, kernel=kernel)
        expected = correlate(x, w) + (0 if added is None else added)
        expected = np.maximum(expected, 0) if activation else expected
        np.testing.assert_allclose(layer(x, residual=added), expected, atol=1e-3)
        report = layer.explain(x, residual=added)
        texts.add(assemble(report.winner.plan.launches[-1], report.device, shares_host_memory=True).text)
    assert len(texts) == 1


@pytest.mark.parametrize(
    ("problem", "promises"),
    [
        ("x=1x17x5x6:byxf w=17x17x3x3 padding=1 bias residual", (True, True)),
        ("x=1x17x5x6:byxf w=17x17x3x3 padding=1 padding_mode=reflect bias", (False, True)),
        ("x=1x18x5x6:byxf w=18x3x3x3 groups=6", (False, False)),
        ("x=1x17x5x6:byxf w=17x17x3x3 padding=1 residual=bfyx", (True, False)),
    ],
)
def test_direct_promises_whole_vectors_only_where_they_are(problem, promises):
    params, device = ks.parse(f"conv {problem}"), ks.device_for(None)
    candidate = ks.Selector(device.info, ks.Options.of("direct", allow_reorder=False)).select(params).winner
    constants = candidate.plan.launches[-1].constants
    assert (constants["READS_WHOLE_VECTORS"], constants["WRITES_WHOLE_VECTORS"]) == promises
    Bench(params, device).checked_runner(candidate)


def test_a_strided_layer_of_a_network_gets_programs_of_its_own_only_for_a_large_gain():
    def chosen(batch, is_in_network):
        params = ks.parse(f"conv x={batch}x96x40x40:byxf w=128x96x3x3 stride=2 padding=1")
        return ks.Selector(AVX2, ks.Options(cold_weights=is_in_network)).select(params).chosen

    assert (chosen(1, False), chosen(1, True), chosen(16, True)) == ("winograd", "direct", "winograd")
