"""The hooks that a module in the entry-point group `selector_core` may implement."""

from collections.abc import Iterable
from typing import Any

import pluggy

from .kernel import Kernel

GROUP = "selector_core"

hookspec = pluggy.HookspecMarker(GROUP)
hookimpl = pluggy.HookimplMarker(GROUP)


@hookspec
def register_kernels() -> Iterable[Kernel]:
    """The plugin's kernels."""
    return ()


@hookspec
def register_operations() -> Iterable[Any]:
    """The plugin's new operations, as `selector_core.testing.Operation` objects."""
    return ()


@hookspec
def register_runtimes() -> Iterable[Any]:
    """The plugin's ways to reach devices, as `selector_core.runtime.Runtime` objects."""
    return ()
