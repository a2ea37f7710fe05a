"""Tuning, and the tuning file under real use."""

import json
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import selector_core as ks
from selector_core.runtime.devices import default_device
from selector_core.tuning import lookup, store, tuner
from selector_core.tuning.measuring import WrongResultError

from .helpers import assert_close, correlate, normal, python
from .sample_kernels import OneTap

X, W = normal(1, 8, 12, 12), normal(8, 8, 1, 1)
OTHERS = ["direct", "winograd", "depthwise", "stencil", "pointwise"]


def remember(kernel, /, **changes):
    """Store a kernel as the winner, as if it had been measured to be."""
    params, device = ks.parse("conv x=1x8x12x12 w=8x8x1x1"), default_device().info
    winner = ks.Selector(device, ks.Options.of(kernel)).select(params).winner
    store.remember(replace(lookup.entry_for(params, device, ks.Options(), winner, 1e-5), **changes))


def chosen(x=X, w=W, bias=None, **options):
    return ks.Conv(w, bias, **options).explain(x).chosen


@pytest.fixture
def clock(monkeypatch):
    """Makes each kernel take the times given for it, in turn, instead of measured ones."""
    times = {}

    def checked_runner(bench, candidate):
        real_runner(bench, candidate)
        return candidate.name

    def time_round(name):
        times[name].append(times[name].pop(0))
        return times[name][-1]

    real_runner = tuner.Bench.checked_runner
    monkeypatch.setattr(tuner.Bench, "checked_runner", checked_runner)
    monkeypatch.setattr(tuner, "time_round", time_round)
    monkeypatch.setattr("selector_core.tuning.measuring.time_round", time_round)
    return times


@pytest.mark.parametrize(("rival", "winner"), [([0.5], "reference"), ([0.99], "one_tap"), ([0.5, 1.2], "one_tap")])
def test_the_default_stays_unless_beaten_by_more_than_the_noise(registry, clock, rival, winner):
    registry.add_kernel(OneTap(), "tests")
    clock |= {"one_tap": [1.0], "reference": rival}
    layer = ks.Conv(W, deny=OTHERS)
    assert layer.tune(X).chosen == layer.explain(X).chosen == chosen(deny=OTHERS) == winner


def test_a_fast_kernel_that_writes_half_its_output_is_rejected(registry):
    registry.add_kernel(OneTap(ending="if (i < count / 2) y[i] = sum;", seconds=1), "tests")
    result = ks.Conv(W, deny=OTHERS[1:]).tune(X)
    assert [each.rejection[:14] for each in result.measurements if each.candidate.name == "one_tap"] == [
        "a wrong output"
    ]
    assert {each.candidate.name for each in result.measurements} == {"direct", "one_tap", "reference"}
    with pytest.raises(WrongResultError, match="one_tap: a wrong output"):
        ks.Conv(W, kernel="one_tap").tune(X)


def test_tuning_leaves_the_callers_buffers_alone_and_keeps_to_its_budget():
    layer, shared = ks.Conv(W), np.ones(X.shape, np.float32)
    result = layer.tune(X, shared, shared, budget=0)
    assert (len(result.measurements), result.untried > 0) == (1, True)
    assert_close(layer(X, shared, shared), correlate(X, W) + 1)


def test_tuning_what_no_kernel_accepts_gives_the_reasons(registry):
    with pytest.raises(ks.UnsupportedError, match="denied"):
        ks.Conv(W, deny=list(registry.kernels)).tune(X)


def test_a_later_process_uses_the_result(tuning_file):
    remember("reference")
    assert json.loads(tuning_file.read_text())["entries"][0]["problem"] == "conv x=1x8x12x12 w=8x8x1x1"
    tuning_file.chmod(0o444)
    ones = "np.ones((8, 8, 1, 1), 'f4')).explain(np.ones((1, 8, 12, 12), 'f4')"
    assert python(f"import numpy as np, selector_core as ks; print(ks.Conv({ones}).chosen)") == "reference"


def test_force_and_deny_apply_to_a_stored_result():
    remember("reference")
    assert (chosen(), chosen(deny="stencil")) == ("reference", "reference")
    assert chosen(deny="reference") != "reference"
    assert chosen(kernel="direct") == "direct"


def test_any_change_to_the_problem_misses():
    remember("reference")
    changes = [
        {"x": np.asfortranarray(X)},
        {"x": X.astype(np.float16)},
        {"x": ks.Tensor(np.zeros(2000, np.float32), X.shape, offset=1)},
        {"w": W[:, :4], "groups": 2},
        {"w": W.astype(np.float16)},
        {"bias": normal(8)},
        {"padding": 1},
        {"flip": True},
        {"activation": "relu"},
    ]
    assert "reference" not in [chosen(**change) for change in changes]


@pytest.mark.parametrize("field", ["device", "driver", "source", "kernel", "variant"])
def test_a_stale_entry_is_ignored_and_replaced(field):
    remember("reference", **{field: {"gone": 1} if field == "variant" else "other"})
    assert chosen() != "reference"
    remember("reference")
    assert chosen() == "reference"


def test_an_edited_program_makes_its_entry_stale(registry):
    registry.add_kernel(kernel := OneTap(seconds=1), "tests")
    remember("one_tap")
    assert chosen() == "one_tap"
    kernel.ending += " // edited"
    assert chosen() != "one_tap"


def test_a_time_beyond_any_float_is_damage(tuning_file):
    remember("reference", seconds=10**400)
    with pytest.raises(ValueError, match="no valid 'seconds'"):
        store.read(tuning_file)


@pytest.mark.parametrize("content", ["", '{"format": 1, "entr', "[]", '{"format": 1, "entries": [{"problem": 3}]}'])
def test_a_damaged_file_warns_once_and_is_kept_aside(tuning_file, content):
    tuning_file.write_text(content)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_close(ks.Conv(W)(X), correlate(X, W))
        remember("reference")
        assert chosen() == "reference"
    assert [each.category for each in caught] == [ks.TuningWarning]
    assert tuning_file.with_suffix(".json.damaged").read_text() == content


@pytest.mark.parametrize(("content", "mode"), [('{"format": 2}', 0o644), ('{"format": 1, "entries": []}', 0o444)])
def test_a_newer_or_read_only_file_is_left_alone(tuning_file, content, mode):
    tuning_file.write_text(content)
    tuning_file.chmod(mode)
    with pytest.warns(ks.TuningWarning, match="only for this process"):
        remember("reference")
    assert (chosen(), tuning_file.read_text()) == ("reference", content)


def test_a_private_file_stays_private(tuning_file):
    store.merge(tuning_file, [])
    tuning_file.chmod(0o600)
    store.merge(tuning_file, [])
    assert tuning_file.stat().st_mode & 0o777 == 0o600


def test_a_file_saved_on_windows_reads_the_same(tuning_file):
    remember("reference")
    tuning_file.write_text(tuning_file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert chosen() == "reference"


def test_processes_writing_at_once_lose_nothing(tuning_file):
    code = """from selector_core.tuning.store import *
for i in range(20): remember(Entry('{}' + str(i), *'dvok', {{}}, 's', 1))"""
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(python, map(code.format, "abcd")))
    assert len(store.read(tuning_file)) == 80
