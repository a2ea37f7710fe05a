import pytest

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
