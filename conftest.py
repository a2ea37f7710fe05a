"""Every built-in kernel goes through the conformance suite, and no test sees the user's cache folder."""

import os

import pytest
from hypothesis import settings

from selector_core.registry import installed
from selector_core.tuning import store


def pytest_addoption(parser):
    parser.addoption("--campaign", action="store_true", help="Draw some hundred times as many random cases.")


def pytest_configure(config):
    os.environ["XDG_CACHE_HOME"] = str(config.cache.mkdir("user"))  # which later runs reuse, as users' would
    examples = 2000 if config.getoption("campaign") else 100
    settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=examples)
    settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("campaign") and not item.config.getoption("campaign"):
        pytest.skip("compiles for too long for `make test`")


def pytest_generate_tests(metafunc):
    if "form_seed" in metafunc.fixturenames:
        metafunc.parametrize("form_seed", range(100 if metafunc.config.getoption("campaign") else 1))
    if "built_in_kernel" in metafunc.fixturenames:
        names = [name for name, package in installed().packages.items() if package == "kernel-selector"]
        metafunc.parametrize("built_in_kernel", names)


@pytest.fixture(autouse=True)
def tuning_file(tmp_path, monkeypatch):
    path = tmp_path / "tuning.json"
    monkeypatch.setenv(store.PATH_VARIABLE, str(path))
    monkeypatch.setattr(store, "_unsaved", {})
    return path
