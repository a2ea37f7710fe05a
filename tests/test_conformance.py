"""The conformance suite finds each kind of fault, and says how to meet it again."""

import shlex
import threading

import pytest

import selector_core as ks
from selector_core import testing
from selector_core.testing import conformance

from .sample_kernels import OneTap

INPUT_END = "args.input.size.f * args.input.size.y * args.input.size.x"
FAULTS = {
    "wrong values": ("y[i] = sum * 1.001f;", "computes a wrong output"),
    "low precision": ("y[i] = as_float(as_int(sum) & ~0x1FF);", "L2 norm"),
    "drops NaN": ("y[i] = isnan(sum) ? 0 : sum;", "on non-finite data"),
    "overflows": ("y[i] = isfinite(sum) ? sum * 1024 / 1024 : sum;", "on huge data"),
    "unwritten": ("if (i < count - 1) y[i] = sum;", "unwritten"),
    "writes past the end": ("y[i] = sum; if (i == 0) y[count] = 0;", "writes outside its output"),
    "writes before the start": ("y[i] = sum; if (i == 0) y[-1] = 0;", "writes outside its output"),
    "uses a read past the end": (f"y[i] = sum + 0 * x[{INPUT_END}];", "reads outside its inputs"),
    "discards a read past the end": (f"y[i] = sum; ((volatile global float*)x)[{INPUT_END}];", "crashes"),
    "modifies the input": ("y[i] = sum; if (i == count - 1) x[0] = 0;", "modifies its input"),
    "differs between runs": ("y[i] = as_float(as_int(sum) ^ (as_int(y[i]) & 1));", "differs from run to run"),
    "does not compile": ("y[i] = sum", "expected ';'"),
}


@pytest.fixture
def without_shrinking(monkeypatch):
    monkeypatch.setattr(conformance, "_SHRINKING_SECONDS", 0)


def test_the_unbroken_kernel_passes():
    threads = set(threading.enumerate())
    outcome = testing.check(OneTap(), extra_forms=1)
    assert (outcome.passed, outcome.cases >= 5, outcome.untried) == (True, True, ())
    assert set(threading.enumerate()) <= threads


@pytest.mark.usefixtures("without_shrinking")
@pytest.mark.parametrize(("ending", "message"), FAULTS.values(), ids=FAULTS)
def test_each_fault_is_caught(ending, message):
    with pytest.raises(AssertionError, match=message):
        testing.assert_conforms(OneTap(ending=ending))


@pytest.mark.usefixtures("without_shrinking")
def test_a_kernel_that_spoils_its_packed_weights():
    class Spoiling(OneTap):
        def plan(self, params, device, variant):
            arguments = params.arguments() | {"kept": ks.Pointer("kept", "float")}
            plan = OneTap(ending="y[i] = sum; args.kept[0] = 0;", arguments=arguments).plan(params, device, variant)
            return ks.Plan(plan.steps, packed={"kept": 4})

    assert "modifies its packed buffer" in testing.check(Spoiling()).failure.fault


def test_a_failure_is_shrunk_to_a_line_that_fails_again():
    kernel = OneTap(ending="y[i] = at.x == 8 ? 0 : sum;")
    *command, problem = shlex.split(str(testing.check(kernel)).splitlines()[-1])
    assert command == ["kernel-selector", "check", "one_tap", "--problem"]
    assert problem in ("conv x=1x1x1x9 w=1x1x1x1", "conv x=1x1x9 w=1x1x1")
    assert not testing.check(kernel, problems=[problem]).passed
    assert testing.check(kernel, problems=["conv x=1x1x1x8 w=1x1x1x1"]).passed


@pytest.mark.usefixtures("without_shrinking")
def test_a_fault_in_a_variant_that_is_not_the_default():
    class Tiled(OneTap):
        def variants(self, params, device):
            return [{"tile": 1}, {"tile": 2}, {"tile": 3}]

        def plan(self, params, device, variant):
            return OneTap(ending=f"y[i] = sum + {variant['tile'] // 3};").plan(params, device, variant)

    assert testing.check(Tiled()).failure.variant == {"tile": 3}


@pytest.mark.usefixtures("without_shrinking")
def test_a_claim_that_is_not_honoured():
    class Boastful(OneTap):
        key = conformance.installed().kernels["reference"].key

    assert not testing.check(Boastful()).passed


@pytest.mark.usefixtures("without_shrinking")
def test_a_kernel_that_raises():
    class Raising(OneTap):
        def decline(self, params, device):
            return 1 / 0

    assert "ZeroDivisionError" in testing.check(Raising()).failure.fault


def test_a_kernel_that_accepts_no_case_fails_until_it_gives_examples():
    class Picky(OneTap):
        def decline(self, params, device):
            return None if params.weights.shape == (1, 1000, 1) else "needs 1000 channels"

    kernel = Picky()
    assert "accepted no case" in testing.check(kernel).failure.fault
    kernel.examples = ["conv x=1x1000x3 w=1x1000x1"]
    assert testing.check(kernel).passed
