"""Loading a native binary as a dpctl kernel, which dpctl does not offer.

This calls C++ functions of libsycl by their mangled names, and dpctl's C interface, and knows the form of Intel's CPU
binaries. So it is used only with the versions that it was tried on. With another dpctl, programs are compiled from
source in each process; with another driver, binaries stay whole.
"""

import contextlib
import ctypes
import functools
import os
import struct
import sys
from ctypes import CFUNCTYPE, PYFUNCTYPE, byref, c_bool, c_char_p, c_int, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

import dpctl
import dpctl.program

from ..device_info import DeviceInfo
from .compiler import compile_text, opencl

_DPCTL_VERSION, _SYCL, _CPU_DRIVER_VERSION = "0.22.", "libsycl.so.9", "2026."
_EXECUTABLE_STATE, _OPENCL_BACKEND, _OBJECT_BYTES = 2, 1, 16
_MAKE_BUNDLE = "_ZN4sycl3_V16detail18make_kernel_bundleEmRKNS0_7contextEbNS0_12bundle_stateENS0_7backendE"
_MAKE_KERNEL = (
    "_ZN4sycl3_V16detail11make_kernelERKNS0_7contextERKNS0_13kernel_bundleILNS0_12bundle_stateE2EEEmbNS0_7backendE"
)
# A CPU binary is an ELF file. These sections follow each other without gaps, and their names end it.
_SECTIONS = b"\0.ocl.ir\0.ocl.meta\0.ocl.obj\0.ocl.ver\0"
_START_AND_SIZE, (_MODULE_FIELDS, *_LATER_FIELDS) = struct.Struct("<QQ"), range(0x98, 0x1C0, 0x40)
_LIGHT_MODULE_BYTES = 4096  # an empty one has 2,700


class _Functions:
    """A C++ function that returns an object builds it at its first argument."""

    def __init__(self) -> None:
        sycl = ctypes.CDLL(_SYCL, os.RTLD_NOLOAD)
        interface = ctypes.CDLL(str(Path(dpctl.__file__).with_name("libDPCTLSyclInterface.so")), os.RTLD_NOLOAD)
        to_pointer, deleting = CFUNCTYPE(c_void_p, c_size_t), CFUNCTYPE(None, c_void_p)
        self.new = to_pointer(("_Znwm", sycl))
        self.native_context = to_pointer(("_ZNK4sycl3_V17context9getNativeEv", sycl))
        self.native_device = to_pointer(("_ZNK4sycl3_V16device9getNativeEv", sycl))
        self.make_bundle = CFUNCTYPE(None, *[c_void_p] * 3, c_bool, c_int, c_int)((_MAKE_BUNDLE, sycl))
        self.make_kernel = CFUNCTYPE(None, *[c_void_p] * 4, c_bool, c_int)((_MAKE_KERNEL, sycl))
        self.delete_bundle = deleting(("DPCTLKernelBundle_Delete", interface))
        self.delete_kernel = deleting(("DPCTLKernel_Delete", interface))
        unwrap = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
        capsule = dpctl.program._program.__pyx_capi__["SyclKernel_Make"]
        address = unwrap(capsule, b"struct PySyclKernelObject *(DPCTLSyclKernelRef, char const *)")
        self.copy_to_python = PYFUNCTYPE(py_object, c_void_p, c_char_p)(address)


@functools.cache
def _functions() -> _Functions | None:
    try:
        return _Functions() if sys.platform == "linux" and dpctl.__version__.startswith(_DPCTL_VERSION) else None
    except OSError, AttributeError, KeyError, ValueError:
        return None


def can_load() -> bool:
    return _functions() is not None


def load(context: dpctl.SyclContext, device: dpctl.SyclDevice, binary: bytes, entry: str) -> Any:
    """The SyclKernel, or None if the driver refuses the binary, or that has no such function."""
    sycl, cl, name = _functions(), opencl(), entry.encode()
    assert sycl
    with contextlib.ExitStack() as stack:  # each object takes its own references to those before
        its_context = c_void_p(sycl.native_context(context.addressof_ref()))
        stack.callback(cl.clReleaseContext, its_context)
        its_device = byref(c_void_p(sycl.native_device(device.addressof_ref())))
        size, content = byref(c_size_t(len(binary))), byref(c_char_p(binary))
        program = c_void_p(cl.clCreateProgramWithBinary(its_context, 1, its_device, size, content, None, None))
        stack.callback(cl.clReleaseProgram, program)
        if not program or cl.clBuildProgram(program, 1, its_device, b"", None, None):
            return None
        if not (function := c_void_p(cl.clCreateKernel(program, name, None))):
            return None
        stack.callback(cl.clReleaseKernel, function)

        bundle, kernel = sycl.new(_OBJECT_BYTES), sycl.new(_OBJECT_BYTES)
        sycl.make_bundle(bundle, program, context.addressof_ref(), False, _EXECUTABLE_STATE, _OPENCL_BACKEND)
        stack.callback(sycl.delete_bundle, bundle)
        sycl.make_kernel(kernel, context.addressof_ref(), bundle, function, False, _OPENCL_BACKEND)
        stack.callback(sycl.delete_kernel, kernel)
        return sycl.copy_to_python(kernel, name)


def lightened(info: DeviceInfo, binary: bytes) -> bytes:
    """With an empty LLVM module in place of the program's, which the driver would parse and hold: 40 ms and 5 MB.

    It runs the machine code, and takes the kernels' properties from `.ocl.meta`. Were it to compile the module
    instead, it would find no such function, and so `load` would refuse the binary.
    """
    if not (info.driver.startswith(_CPU_DRIVER_VERSION) and binary.endswith(_SECTIONS)):
        return binary
    start, size = _START_AND_SIZE.unpack_from(binary, _MODULE_FIELDS)
    if size <= _LIGHT_MODULE_BYTES:
        return binary
    empty = _empty_module(info)
    light = bytearray(binary[:start] + empty + binary[start + size :])
    _START_AND_SIZE.pack_into(light, _MODULE_FIELDS, start, len(empty))
    for fields in _LATER_FIELDS:
        later_start, later_size = _START_AND_SIZE.unpack_from(binary, fields)
        _START_AND_SIZE.pack_into(light, fields, later_start + len(empty) - size, later_size)
    return bytes(light)


@functools.cache
def _empty_module(info: DeviceInfo) -> bytes:
    binary = compile_text(info.name, info.driver, " ").binary
    start, size = _START_AND_SIZE.unpack_from(binary, _MODULE_FIELDS)
    return binary[start : start + size]
