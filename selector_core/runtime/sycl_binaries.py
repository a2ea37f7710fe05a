"""Loading a native binary as a dpctl program, which dpctl does not offer.

This calls C++ functions of libsycl by their mangled names, and dpctl's C interface. So it is used only with the
versions that it was tried on. With others, programs are compiled from source in each process.
"""

from __future__ import annotations

import ctypes
import functools
import os
import sys
from ctypes import byref, c_bool, c_char_p, c_size_t, c_void_p, py_object
from pathlib import Path
from typing import Any

import dpctl
import dpctl.program

from .compiler import opencl

_DPCTL_VERSION, _SYCL = "0.22.", "libsycl.so.9"
_EXECUTABLE_STATE, _OPENCL_BACKEND, _BUNDLE_BYTES = 2, 1, 16


class _Functions:
    def __init__(self) -> None:
        sycl = ctypes.CDLL(_SYCL, os.RTLD_NOLOAD)
        interface = ctypes.CDLL(str(Path(dpctl.__file__).with_name("libDPCTLSyclInterface.so")), os.RTLD_NOLOAD)
        to_pointer = ctypes.CFUNCTYPE(c_void_p, c_size_t)
        self.new = to_pointer(("_Znwm", sycl))
        self.native_context = to_pointer(("_ZNK4sycl3_V17context9getNativeEv", sycl))
        self.native_device = to_pointer(("_ZNK4sycl3_V16device9getNativeEv", sycl))
        self.make_bundle = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p, c_bool, ctypes.c_int, ctypes.c_int)(
            ("_ZN4sycl3_V16detail18make_kernel_bundleEmRKNS0_7contextEbNS0_12bundle_stateENS0_7backendE", sycl)
        )
        self.delete_bundle = ctypes.CFUNCTYPE(None, c_void_p)(("DPCTLKernelBundle_Delete", interface))
        unwrap = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
        capsule = dpctl.program._program.__pyx_capi__["SyclProgram_Make"]
        address = unwrap(capsule, b"struct PySyclProgramObject *(DPCTLSyclKernelBundleRef)")
        self.copy_to_program = ctypes.PYFUNCTYPE(py_object, c_void_p)(address)


@functools.cache
def _functions() -> _Functions | None:
    try:
        return _Functions() if sys.platform == "linux" and dpctl.__version__.startswith(_DPCTL_VERSION) else None
    except (OSError, AttributeError, KeyError, ValueError):
        return None


def can_load() -> bool:
    return _functions() is not None


def load(context: dpctl.SyclContext, device: dpctl.SyclDevice, binary: bytes) -> Any:
    """The program, or None if the driver refuses the binary."""
    sycl, cl = _functions(), opencl()
    assert sycl
    its_context = c_void_p(sycl.native_context(context.addressof_ref()))
    its_device = byref(c_void_p(sycl.native_device(device.addressof_ref())))
    size, content = byref(c_size_t(len(binary))), byref(c_char_p(binary))
    program = c_void_p(cl.clCreateProgramWithBinary(its_context, 1, its_device, size, content, None, None))
    cl.clReleaseContext(its_context)
    if not program or cl.clBuildProgram(program, 1, its_device, b"", None, None):
        cl.clReleaseProgram(program)
        return None
    bundle = sycl.new(_BUNDLE_BYTES)
    sycl.make_bundle(bundle, program, context.addressof_ref(), False, _EXECUTABLE_STATE, _OPENCL_BACKEND)
    try:
        return sycl.copy_to_program(bundle)
    finally:
        sycl.delete_bundle(bundle)
