"""Launches on a GPU: work-groups along one axis, with 32-bit indices. See threads.h."""

import math
from collections.abc import Mapping

import selector_core as ks

from . import built_in_source

USUAL_THREADS = 128
CYCLES_PER_SECOND = 1.7e9
_MOST_ELEMENTS = 2**31
_LONGEST_AXIS = 2**29  # leaves room for the tiles that overhang


def threads_launch(
    source: str,
    items: int,
    constants: Mapping[str, ks.Constant],
    arguments: Mapping[str, ks.Argument],
    threads: int = USUAL_THREADS,
    entry: str | None = None,
) -> ks.Launch:
    """A launch of the function named like its file, with enough whole groups for `items` work-items."""
    constants = {"SIMT": True, "THREADS": threads, **constants}
    entry, sizes = entry or source.removesuffix(".cl"), ((ks.round_up(items, threads),), (threads,))
    return ks.Launch(built_in_source(source), entry, *sizes, constants, arguments)


def stored_constants(x: ks.TensorDesc, width: int) -> dict[str, ks.Constant]:
    """For stored.h."""
    nbytes = width * x.dtype.size
    packed = {1: "uchar", 2: "ushort", 4: "uint"}.get(nbytes, f"uint{nbytes // 4}")
    return {"STORED": "ushort" if x.dtype is ks.DType.F16 else x.dtype.c_name, "PACKED": packed}


def reciprocal(base: int) -> int:
    """For ranks.h's `take_digit_by`."""
    return ks.ceil_div(2**62, base)


def places(counts: tuple[int, ...]) -> dict[str, ks.Argument]:
    """For ranks.h's `place_at`."""
    return {"places": counts, "reciprocals": tuple(map(reciprocal, counts))}


def index_refusal(params: ks.Params) -> str | None:
    """Why 32-bit indices would not do."""
    for name, tensor in params.tensors.items():
        if (elements := max(len(tensor.span), tensor.size)) >= _MOST_ELEMENTS:
            return f"has 32-bit indices, but the {name} spans {elements} elements"
    if not isinstance(params, ks.ConvParams):
        return None
    reach = max(*params.input.space, *params.output.space, *params.window, *map(sum, params.padding))
    if max(reach, 1024 * max(params.stride)) >= _LONGEST_AXIS:
        return f"has 32-bit indices, too few for an axis of {reach} with strides {params.stride}"
    return None


def busy_seconds(device: ks.DeviceInfo, instructions: float, threads: int, nbytes: float) -> float:
    """The estimated time of `threads` work-items that run `instructions` each, and wait less the more there are."""
    lanes = device.operations_per_second / 2 / CYCLES_PER_SECOND
    efficiency = 1 / math.hypot(1, 4 * lanes / threads)
    computing = 2 * instructions * threads / efficiency / device.operations_per_second
    return overlapped(device, computing, nbytes)


def overlapped(device: ks.DeviceInfo, computing_seconds: float, nbytes: float) -> float:
    """The estimated time of a launch, on a GPU that computes while it waits for memory."""
    return ks.estimate_seconds(device, 0, longest(computing_seconds * device.bytes_per_second, nbytes))


def longest(*times: float) -> float:
    """Of things that run at once, and hinder each other a little."""
    return float(sum(each**4 for each in times) ** 0.25)
