"""NumPy and dpnp arrays of every kind, in and out."""

import pickle
import tracemalloc

import dpctl
import dpnp
import numpy as np
import pytest

import selector_core as ks
from selector_core.runtime import dpctl_device, dpnp_arrays

from .helpers import VIEWS, assert_close, channels_last, correlate, normal

X, W = normal(2, 17, 10, 12), normal(18, 17, 3, 3)
Y = correlate(X, W)


@pytest.fixture(scope="module")
def own_memory_device():
    return dpctl_device.open_device("cpu").as_gpu()


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_any_view_in_any_place(view):
    residual, out = normal(*Y.shape), view(np.zeros(Y.shape, np.float32))
    assert ks.conv(view(X), view(W), residual=view(residual), out=out, kernel="direct") is out
    assert_close(out, Y + residual)


def test_a_broadcast_input():
    x = np.broadcast_to(X[:1, :1], X.shape)
    assert_close(ks.conv(x, W), correlate(x, W))


def test_the_result_keeps_the_axis_order_and_the_memory_order():
    assert ks.conv(X, W).flags.c_contiguous
    assert ks.conv(np.asfortranarray(X), W).flags.f_contiguous
    assert ks.conv(channels_last(X), W).transpose(0, 2, 3, 1).flags.c_contiguous
    y = ks.conv(normal(1, 9, 9, 1), W[:, :1], layout="NHWC")
    assert (y.shape, y.flags.c_contiguous) == ((1, 7, 7, 18), True)


def test_numpy_arrays_are_not_copied():
    x, layer = normal(1, 8, 256, 256), ks.Conv(normal(8, 8, 1, 1))
    out = layer(x, out=layer(x))
    tracemalloc.start()
    layer(x, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 20


@pytest.mark.parametrize("library", [np, dpnp])
def test_out_may_be_the_input_and_the_residual(library):
    x, w = normal(1, 17, 40, 40), normal(17, 17, 3, 3)
    shared = library.array(x)
    ks.conv(shared, w, padding=1, residual=shared, out=shared)
    assert_close(dpnp.asnumpy(shared), correlate(x, w, padding=1) + x)


def test_an_out_that_cannot_be_written_is_refused():
    with pytest.raises(ValueError, match="out is read-only"):
        ks.conv(X, W, out=np.broadcast_to(np.float32(0), Y.shape))
    with pytest.raises(ValueError, match="its elements overlap"):
        ks.conv(X, W, out=np.lib.stride_tricks.as_strided(np.zeros(99, np.float32), Y.shape, (4, 4, 4, 4)))


def test_a_used_layer_pickles():
    layer = ks.Conv(W, device="cpu", kernel="direct")
    y = layer(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(layer))(X), y)


@pytest.mark.parametrize("usm_type", ["device", "shared"])
def test_dpnp_arrays_stay_on_their_queue(usm_type):
    queue = dpctl.SyclQueue("opencl:cpu")
    x = dpnp.asarray(X[:, :, ::-1].copy(), sycl_queue=queue, usm_type=usm_type)[:, :, ::-1]
    y = ks.conv(x, dpnp.asarray(W))
    assert (type(y), y.sycl_queue, y.usm_type) == (dpnp.ndarray, queue, usm_type)
    assert_close(y.asnumpy(), Y)


def test_dpnp_work_is_ordered_before_and_after():
    layer, x = ks.Conv(np.ones((1, 1, 1, 1), np.float32)), dpnp.zeros((1, 1, 1024, 1024), dtype=np.float32)
    out = layer(x)
    for step in range(1, 30):
        earlier = out * 1
        x += 1
        layer(x, out=out)
        assert (float(earlier.max()), float(out.min())) == (step - 1, step)


def test_a_dpnp_results_memory_is_reused_only_once_nothing_can_see_it():
    layer, x = ks.Conv(np.ones((1, 1, 1, 1), np.float32)), dpnp.ones((1, 1, 512, 512), dtype=np.float32)
    address = layer(x).data.ptr
    assert layer(x).data.ptr == address
    survivors = [layer(x)[..., ::2], layer(x).to_device(dpctl.SyclQueue("opencl:cpu")), layer(x) + 0]
    for _ in range(5):
        assert layer(x * 7).sycl_queue == x.sycl_queue
    assert [float(each.max()) for each in survivors] == [1, 1, 1]


def test_a_device_with_its_own_memory(own_memory_device):
    layer = ks.Conv(W, device=own_memory_device)
    assert_close(layer(VIEWS["reversed"](X)), Y)
    out = VIEWS["inside NaN"](np.zeros(Y.shape, np.float32))
    assert_close(layer(X, out=out), Y)
    assert np.isnan(out.base).sum() == out.base.size - out.size
    assert_close(layer(dpnp.asarray(np.concatenate([X, X]))[2:]).asnumpy(), Y)
    assert_close(ks.conv(ks.reorder(X, "byxf_af32", device=own_memory_device), W, device=own_memory_device), Y)


def test_an_array_that_cannot_build_opencl_c_is_staged_with_one_warning(monkeypatch):
    x, out = dpnp.asarray(X), dpnp.zeros(Y.shape, dtype=np.float32)
    ks.conv(X, W)  # finds the default device while it still counts as one
    monkeypatch.setattr(dpctl_device, "builds_opencl_c", lambda device: False)
    dpnp_arrays.warn_of_staging.cache_clear()
    with pytest.warns(ks.StagingWarning, match="To avoid the copy") as caught:
        results = [ks.conv(x, W), ks.conv(x, W, out=out)]
    assert len(caught) == 1
    for y in results:
        assert y.sycl_queue == x.sycl_queue
        assert_close(y.asnumpy(), Y)
