"""The compiler's log of a failed build. dpctl drops it, so the build is repeated through OpenCL itself."""

from __future__ import annotations

import ctypes
import re
import sys
from collections.abc import Callable, Iterator
from ctypes import byref, c_char_p, c_size_t, c_uint, c_uint64, c_void_p

_CL_DEVICE_TYPE_ALL = 0xFFFFFFFF
_CL_DEVICE_NAME = 0x102B
_CL_PROGRAM_BUILD_LOG = 0x1183
_MOST_LINES = 40
# One misused built-in function brings dozens of these, which would bury the error.
_OVERLOAD_NOTES = re.compile(r"^opencl-c\.h:.*: note: .*\n(?: .*\n)*", re.MULTILINE)


def build_log(device_name: str, text: str) -> str:
    # By name, this is the loader that SYCL has already loaded.
    opencl = ctypes.CDLL("OpenCL.dll" if sys.platform == "win32" else "libOpenCL.so.1")
    opencl.clCreateContext.restype = opencl.clCreateProgramWithSource.restype = c_void_p
    for platform in _handles(opencl.clGetPlatformIDs):
        for device in _handles(opencl.clGetDeviceIDs, platform, c_uint64(_CL_DEVICE_TYPE_ALL)):
            if _text(opencl.clGetDeviceInfo, device, _CL_DEVICE_NAME) != device_name.strip():
                continue
            context = c_void_p(opencl.clCreateContext(None, 1, byref(device), None, None, None))
            source = c_char_p(text.encode())
            program = c_void_p(opencl.clCreateProgramWithSource(context, 1, byref(source), None, None))
            opencl.clBuildProgram(program, 1, byref(device), b"", None, None)
            log = _text(opencl.clGetProgramBuildInfo, program, device, _CL_PROGRAM_BUILD_LOG)
            opencl.clReleaseProgram(program)
            opencl.clReleaseContext(context)
            return shortened(log)
    return f"(no log: OpenCL does not list {device_name})"


def shortened(log: str) -> str:
    lines = _OVERLOAD_NOTES.sub("", log).splitlines()
    rest = [f"(and {len(lines) - _MOST_LINES} more lines)"] if len(lines) > _MOST_LINES else []
    return "\n".join(lines[:_MOST_LINES] + rest)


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
