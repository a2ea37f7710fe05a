"""Tensors, blocked layouts and reorders."""

import dpnp
import numpy as np
import pytest

import selector_core as ks

from .helpers import assert_close, correlate, normal

X, W = normal(2, 20, 6, 11), normal(20, 20, 3, 3)


@pytest.mark.parametrize(
    ("x", "layouts"),
    [
        (X, ["byxf", "bfyx_f16", "yxfb", "byxf_af32", "FYXB", "NCHW"]),
        (normal(2, 20, 3, 4, 9), ["bfzyx_f16", "NDHWC", "bfzyx"]),
    ],
)
@pytest.mark.parametrize("library", [np, dpnp])
def test_reorders_from_layout_to_layout(x, layouts, library):
    tensor = library.asarray(x)
    for layout in layouts:
        tensor = ks.reorder(tensor, layout)
        assert (tensor.layout, type(tensor.buffer)) == (ks.Layout.of(layout), library.ndarray)
        np.testing.assert_array_equal(np.asarray(tensor), x)


def test_a_blocked_buffer_has_its_documented_order_and_zero_pads():
    blocks = np.pad(X, [(0, 0), (0, 12), (0, 0), (0, 0)]).reshape(2, 2, 16, 6, 11)
    np.testing.assert_array_equal(ks.reorder(X, "bfyx_f16").buffer, np.moveaxis(blocks, 2, -1).ravel())


def test_a_reorder_rounds_and_saturates():
    x = np.array([[[-1000, -0.5, 1.5, 2.5, 1000]]], np.float32)
    assert np.asarray(ks.reorder(x, "bfyx", out_dtype="int8")).tolist() == [[[-128, 0, 2, 2, 127]]]


def test_a_chain_of_layers_stays_blocked():
    first, second = ks.Conv(W, padding=1, out_layout="bfyx_f16"), ks.Conv(W, allow_reorder=False)
    hidden = first(X)
    y = second(hidden)
    assert (hidden.layout, y.layout) == (ks.Layout.BFYX_F16, ks.Layout.BFYX_F16)
    assert_close(y, correlate(correlate(X, W, padding=1), W))


@pytest.mark.parametrize(("layout", "order"), [("NHWC", (0, 2, 3, 1)), ("yxfb", (2, 3, 1, 0)), ("fyxb", (1, 2, 3, 0))])
def test_layout_and_out_layout_name_axis_orders(layout, order):
    assert_close(ks.conv(X.transpose(order).copy(), W, layout=layout, out_layout="nchw"), correlate(X, W))
    y = ks.conv(X, W, out_layout=layout)
    assert y.flags.c_contiguous
    assert_close(y, correlate(X, W).transpose(order))


def test_tensors_over_the_users_buffers_leave_their_pads_alone():
    pads = [0, 0, (1, 1), (2, 0)]
    source = np.concatenate([np.full(5, np.nan, np.float32), np.pad(X, [(0, 0), (0, 0), *pads[2:]]).ravel()])
    target = np.full((2, 6, 11, 20), 7, np.float32)
    out = ks.Tensor(target, (2, 20, 4, 9), "byxf", pads=pads)
    assert ks.conv(ks.Tensor(source, X.shape, pads=pads, offset=5), W, out=out) is out
    assert_close(target[:, 1:-1, 2:].transpose(0, 3, 1, 2), correlate(X, W))
    assert (target == 7).sum() == target.size - 2 * 20 * 4 * 9


def test_a_tensor_whose_buffer_has_shrunk_is_refused():
    tensor = ks.Tensor(np.ones(64, np.float32), (1, 2, 32))
    with pytest.deprecated_call():
        tensor.buffer.dtype = np.float64
    with pytest.raises(ValueError, match="buffer has 32 elements"):
        ks.elementwise("a", tensor)


def test_a_tensor_with_pitches():
    np.testing.assert_array_equal(ks.Tensor(X, (2, 20, 6, 4), pitches=(1320, 66, 11, 1), offset=3), X[..., 3:7])


def test_implicit_reorders_can_be_forbidden():
    w = normal(20, 1, 3, 3)
    assert_close(ks.conv(X, w, groups=20, kernel="depthwise"), correlate(X, w, 20))
    with pytest.raises(ks.UnsupportedError, match="depthwise: lacks output layout bfyx"):
        ks.conv(X, w, groups=20, kernel="depthwise", allow_reorder=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"layout": "byxf_af32"}, "buffer has 2640 elements; this tensor needs 4224"),
        ({"layout": "byxf_af32", "pads": [0, 1, 0, 0]}, "feature pads are"),
        ({"layout": "bfyx_f16", "pads": [0, (8, 0), 0, 0]}, "a multiple of 16 before"),
        ({"layout": "bfzyx"}, "cannot hold shape"),
        ({"pitches": (1320, 60, 11, 1)}, "do not fit layout bfyx"),
        ({"layout": "strided", "pitches": (1320, 66, 11, -1)}, "need at least 10"),
        ({"buffer": X[..., ::2]}, "expected a contiguous array"),
    ],
)
def test_a_tensor_that_does_not_fit_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        ks.Tensor(**{"buffer": X, "shape": X.shape} | arguments)
