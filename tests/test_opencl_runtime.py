"""The runtime on pyopencl: its devices, its arrays, and the order of its launches."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import selector_core as ks
from selector_core.runtime import nvidia
from selector_core.runtime.devices import find_device

from .helpers import assert_close, correlate, normal, python
from .sample_kernels import OneTap

X, W = normal(2, 9, 10, 12), normal(9, 9, 3, 3)
Y = correlate(X, W, padding=1)


@pytest.fixture(scope="module")
def queue():
    return find_device("cl:0").queue


@pytest.fixture(scope="module")
def layer():
    return ks.Conv(W, padding=1, kernel="direct")


@pytest.mark.parametrize("name", ["cl:0", " CL: 0 "])
def test_numpy_arrays_run_on_a_numbered_device(name):
    layer = ks.Conv(W, padding=1, kernel="direct", device=name)
    assert_close(layer(X), Y)
    assert_close(pickle.loads(pickle.dumps(layer))(X), Y)


def test_a_number_past_the_last_device_is_refused():
    with pytest.raises(ValueError, match=r"device is 'cl:99'.*'cl:0'"):
        ks.conv(X, W, device="cl:99")


def test_it_is_the_default_without_dpctl():
    code = """import sys; sys.modules['dpctl'] = None
import selector_core as ks
print(ks.conv([1., 2.], [3.]), ks.runtime.devices.default_device().label)"""
    assert python(code) == "[3. 6.] cl:0"


def test_it_is_not_loaded_for_a_call_that_dpctl_serves():
    assert python("import selector_core as ks, sys; ks.conv([1.], [3.]); print('pyopencl' in sys.modules)") == "False"


def test_results_stay_on_the_device_and_launches_do_not_wait(queue, layer):
    x = cl.array.to_device(queue, X)
    layer(layer(x))
    gate = cl.UserEvent(queue.context)
    cl.enqueue_barrier(queue, wait_for=[gate])
    y = layer(layer(x))
    was_pending = y.events[-1].command_execution_status != cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert (type(y), y.queue, was_pending) == (cl.array.Array, queue, True)
    assert_close(y.get(), correlate(Y, W, padding=1))


def test_a_results_buffer_is_reused_once_it_is_dropped(queue, layer):
    x = cl.array.to_device(queue, X)
    kept, dropped = layer(x), layer(x).base_data.int_ptr
    assert layer(x).base_data.int_ptr == dropped != kept.base_data.int_ptr


def test_views_in_every_place(queue):
    wide = np.pad(X, [(1, 0), (0, 0), (0, 0), (1, 2)], constant_values=np.nan)
    x, w = cl.array.to_device(queue, wide)[1:, :, :, 1:-2], cl.array.to_device(queue, W[::-1].astype(np.float64))[::-1]
    canvas = cl.array.zeros(queue, wide.shape, np.float32)
    out = canvas[1:, :, :, 1:-2]
    assert ks.conv(x, w, padding=1, residual=x, out=out, kernel="direct") is out
    assert_close(canvas.get(), np.pad(Y + X, [(1, 0), (0, 0), (0, 0), (1, 2)]))


def test_out_may_overlap_the_input(queue, layer):
    shared = cl.array.to_device(queue, np.concatenate([X, X[:1]]))
    layer(shared[:2], out=shared[1:])
    assert_close(shared.get()[1:], Y)


def test_an_array_waits_for_its_events_on_another_queue(queue, layer):
    other, gate = cl.CommandQueue(queue.context), cl.UserEvent(queue.context)
    x, values = cl.array.zeros(queue, X.shape, np.float32), cl.array.to_device(other, X)
    layer(x).finish()
    x.add_event(cl.enqueue_copy(other, x.data, values.data, wait_for=[gate]))
    other.flush()
    y = layer(x)
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert_close(y.get(), Y)


def test_an_out_of_order_queue(queue):
    unordered = cl.CommandQueue(queue.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    layer, x = (
        ks.Conv(np.ones((1, 1, 1, 1), np.float32), np.ones(1, np.float32)),
        np.zeros((1, 1, 300, 300), np.float32),
    )
    y = cl.array.to_device(unordered, x)
    for _ in range(50):
        y = layer(y)
    assert np.all(y.get() == 50)


def test_an_array_of_another_context_goes_through_the_host(queue, layer):
    context = cl.Context([queue.device])
    foreign = cl.array.zeros(cl.CommandQueue(context), X.shape, np.float32)
    layer(cl.array.to_device(queue, X), out=foreign)
    assert_close(foreign.get(), Y)


def test_an_array_larger_than_its_buffer_is_refused(queue, layer):
    layer(cl.array.to_device(queue, X))
    with pytest.raises(ValueError, match="outside its buffer of 16 bytes"):
        layer(cl.array.Array(queue, X.shape, X.dtype, data=cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 16)))


def test_arrays_may_be_dropped_while_their_launches_wait(queue, layer):
    results = [layer(cl.array.to_device(queue, X * factor)) for factor in range(8)]
    assert_close(np.stack([y.get() for y in results]), np.multiply.outer(range(8), Y))


def test_an_array_without_a_queue_is_refused(queue, layer):
    with pytest.raises(ValueError, match="has no queue"):
        layer(cl.array.to_device(queue, X).with_queue(None))


def test_threads_can_share_a_queue(queue, layer):
    def is_always_right(t):
        x = cl.array.to_device(queue, t * X)
        return all(np.allclose(layer(x).get(), t * Y, atol=1e-3) for _ in range(30))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_always_right, range(4)))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"ending": "y[i] = summ;"}, "undeclared identifier 'summ'"),
        ({"entry": "scael"}, "no kernel function named 'scael'"),
        ({"source": ks.Source("a.cl", "kernel void scale(PARAMETERS, int more) {}")}, "must be declared as"),
    ],
)
def test_a_mistaken_launch_raises_with_the_cause(registry, mistake, message):
    registry.add_kernel(OneTap(**mistake), "tests")
    with pytest.raises(ks.BuildError, match=message):
        ks.conv(normal(1, 2, 4, 4), normal(2, 2, 1, 1), kernel="one_tap", device="cl:0")


def test_comments_in_ptx_become_code():
    ptx = b".target sm_90, texmode_independent\n.reqntid 384, 1, 1\n{\n"
    ptx += b"// for the kernel: .maxnreg 168\n// on sm_90a: wgmma;"
    amended = nvidia.amended(ptx).decode().splitlines()
    assert amended[:3] + amended[-1:] == [
        ".target sm_90a, texmode_independent",
        ".reqntid 384, 1, 1",
        ".maxnreg 168",
        "wgmma;",
    ]
