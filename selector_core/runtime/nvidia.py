"""What NVIDIA's GPUs can do beyond what their OpenCL driver offers."""

import re
from dataclasses import replace
from typing import Any

from ..device_info import DeviceInfo
from ..key import DeviceFeature

# The driver reports 48 KB of local memory, but runs programs whose arrays take all that the hardware has.
_LOCAL_KILOBYTES, _LEAST_LOCAL_KILOBYTES = {(8, 0): 163, (9, 0): 227}, 99
_SM_90A, _DIRECTIVE = b"// on sm_90a: ", re.compile(rb"// for the kernel: (.*)")


def with_capabilities(info: DeviceInfo, device: Any) -> DeviceInfo:
    if (capability := _capability(device)) < (8, 0):
        return info
    features = info.features | DeviceFeature.TENSOR_CORES
    if capability == (9, 0):
        features |= DeviceFeature.WARP_GROUPS
    return replace(info, features=features, local_bytes=_LOCAL_KILOBYTES.get(capability, _LEAST_LOCAL_KILOBYTES) << 10)


def amended(ptx: bytes) -> bytes:
    """A program's binary is PTX. If that has comments which ask for what OpenCL C cannot, this grants them."""
    if _SM_90A in ptx:
        ptx = re.sub(rb"\.target sm_90\b", b".target sm_90a", ptx).replace(_SM_90A, b"")
    if directive := _DIRECTIVE.search(ptx):
        ptx = re.sub(rb"\.reqntid .*", rb"\g<0>\n" + directive[1], ptx)
    return ptx


def _capability(device: Any) -> tuple[int, int]:
    if "cl_nv_device_attribute_query" not in device.extensions:
        return 0, 0
    return device.compute_capability_major_nv, device.compute_capability_minor_nv
