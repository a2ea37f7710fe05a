"""Finding out whether programs can use x86's VNNI, which OpenCL does not report."""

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


def with_vnni(info: DeviceInfo) -> DeviceInfo:
    """A compiler that lacks the instruction crashes, so another process tries it, and the cache keeps the answer."""
    if not (info.is_cpu and _cpu_has_vnni()) or program_cache.TARGET_VARIABLE in os.environ:
        return info
    header = read_source("selector_kernels.include", "byte_products.h").text
    text = _TRIAL.format(width=info.vector_width(DType.I32), header=header)
    if (binary := program_cache.read(info, text)) is None:
        with helper_process(info) as compile_there:
            binary = compile_there(text)
        program_cache.store(info, text, binary)
    return replace(info, features=info.features | DeviceFeature.BYTE_PRODUCTS) if binary else info


def _cpu_has_vnni() -> bool:
    if sys.platform != "linux":
        return False
    with open("/proc/cpuinfo") as lines:
        return "_vnni" in next((line for line in lines if line.startswith("flags")), "")
