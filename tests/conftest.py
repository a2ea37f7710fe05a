import json
import sys

import pytest

from selector_core import cli
from selector_core.ops.operator import forget_shared_operators
from selector_core.registry import installed


@pytest.fixture
def registry(monkeypatch):
    """The installed registry, with whatever a test adds taken out again afterwards."""
    registry = installed()
    for name, value in vars(registry).items():
        monkeypatch.setattr(registry, name, value.copy())
    forget_shared_operators()
    yield registry
    forget_shared_operators()


@pytest.fixture
def run(monkeypatch, capsys):
    """The command line: its output, once its exit status has been checked."""

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["kernel-selector", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        captured = capsys.readouterr()
        assert stopped.value.code == status, captured.err
        return json.loads(captured.out) if "--json" in arguments else captured.out + captured.err

    return run
