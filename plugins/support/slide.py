"""Filters that slide along one axis. See slide.h."""

from collections.abc import Sequence

import numpy as np

import selector_core as ks

from .jobs import packing_plan, worker_plan

_LONGEST_SPAN = 96  # of the unrolled loop, which otherwise takes long to compile
_MOST_UNROLLED_TAPS = 9
_EXACT_FLOAT_TERMS = 2**24 // 255**2

LINES = ks.Pointer("lines", "OPERAND")
LINE_ARGUMENTS: dict[str, ks.Argument] = {"lines": LINES, "line_offsets": ks.Pointer("line_offsets", "int")}
PAIRING: dict[str, ks.Constant] = {"PAIRS_LINES": True, "OPERAND": "int", "OPERAND_IS_INT": True}


def operand_type(params: ks.ConvParams) -> ks.DType:
    """Integer products are summed in float for as long as that is exact, since it is faster."""
    if params.is_integer and params.group_inputs * params.taps <= _EXACT_FLOAT_TERMS:
        return ks.DType.F32
    return params.sum_type


def is_readable_in_place(params: ks.ConvParams) -> bool:
    """Whether the input's type is one that slide.h has as `pixel`."""
    dtype = params.input.dtype
    return (ks.DType.F32 if dtype is ks.DType.F16 else dtype) is params.sum_type


def in_place_constants(params: ks.ConvParams, is_in_place: bool) -> dict[str, ks.Constant]:
    return {"IN_PLACE": is_in_place, "READS_HALVES": is_in_place and params.input.dtype is ks.DType.F16}


def can_slide(outputs: int, taps: int, stride: int, dilation: int) -> bool:
    return (outputs - 1) * stride + (taps - 1) * dilation < _LONGEST_SPAN


def slide_constants(
    params: ks.ConvParams, outputs: int, vectors: int, taps: int, stride: int, dilation: int
) -> dict[str, ks.Constant]:
    terms = params.group_inputs * params.taps
    return {
        "OPERAND": operand_type(params).c_name,
        "OPERAND_IS_INT": not operand_type(params).is_float,
        "SLIDE_OUTPUTS": outputs,
        "SLIDE_VECTORS": vectors,
        "SLIDE_TAPS": taps,
        "SLIDE_STRIDE": stride,
        "SLIDE_DILATION": dilation if taps > 1 else 1,
        "LINE_COUNT": terms // taps,
        "UNROLL_LINES": "UNROLL" if terms <= _MOST_UNROLLED_TAPS else "NO_UNROLL",
    }


def lines_table(offsets: Sequence[int] | np.ndarray) -> ks.Plan:
    """Where each line of the filter starts in a window, for LINE_ARGUMENTS."""
    return ks.Plan([], tables={"line_offsets": np.array(offsets, np.int32)})


def slide_cycles(params: ks.ConvParams, outputs: int, vectors: int, taps: int, stride: int, features: int = 1) -> float:
    """For one line of the filter: the multiply-adds, the loads or the latency of a sum, whichever is slowest."""
    loads = min((outputs - 1) * stride + taps, outputs * taps) * vectors + features * taps
    multiplying = features * outputs * vectors * taps / (2 if operand_type(params).is_float else 1)
    return max(multiplying, loads * 0.75, 4 * taps) + 1


def paired_slide_cycles(width: int, outputs: int, taps: int, stride: int) -> float:
    """For two lines with PAIRING. It gains from the ports that cannot multiply floats, of which AVX-512 has none."""
    positions = min((outputs - 1) * stride + taps, outputs * taps)
    return max((2 * outputs * taps + positions) / (3.6 if width < 16 else 2), (2 * positions + taps) * 0.75) + 1


def lines_packing(
    params: ks.ConvParams, device: ks.DeviceInfo, width: int, along_y: bool, paired_terms: int = 0
) -> ks.Plan:
    """Fills the buffer that LINES points to, with `width` features side by side. See pack_lines.cl."""
    dtype, blocks = operand_type(params), ks.ceil_div(params.output.features, width)
    constants = params.weights_constants(width)
    constants |= {"OPERAND": dtype.c_name, "SLIDES_ALONG_Y": along_y, **(PAIRING if paired_terms else {})}
    arguments = params.weights_arguments() | {"lines": LINES}
    arguments["paired_terms"] = paired_terms
    source = ks.read_source("selector_kernels.include", "pack_lines.cl")
    launch = worker_plan(source, device, params.weights, blocks, constants, arguments)
    return packing_plan(launch, lines=blocks * width * params.group_inputs * params.taps * dtype.size)
