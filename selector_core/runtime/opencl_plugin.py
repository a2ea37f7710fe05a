"""The runtime on pyopencl, for the devices that dpctl cannot reach. It imports pyopencl when one is first wanted."""

import importlib.util
import sys

from ..hooks import hookimpl
from .device import Device
from .interface import ArrayKind, Runtime


class OpenclRuntime(Runtime):
    def devices(self) -> list[Device]:
        if not _has_pyopencl():
            return []
        from .opencl_device import all_devices

        return list(all_devices())

    def open(self, device: object) -> Device | None:
        if not _has_pyopencl():
            return None
        from .opencl_device import open_device

        return open_device(device)

    def diagnosis(self) -> str:
        if not _has_pyopencl():
            return "NVIDIA, AMD and other drivers need pyopencl, from the extra `opencl`."
        return "pyopencl finds the drivers in /etc/OpenCL/vendors, such as a GPU's own, or PoCL for a CPU."

    def array_kind(self, array: object) -> ArrayKind | None:
        if "pyopencl.array" not in sys.modules or not isinstance(array, sys.modules["pyopencl.array"].Array):
            return None
        from .opencl_arrays import OPENCL

        return OPENCL


def _has_pyopencl() -> bool:
    return importlib.util.find_spec("pyopencl") is not None


@hookimpl
def register_runtimes() -> list[Runtime]:
    return [OpenclRuntime()]
