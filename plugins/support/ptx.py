"""What the kernels for NVIDIA's tensor cores share. See ptx.h and split.h."""

import dataclasses

import selector_core as ks

from . import conv_key

_TYPES = ks.DType.F16, ks.DType.F32, ks.DType.I8, ks.DType.U8
TENSOR_CORE_KEY = dataclasses.replace(
    conv_key(ks.Feature.QUANTIZED, weights_types=_TYPES),
    input_types=[*_TYPES, ks.DType.I32],
    output_types=[*_TYPES, ks.DType.I32],
    device_features=ks.DeviceFeature.GPU | ks.DeviceFeature.TENSOR_CORES,
)


def product_constants(operand_types: str) -> dict[str, ks.Constant]:
    """What ptx.h needs, for operands such as "f16.f16"."""
    is_integer = operand_types.endswith("8")
    depth, sums = (32, "s32") if is_integer else (16, "f32")
    return {
        "WARP_PRODUCT": f'"m16n8k{depth}.row.col.{sums}.{operand_types}.{sums}"',
        "PRODUCT_SUM": "int" if is_integer else "float",
        "SUM_REGISTER": '"+r"' if is_integer else '"+f"',
        "WARP_GROUPS": False,
    }


def parts(params: ks.ConvParams) -> int:
    """float32 is multiplied as a high and a low bfloat16."""
    return 2 if ks.DType.F32 in (params.input.dtype, params.weights.dtype) else 1
