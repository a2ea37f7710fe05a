"""Finding out which of x86's products of bytes programs can use, as OpenCL does not report them."""

import os
import sys
from dataclasses import replace

from ..device_info import DeviceInfo
from ..key import DeviceFeature
from ..plan import read_source
from ..tensors import DType
from . import program_cache
from .helper import helper_process

_TRIAL = """#define BYTE_WORDS 1
#define WIDTH {width}
#define VECTOR(type) type##{width}
{header}
kernel void trial(global VECTOR(int)* sums, global unsigned_bytes* a, global signed_bytes* b) {{
    *sums = add_byte_products(*sums, *a, *b);
}}"""


def with_byte_products(info: DeviceInfo) -> DeviceInfo:
    if not info.is_cpu or program_cache.TARGET_VARIABLE in os.environ:
        return info
    flags, features = _cpu_flags(), info.features
    if "avx2" in flags and info.vector_bytes >= 32:
        features |= DeviceFeature.BYTE_PAIRS
    if "_vnni" in flags and _compiles_vnni(info):
        features |= DeviceFeature.BYTE_PRODUCTS
    return replace(info, features=features)


def _compiles_vnni(info: DeviceInfo) -> bool:
    """A compiler that lacks the instruction crashes, so another process tries it, and the cache keeps the answer."""
    header = read_source("selector_kernels.include", "byte_products.h").text
    text = _TRIAL.format(width=info.vector_width(DType.I32), header=header)
    if (binary := program_cache.read(info, text)) is None:
        binary = _compiled_elsewhere(info, text)
        if binary or _compiled_elsewhere(info, "kernel void trial() {}"):  # or else the process was at fault
            program_cache.store(info, text, binary)
    return bool(binary)


def _compiled_elsewhere(info: DeviceInfo, text: str) -> bytes:
    with helper_process(info) as compile_there:
        return compile_there(text)


def _cpu_flags() -> str:
    if sys.platform != "linux":
        return ""
    with open("/proc/cpuinfo") as lines:
        return next((line for line in lines if line.startswith("flags")), "")
