"""Every built-in kernel goes through the conformance suite, and no test sees the user's tuning file."""

import pytest
from hypothesis import settings

from selector_core.registry import installed
from selector_core.tuning import store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_generate_tests(metafunc):
    if "built_in_kernel" in metafunc.fixturenames:
        names = [name for name, package in installed().packages.items() if package == "kernel-selector"]
        metafunc.parametrize("built_in_kernel", names)


@pytest.fixture(autouse=True)
def tuning_file(tmp_path, monkeypatch):
    path = tmp_path / "tuning.json"
    monkeypatch.setenv(store.PATH_VARIABLE, str(path))
    monkeypatch.setattr(store, "_unsaved", {})
    return path
