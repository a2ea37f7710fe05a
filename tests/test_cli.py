"""The command line."""

import os
import subprocess
import sys

import pytest

from .sample_kernels import OneTap

PROBLEM = "conv x=1x16x12x12 w=16x16x1x1"


def test_devices_and_kernels(run):
    [default] = [device for device in run("devices", "--json") if device["default"]]
    assert default["name"] in run("devices")
    assert ("winograd", "kernel-selector") in [(each["name"], each["package"]) for each in run("kernels", "--json")]
    assert "conv_bn_scale" in run("kernels")


def test_no_device_comes_with_a_diagnosis():
    environment = os.environ | {"ONEAPI_DEVICE_SELECTOR": "level_zero:cpu"}
    code = "import sys; sys.modules['pyopencl'] = None; from selector_core.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "devices"], env=environment, capture_output=True, text=True)
    assert (done.returncode, "ONEAPI_DEVICE_SELECTOR" in done.stderr, "pyopencl" in done.stderr) == (1, True, True)


def test_explain(run):
    report = run("explain", *PROBLEM.split(), "--deny", "stencil,pointwise", "--source", "--json")
    reasons = {each["name"]: each["reason"] for each in report["candidates"]}
    assert (report["chosen"], reasons["stencil"]) == ("direct", "denied by the caller")
    assert "WORKER direct(" in report["launches"][-1]["source"]
    assert "global size" in run("explain", PROBLEM)
    assert "refused" in run("explain", PROBLEM, "--kernel", "winograd", status=1)


def test_a_plugins_words_stay_text(run, registry):
    registry.add_kernel(kernel := OneTap(), "tests")
    kernel.decline = lambda *_: "[red]no[/blue] \x1b[2J"
    assert "[red]no[/blue] ?[2J" in run("explain", PROBLEM)


def test_bench_times_every_candidate(run):
    candidates = run("bench", PROBLEM, "--json")["candidates"]
    assert {"direct", "reference"} <= {each["name"] for each in candidates}
    assert all(each["gflops"] == pytest.approx(2 * 16 * 16 * 144 / each["seconds"] / 1e9) for each in candidates)
    assert "GB/s" in run("bench", PROBLEM)


def test_tune_export_clear_and_merge(run, tmp_path):
    winner = run("tune", PROBLEM, "--budget", 0.1, "--json")["chosen"]
    run("cache", "export", tmp_path / "shipped.json")
    run("cache", "--json", "clear")
    assert run("cache", "--json")["entries"] == []
    run("cache", "merge", tmp_path / "shipped.json")
    assert [(each["problem"], each["kernel"]) for each in run("cache", "show", "--json")["entries"]] == [
        (PROBLEM, winner)
    ]
    assert "measured to be the fastest" in run("explain", PROBLEM)


def test_export_does_not_overwrite_another_file(run, tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "not valid JSON" in run("cache", "export", tmp_path / "notes", status=2)
    assert (tmp_path / "notes").read_text() == "mine"


def test_clear_keeps_a_file_of_a_later_release(run, tuning_file):
    tuning_file.write_text('{"format": 2}')
    assert "has format 2" in run("cache", "clear", status=2)
    assert tuning_file.exists()


def test_explain_shows_the_log_of_a_forced_kernel(run, registry):
    registry.add_kernel(OneTap(ending="y[i] = summ;"), "tests")
    assert "undeclared identifier 'summ'" in run("explain", PROBLEM, "--kernel", "one_tap", status=1)


def test_check_sets_the_exit_status(run, registry):
    registry.add_kernel(OneTap(ending="y[i] = 0;"), "tests")
    assert run("check", "reference", "--problem", PROBLEM, "--json")["passed"]
    assert "one_tap FAILED" in run("check", "one_tap", "--problem", PROBLEM, status=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "conv x=1x2x3"], "lacks w="),
        (["bench", "conv x=9999x9999x9999x9999 w=1x9999x1x1"], "allows"),
        (["check", "nothing"], "there is no kernel 'nothing'"),
        (["new", "../outside"], "expected a letter"),
        (["new", "Winograd"], "is taken"),
        (["new", "there"], "already exists"),
    ],
)
def test_bad_input_is_one_clear_error(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "there").mkdir()
    assert message in run(*arguments, status=2)
