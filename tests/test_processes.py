"""A process's life: starting, long runs, threads, interrupts, a memory cap and children."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import selector_core as ks

from .helpers import python

START = """
import os, resource, signal, threading, numpy as np, selector_core as ks
def megabytes(): return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() / 1e6
"""
X, W = np.ones((1, 4, 8, 8), np.float32), np.ones((4, 4, 3, 3), np.float32)


def test_help_touches_no_device():
    code = """import sys; from selector_core import cli
for words in [], ["run"], ["cache"]: cli.app([*words, "--help"], standalone_mode=False)
print({"dpctl", "pyopencl", "onnx", "selector_plugins"} & {*sys.modules})"""
    assert python(code).endswith("set()")


def test_memory_and_compiling_level_off_over_many_shapes_and_calls(pytestconfig):
    """The caches are full after 1,200 shapes. Only the campaign has time to go on from there."""
    shapes, settled = (2000, 1200) if pytestconfig.getoption("campaign") else (100, 99)
    code = f"""from selector_core.runtime.dpctl_device import _compile
layer = ks.Conv(np.ones((4, 4, 3), np.float32))
for count in range({shapes}):
    assert np.all(layer(x := np.ones((1, 4, 16 + count), np.float32)) == 12)
    if count == {settled}: before = megabytes()
for _ in range(100_000): layer(x)
print(_compile.cache_info().misses, megabytes() - before)"""
    programs, growth = map(float, python(START + code).split())
    assert programs <= 10
    assert growth < 5


def test_programs_that_are_dropped_free_their_memory():
    code = """from selector_core.runtime.dpctl_device import _compile
for count in range(35):
    ks.Conv(np.ones((16, 16, 3, 3), np.float32), kernel="winograd")(np.ones((1, 16, 9, 9), np.float32))
    _compile.cache_clear()
    if count == 10: before = megabytes()
print(megabytes() - before)"""
    assert float(python(START + code)) < 25  # each takes several


@pytest.mark.parametrize("kernel", [None, "winograd"])
def test_threads_share_a_layer(kernel):
    layer = ks.Conv(W, kernel=kernel)

    def is_always_right(t):
        return all(np.allclose(layer(X * t), 36 * t) for _ in range(200))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(is_always_right, range(8)))


def test_interrupts_at_any_moment_leave_later_calls_right():
    code = """layer, x = ks.Conv(np.ones((64, 64, 3, 3), np.float32)), np.ones((1, 64, 100, 100), np.float32)
expected, interrupted = layer(x), 0
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in np.geomspace(1e-6, 3e-3, 300):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay)
        while True: layer(x.copy())
    except KeyboardInterrupt:
        interrupted += np.array_equal(layer(x), expected)
print(interrupted)"""
    assert python(START + code) == "300"


def test_an_interrupt_just_after_a_launch_waits_for_it(monkeypatch):
    device, waited = ks.device_for(None), []

    def start(buffers):
        raise KeyboardInterrupt

    monkeypatch.setattr(device, "wait", lambda: waited.append(True))
    with pytest.raises(KeyboardInterrupt):
        device.run([start], {})
    assert waited


def test_what_is_too_large_is_refused_before_allocating():
    code = """x, w = np.ones((1, 4, 8, 8), np.float32), np.ones((4, 4, 3, 3), np.float32)
ks.conv(x, w)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (200 << 20),) * 2)
def huge(*shape): return np.broadcast_to(np.float32(1), shape)
side = int((ks.device_for(None).info.max_allocation_bytes / 64) ** 0.5)
for call in [
    lambda: ks.conv(huge(1, 4, 10**6, 10**6), w),
    lambda: ks.conv(huge(1, 10**6, 3, 3), huge(10**6, 10**6, 3, 3), kernel="direct"),
    lambda: ks.conv_transpose(x, w, stride=10**6),
    lambda: ks.resize(x[0, :1, :1], 10**8, mode="cubic"),
    lambda: ks.max_pool(x, 10**9, padding=10**9 // 2),
    lambda: ks.matmul(huge(10**7, 2), huge(2, 10**7)),
    lambda: ks.Conv(w).tune(huge(1, 4, side, side)),
    lambda: ks.conv(huge(1, 4, side, side), w),
]:
    try: call()
    except (ValueError, MemoryError) as error: print(isinstance(error, ValueError), end=" ")
print(ks.conv(x, w).max())"""
    assert python(START + code) == "True " * 7 + "False 36.0"  # the last fits the device, but not the cap


def test_a_device_that_runs_out_raises_a_memory_error():
    code = """import dpnp
w, devices = np.ones((4, 4, 1, 1), np.float32), [ks.device_for(None, name).as_gpu() for name in ("opencl:cpu", "cl:0")]
x = dpnp.broadcast_to(dpnp.ones(1, dtype="f4"), (1, 4, 6000, 6000))
ks.conv(x[..., :9, :9], w)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (300 << 20),) * 2)
for call in lambda: ks.conv(x, w), *(functools.partial(device.allocate, 1 << 29) for device in devices):
    try: call()
    except MemoryError as error: print("no room" in str(error), end=" ")"""
    assert python(f"{START}import functools\n{code}") == "True True True"


def test_a_spawned_child_runs_a_used_layer():
    layer = ks.Conv(W)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        np.testing.assert_array_equal(pool.submit(layer, X).result(), layer(X))


def test_a_forked_child_works_until_its_parent_has_opened_a_device():
    code = """layer = ks.Conv(np.float32([2]))
for _ in range(2):
    if not os.fork():
        signal.alarm(60)
        try: print(layer(np.float32([3])), flush=True)
        except RuntimeError as error: print(error, flush=True)
        os._exit(0)
    os.wait()
    layer(np.float32([3]))"""
    before, after = python(START + code).splitlines()
    assert (before, 'get_context("spawn")' in after) == ("[6.]", True)
