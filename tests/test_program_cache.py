"""Compiled programs, from process to process."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from selector_core.runtime import byte_products, program_cache

from .helpers import AVX2, python

# Prints a result, and how many programs this process compiled from source.
CALL = """
import selector_core as ks, pyopencl
from selector_core.runtime import byte_products, dpctl_device, sycl_binaries
byte_products._compiles_vnni = lambda _: False  # its trial would be one more file
compiled = []
def counted(function): return lambda *given: compiled.append(1) or function(*given)
dpctl_device.compile_text = counted(dpctl_device.compile_text)
real = pyopencl.Program
pyopencl.Program = lambda *given: (counted(real) if len(given) == 2 else real)(*given)
{}
print(ks.elementwise("a * a", [3.0], device={!r}), len(compiled))
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return program_cache.folder()


@pytest.mark.parametrize("device", ["opencl:cpu", "cl:0"])
def test_a_second_process_compiles_nothing_unless_the_file_is_damaged(folder, device):
    code = CALL.format("", device)
    assert [python(code), python(code)] == ["[9.] 1", "[9.] 0"]
    [file] = folder.iterdir()
    assert (folder.stat().st_mode & 0o777, file.stat().st_mode & 0o777) == (0o700, 0o600)
    file.write_bytes(file.read_bytes()[:-9])
    assert python(code) == "[9.] 1"


def test_another_version_of_dpctl_compiles_from_source(folder):
    assert python(CALL.format("sycl_binaries.dpctl.__version__ = '0.99.0'", None)) == "[9.] 0"
    assert not folder.exists()


def test_another_target_of_the_compiler_has_programs_of_its_own(monkeypatch):
    python(CALL.format("", None))
    monkeypatch.setenv(program_cache.TARGET_VARIABLE, "corei7")
    assert python(CALL.format("", None)) == "[9.] 1"
    assert len(program_cache.files()) == 2


def test_a_binary_that_the_driver_refuses_is_rebuilt():
    assert python(CALL.format("dpctl_device.program_cache.read = lambda *_: b'nonsense'", None)) == "[9.] 1"


def test_a_folder_that_cannot_be_made_costs_only_time(folder):
    folder.parent.write_text("a file in the way")
    assert python(CALL.format("", None)) == "[9.] 1"


def test_the_key_has_the_source_the_device_and_the_driver():
    program_cache.store(AVX2, "text", b"binary")
    assert program_cache.read(AVX2, "text") == b"binary"
    others = (AVX2, "text "), (replace(AVX2, name="another"), "text"), (replace(AVX2, driver="2"), "text")
    assert [program_cache.read(*other) for other in others] == [None] * 3


@pytest.mark.parametrize(
    "spoil",
    [
        lambda file: file.write_bytes(file.read_bytes().replace(b"binary", b"bimary")),
        lambda file: file.write_bytes(b""),
        lambda file: file.chmod(0o666),
    ],
)
def test_a_changed_or_exposed_file_is_not_used(folder, spoil):
    program_cache.store(AVX2, "text", b"binary")
    spoil(*folder.iterdir())
    assert program_cache.read(AVX2, "text") is None


def test_those_used_last_stay_within_the_limit(folder, monkeypatch):
    monkeypatch.setattr(program_cache, "MOST_BYTES", 3500)
    for text in "abc":
        program_cache.store(AVX2, text, bytes(1000))
    (folder / "draft of a killed writer").write_bytes(bytes(400))
    for file in folder.iterdir():
        os.utime(file, (0, file.stat().st_size))
    program_cache.read(AVX2, "a"), program_cache.read(AVX2, "c")
    program_cache.store(AVX2, "d", bytes(1000))
    assert [program_cache.holds(AVX2, text) for text in "abcd"] == [True, False, True, True]
    assert len(program_cache.files()) == 3


def test_readers_see_only_whole_files_while_writers_race_and_are_killed():
    code = """from selector_core.runtime.program_cache import store
from tests.helpers import AVX2
store(AVX2, "text", bytes(1 << 20)); print(flush=True)
while True: store(AVX2, "text", bytes(1 << 20))"""

    def read_until_killed(_):
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as p:
            p.stdout.readline()
            found = {program_cache.read(AVX2, "text") for _ in range(100)}
            p.kill()
        return found | {program_cache.read(AVX2, "text")}

    with ThreadPoolExecutor(3) as pool:
        assert set().union(*pool.map(read_until_killed, range(3))) == {bytes(1 << 20)}


def test_a_pipeline_compiles_in_helpers_with_a_bar_on_a_terminal():
    code = CALL.format(
        """import os; os.process_cpu_count = lambda: 4
x = ks.describe([1.0, 2.0])
names = "neg abs sqrt exp sin cos".split()
steps = [ks.Step(ks.ElementwiseParams((x,), x, ks.Formula.parse(n + "(a)")), {"a": "x", "output": n}) for n in names]
print(ks.Pipeline(steps, {"x": x}, dict.fromkeys(names, x))({"x": [1.0, 4.0]})["sqrt"])""",
        None,
    )
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True, env=os.environ | {"FORCE_COLOR": "1"}
    )
    roots, squares = done.stdout.splitlines()
    assert (roots, len(program_cache.files()), "Compiling" in done.stderr) == ("[1. 2.]", 7, True)
    assert int(squares.split()[1]) < 7


def test_the_command_shows_and_clears_them(run):
    program_cache.store(AVX2, "text", b"binary")
    assert run("cache", "--json")["programs"]["count"] == 1
    run("cache", "clear", "--programs")
    assert "0 programs" in run("cache")


@pytest.mark.parametrize("device", ["opencl:cpu", "cl:0"])
def test_a_stored_binary_lacks_its_module_and_serves_both_runtimes(folder, device):
    python(CALL.format("sycl_binaries._CPU_DRIVER_VERSION = 'another'", None))
    [whole] = program_cache.files().values()
    program_cache.trim(0)
    python(CALL.format("", None))
    [light] = program_cache.files().values()
    assert light.st_size < whole.st_size / 2
    assert python(CALL.format("", device)) == "[9.] 0"


@pytest.mark.parametrize(("control", "files"), [(b"binary", 1), (b"", 0)])
def test_a_failed_trial_is_remembered_only_if_the_helper_works(monkeypatch, control, files):
    monkeypatch.setattr(byte_products, "_compiled_elsewhere", lambda _, text: b"" if "sums" in text else control)
    assert not byte_products._compiles_vnni(AVX2)
    assert len(program_cache.files()) == files
