"""Selection, on descriptions of devices."""

import pytest

import selector_core as ks
from selector_core.registry import Registry, installed

from .helpers import AVX2, GPU
from .sample_kernels import OneTap

PROBLEM = "conv x=1x4x8x8 w=4x4x1x1"


def select(*kernels, line=PROBLEM, **options):
    registry = Registry()
    for kernel in (installed().kernels["reorder"], *kernels):
        registry.add_kernel(kernel, "tests")
    return ks.Selector(AVX2, ks.Options.of(**options), registry).select(ks.parse(line))


def test_the_cheapest_wins_and_every_other_has_a_reason():
    report = select(OneTap("slow", seconds=2), installed().kernels["reference"], OneTap("fast", seconds=1))
    assert [(each.name, each.accepted, each.reason) for each in report.candidates] == [
        ("fast", True, "the lowest estimated time"),
        ("slow", True, "estimated to take longer than fast"),
        ("reference", True, "a last resort"),
    ]


def test_a_tie_goes_by_name_whatever_the_order_of_registration():
    assert select(OneTap("b"), OneTap("a")).chosen == select(OneTap("a"), OneTap("b")).chosen == "a"


def test_the_key_is_matched_before_the_kernel_is_asked():
    assert (
        select(OneTap(), line="conv x=1x4x8x8 w=4x4x3x3 bias").candidates[0].reason == "lacks feature bias_per_feature"
    )
    assert select(OneTap(), line="conv x=1x4x8x8 w=4x4x3x3").candidates[0].reason.endswith("got (3, 3)")


def test_force_and_deny():
    kernels = OneTap("a", seconds=1), OneTap("b", seconds=2), OneTap("c", seconds=3)
    assert select(*kernels, kernel=["c", "a"]).chosen == "c"
    assert select(*kernels, deny="a").chosen == "b"
    assert select(*kernels, kernel="c, b", deny=["c"]).chosen == "b"
    with pytest.raises(ks.UnsupportedError, match="c: denied"):
        _ = select(*kernels, kernel="c", deny="c").winner
    with pytest.raises(ValueError, match="kernel names 'd'; expected one of a, b, c"):
        select(*kernels, kernel="d")


def test_reorders_are_weighed_and_can_be_forbidden():
    line = "conv x=1x4x8x8:byxf w=4x4x1x1"
    winner = select(OneTap(), line=line).winner
    assert (winner.helpers, winner.seconds > 0) == (("reorder", "reorder"), True)
    assert "lacks input layout byxf" in select(OneTap(), line=line, allow_reorder=False).candidates[0].reason
    assert select(OneTap(), line=line, deny="reorder").chosen is None


def test_one_channel_needs_no_reorder():
    assert select(OneTap(), line="conv x=1x1x8x8:byxf w=1x1x1x1", allow_reorder=False).winner.helpers == ()


def test_every_layout_must_be_supported_not_just_one():
    required = ks.parse("conv x=1x4x8x8 w=4x4x1x1 residual=byxf").required_key()
    assert "input layout byxf" in OneTap.key.missing(required, AVX2.features)


@pytest.mark.parametrize("layout", ["bfyx", "byxf", "yxfb", "fyxb", "byxf_af32", "bfyx_f16", "strided:p1,2,64,2048"])
@pytest.mark.parametrize("w", ["32x32x3x3", "32x1x3x3 groups=32", "32x32x2x2 stride=2 transposed"])
def test_no_memory_order_lands_on_the_reference(layout, w):
    assert ks.Selector(AVX2).select(ks.parse(f"conv x=2x32x32x32:{layout} w={w}")).chosen not in ("reference", None)


def test_int8_depthwise_on_af32_is_chosen_ahead_of_the_reference():
    line = "conv x=1x96x28x28:i8:byxf_af32 w=96x1x3x3:i8 groups=96 padding=1 bias quant=calibration"
    assert ks.Selector(AVX2, ks.Options(allow_reorder=False)).select(ks.parse(line)).chosen == "depthwise"


def test_a_device_without_float64_is_refused_with_each_kernels_reason():
    assert ks.Selector(GPU).select(ks.parse(PROBLEM)).chosen == "depthwise_gpu"
    with pytest.raises(
        ks.UnsupportedError, match=r"(?s)direct: lacks a device with cpu.*reference: lacks a device with fp64"
    ):
        _ = ks.Selector(GPU).select(ks.parse("conv x=1x4x8:f64 w=4x4x3:f64")).winner


def test_a_report_reads_as_text_and_as_html():
    kernel = OneTap()
    kernel.decline = lambda params, device: "<b>no</b>"
    report = select(kernel, OneTap("other"))
    assert repr(report).splitlines()[-1].split() == ["one_tap", "refused", "<b>no</b>"]
    assert "&lt;b&gt;no" in report._repr_html_()
