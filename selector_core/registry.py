"""Finding the installed plugins, and keeping a broken one from harming the rest."""

import functools
import importlib.metadata
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pluggy

from . import hooks
from .kernel import PLUGIN_API_VERSION, Kernel
from .key import ParamsKey
from .line import Fields
from .params import Params

_OWN_PACKAGE = "kernel-selector"


class PluginWarning(UserWarning):
    """A plugin is broken, and was skipped."""


@dataclass(frozen=True)
class BrokenPlugin:
    name: str
    package: str
    error: Exception

    def __str__(self) -> str:
        return f"broken in package {self.package}: {type(self.error).__name__}: {self.error}"


class Registry:
    """The kernels, operations and runtimes of a set of plugins."""

    def __init__(self) -> None:
        self.kernels: dict[str, Kernel] = {}
        self.operations: dict[str, Any] = {}
        self.runtimes: list[Any] = []
        self.packages: dict[str, str] = {}  # by kernel name
        self.broken: list[BrokenPlugin] = []
        self._warned: set[tuple[str, str]] = set()

    def load(self, name: str, package: str, load_plugin: Callable[[], object]) -> None:
        """Take what one plugin registers, or record why that failed."""
        try:
            # A manager for each plugin, so that a failure is known to be that plugin's.
            manager = pluggy.PluginManager(hooks.GROUP)
            manager.add_hookspecs(hooks)
            manager.register(load_plugin(), name)
            manager.check_pending()
            callers = (
                manager.hook.register_kernels,
                manager.hook.register_operations,
                manager.hook.register_runtimes,
            )
            kernels, operations, runtimes = ([item for items in call() for item in items] for call in callers)
            if not (kernels or operations or runtimes):
                raise ValueError("it registers nothing; is @hookimpl missing from register_kernels?")
            for operation in operations:
                if self.operations.setdefault(operation.name, operation) is not operation:
                    raise ValueError(f"the operation name {operation.name!r} is taken")
        except (Exception, SystemExit) as error:
            failure = error if isinstance(error, Exception) else ImportError(f"it exits when imported: {error}")
            self._set_aside(BrokenPlugin(name, package, failure))
            return
        self.runtimes += runtimes
        for kernel in kernels:
            try:
                self.add_kernel(kernel, package)
            except Exception as error:
                self._set_aside(BrokenPlugin(str(getattr(kernel, "name", name)), package, error))

    def add_kernel(self, kernel: Kernel, package: str) -> None:
        if not isinstance(kernel, Kernel):
            raise TypeError(f"register_kernels returned {kernel!r}; expected instances of Kernel")
        if kernel.api_version != PLUGIN_API_VERSION:
            raise ValueError(f"it is for plugin API {kernel.api_version!r}; this is API {PLUGIN_API_VERSION}")
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", kernel.name):
            raise ValueError(f"its name is {kernel.name!r}; expected a letter, then letters, digits, _ and -")
        if not isinstance(kernel.key, ParamsKey):
            raise TypeError(f"its key is {kernel.key!r}; expected a ParamsKey")
        if isinstance(kernel.examples, str):
            raise TypeError("its examples are one string; expected a list of problem lines")
        self.check_name_is_free(kernel.name)
        self.kernels[kernel.name] = kernel
        self.packages[kernel.name] = package

    def drop_orphans(self) -> None:
        """Set aside the kernels of operations that no plugin has registered."""
        for name, kernel in list(self.kernels.items()):
            try:
                self.operation(kernel.operation)
            except ValueError as error:
                del self.kernels[name]
                self._set_aside(BrokenPlugin(name, self.packages.pop(name), error))

    def spelling(self, name: str) -> str:
        """A name as its plugin spells it, since users may type it in any letter case."""
        known = [*self.kernels, *(plugin.name for plugin in self.broken)]
        return next((each for each in known if each.lower() == name.strip().lower()), name.strip())

    def check_name_is_free(self, name: str) -> None:
        if package := self.packages.get(self.spelling(name)):
            raise ValueError(f"the name {name!r} is taken by package {package}")

    def kernel(self, name: str) -> Kernel:
        if name not in self.kernels:
            raise ValueError(f"there is no kernel {name!r}; expected one of {', '.join(sorted(self.kernels))}")
        return self.kernels[name]

    def operation(self, name: str) -> Any:
        if name not in self.operations:
            raise ValueError(f"the operation is {name!r}; expected one of {', '.join(self.operations)}")
        return self.operations[name]

    def parse(self, line: str) -> Params:
        """The Params that print as `line`."""
        fields = Fields(line)
        params: Params = self.operation(fields.operation).params.from_fields(fields)
        fields.refuse_leftovers()
        return params

    def report(self, broken: BrokenPlugin) -> None:
        """Warn about a broken plugin, once."""
        if (broken.name, broken.package) not in self._warned:
            self._warned.add((broken.name, broken.package))
            warnings.warn(f"skipping {broken.name}, {broken}", PluginWarning, stacklevel=2)

    def _set_aside(self, broken: BrokenPlugin) -> None:
        self.broken.append(broken)
        self.report(broken)


@functools.cache
def installed() -> Registry:
    """The plugins of every installed package, loaded at first use."""
    registry = Registry()
    points = importlib.metadata.entry_points(group=hooks.GROUP)
    by_package = [(point.dist.name if point.dist else point.module, point) for point in points]
    # A fixed order settles who keeps a contested name: installing a package never displaces a built-in.
    for package, point in sorted(by_package, key=lambda item: (item[0] != _OWN_PACKAGE, item[0], item[1].name)):
        registry.load(point.name, package, point.load)
    registry.drop_orphans()
    return registry
