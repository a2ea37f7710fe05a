"""The plain convolution: every case, on any device, and chosen only when nothing else can run."""

import selector_core as ks

from .support import built_in_source


class Reference(ks.Kernel):
    name = "reference"
    key = ks.ParamsKey(
        input_types=list(ks.DType),
        weights_types=ks.OPERAND_TYPES,
        output_types=list(ks.DType),
        input_layouts=list(ks.Layout),
        output_layouts=list(ks.Layout),
        features=[feature for feature in ks.Feature if feature is not ks.Feature.TRAINING],
    )

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return ks.LAST_RESORT

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        # Math functions round differently by width and device, and integer results must match the other kernels'.
        needs_same_bits = params.is_integer and not all(step.is_algebraic for step in params.epilogue.activations)
        constants = params.constants(device.vector_width(params.real_type) if needs_same_bits else 1)
        constants["SIMT"] = needs_same_bits and not device.is_cpu
        source = built_in_source("reference.cl")
        return ks.Plan([ks.Launch(source, "reference", (params.output.size,), None, constants, params.arguments())])


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Reference()]
