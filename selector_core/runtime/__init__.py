"""Devices, memory, compiling and launching. A runtime plugin implements the classes exported here."""

from .interface import ArrayKind, Buffer, BuildError, Device, NoDeviceError, Runtime, StagingWarning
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
