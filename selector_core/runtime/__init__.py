"""Devices, memory, compiling and launching. A runtime plugin implements the classes exported here."""

from .errors import BuildError, NoDeviceError, StagingWarning
from .interface import ArrayKind, Buffer, Device, Runtime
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
