"""Making the CPU driver of the intel-opencl-rt wheel visible to the OpenCL loader.

The loader does not look inside a Python environment, and reads its settings only once, when devices
are first listed. So this runs when the package is imported, and it imports no device library.
"""

import contextlib
import ctypes
import importlib.metadata
import os
from pathlib import Path

_DRIVER_NAMES = ("libintelocl.so", "intelocl64.dll")
_LOADER = "libOpenCL.so.1"
_LOADER_DEPENDENCIES = ("libintlc.so.5", "libsvml.so", "libimf.so", "libirng.so")
# This variable adds drivers. OCL_ICD_VENDORS would replace the system's, and so hide the user's GPUs.
_EXTRA_DRIVERS = "OCL_ICD_FILENAMES"


def bundled_driver() -> Path | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("intel-opencl-rt") or ():
            if file.name in _DRIVER_NAMES:
                return Path(file.locate()).resolve()
    return None


def register_cpu_driver() -> None:
    driver = bundled_driver()
    if driver is None:
        return
    listed = _paths_in(_EXTRA_DRIVERS)
    # A second copy of the driver would show as a second CPU.
    if not any(path.name in _DRIVER_NAMES and path.is_file() for path in [*listed, *_system_drivers()]):
        os.environ[_EXTRA_DRIVERS] = os.pathsep.join(map(str, [*listed, driver]))
    # Another loader on the library path would win, and some ignore the variable. This one, as SYCL 2026.3 opens it,
    # would not find the libraries beside it.
    with contextlib.suppress(OSError):
        for name in (*_LOADER_DEPENDENCIES, _LOADER):
            ctypes.CDLL(str(driver.with_name(name)))


def _paths_in(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]


def _system_drivers() -> list[Path]:
    drivers = []
    for registration in Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors").glob("*.icd"):
        with contextlib.suppress(OSError):
            drivers.append(Path(os.fsdecode(registration.read_bytes().strip())))
    return drivers
