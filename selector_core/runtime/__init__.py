"""Devices, memory, compiling and launching. A runtime plugin implements the classes exported here."""

from .device import Buffer, Device
from .errors import BuildError, NoDeviceError, StagingWarning
from .interface import ArrayKind, Runtime
from .program import Program

__all__ = [
    "ArrayKind",
    "Buffer",
    "BuildError",
    "Device",
    "NoDeviceError",
    "Program",
    "Runtime",
    "StagingWarning",
]
