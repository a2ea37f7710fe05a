"""The runtime on dpctl. It imports dpctl when a device is first wanted, and never imports dpnp."""

import importlib.util
import sys

from ..hooks import hookimpl
from .device import Device
from .driver import bundled_driver
from .interface import ArrayKind, Runtime


class DpctlRuntime(Runtime):
    def devices(self) -> list[Device]:
        if not _has_dpctl():
            return []
        from .dpctl_device import opencl_devices

        return list(opencl_devices())

    def open(self, device: object) -> Device | None:
        if not _has_dpctl():
            return None
        from .dpctl_device import open_device

        return open_device(device)

    def diagnosis(self) -> str:
        if not _has_dpctl():
            return "dpctl is not installed; it has wheels for x86-64 only."
        if bundled_driver() is None:
            return "The CPU driver is not installed: pip install intel-opencl-rt."
        return (
            "The CPU driver is installed, but SYCL does not list it. Drivers are read once in a process, so "
            "import selector_core before the first dpnp array or dpctl device is made. Also check that "
            "ONEAPI_DEVICE_SELECTOR, if it is set, admits opencl:cpu."
        )

    def array_kind(self, array: object) -> ArrayKind | None:
        if "dpnp" not in sys.modules or not isinstance(array, sys.modules["dpnp"].ndarray):
            return None
        from .dpnp_arrays import DPNP

        return DPNP


def _has_dpctl() -> bool:
    return importlib.util.find_spec("dpctl") is not None


@hookimpl
def register_runtimes() -> list[Runtime]:
    return [DpctlRuntime()]
