"""Compiling through OpenCL's own interface, as dpctl gives neither a program's binary nor the compiler's log.

Run as a script with a device's name and driver, it compiles each text that is pickled to it. To start quickly, it
imports only the standard library.
"""

import ctypes
import functools
import pickle
import sys
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p
from typing import NamedTuple

_CL_DEVICE_TYPE_ALL = 0xFFFFFFFF
_CL_DEVICE_NAME, _CL_DRIVER_VERSION = 0x102B, 0x102D
_CL_PROGRAM_BINARY_SIZES, _CL_PROGRAM_BINARIES, _CL_PROGRAM_BUILD_LOG = 0x1165, 0x1166, 0x1183


class Compiled(NamedTuple):
    binary: bytes  # empty if it failed
    log: str


@functools.cache
def opencl() -> ctypes.CDLL:
    """By name, this is the loader that SYCL has already loaded."""
    library = ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else "libOpenCL.so.1")
    for made in "Context", "ProgramWithSource", "ProgramWithBinary", "Kernel":
        getattr(library, f"clCreate{made}").restype = c_void_p
    return library


def compile_text(device_name: str, driver: str, text: str) -> Compiled:
    if not (opened := _open(device_name, driver)):
        return Compiled(b"", f"(no log: OpenCL does not list {device_name})")
    (device, context), cl = opened, opencl()
    program = c_void_p(cl.clCreateProgramWithSource(context, 1, byref(c_char_p(text.encode())), None, None))
    try:
        if cl.clBuildProgram(program, 1, byref(device), b"", None, None):
            return Compiled(b"", _text(cl.clGetProgramBuildInfo, program, device, _CL_PROGRAM_BUILD_LOG))
        size, one_value = c_size_t(), c_size_t(ctypes.sizeof(c_void_p))
        cl.clGetProgramInfo(program, _CL_PROGRAM_BINARY_SIZES, one_value, byref(size), None)
        binary = ctypes.create_string_buffer(size.value)
        cl.clGetProgramInfo(program, _CL_PROGRAM_BINARIES, one_value, byref(ctypes.pointer(binary)), None)
        return Compiled(binary.raw, "")
    finally:
        cl.clReleaseProgram(program)


@functools.cache
def _open(name: str, driver: str) -> tuple[c_void_p, c_void_p] | None:
    """The device, and a context on it."""
    cl = opencl()
    for platform in _handles(cl.clGetPlatformIDs):
        for device in _handles(cl.clGetDeviceIDs, platform, c_uint64(_CL_DEVICE_TYPE_ALL)):
            found = [_text(cl.clGetDeviceInfo, device, field) for field in (_CL_DEVICE_NAME, _CL_DRIVER_VERSION)]
            if found == [name.strip(), driver.strip()]:
                return device, c_void_p(cl.clCreateContext(None, 1, byref(device), None, None, None))
    return None


def _handles(query: Callable[..., int], *subject: object) -> Iterator[c_void_p]:
    count = c_uint()
    query(*subject, 0, None, byref(count))
    handles = (c_void_p * count.value)()
    query(*subject, count, handles, None)
    return map(c_void_p, handles)


def _text(query: Callable[..., int], *subject: object) -> str:
    size = c_size_t()
    query(*subject, c_size_t(0), None, byref(size))
    text = ctypes.create_string_buffer(size.value + 1)
    query(*subject, size, text, None)
    return text.value.decode(errors="replace").strip()


if __name__ == "__main__":
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(compile_text(sys.argv[1], sys.argv[2], pickle.load(sys.stdin.buffer)).binary, sys.stdout.buffer)
        sys.stdout.flush()
