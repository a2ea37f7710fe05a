"""The plain convolution with batch norm: every case, on any device, and chosen only when nothing else can run."""

import selector_core as ks

from .support import FLOAT_TYPES, built_in_source


class ConvBnReference(ks.Kernel):
    name = "conv_bn_reference"
    operation = "conv_bn_scale"
    key = ks.ParamsKey(
        input_types=list(ks.DType),
        weights_types=FLOAT_TYPES,
        output_types=FLOAT_TYPES,
        input_layouts=list(ks.Layout),
        output_layouts=list(ks.Layout),
        features=~(ks.Feature.QUANTIZED | ks.Feature.BIAS_PER_OUTPUT),
    )

    def cost(self, params: ks.ConvBnParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return ks.LAST_RESORT

    def plan(self, params: ks.ConvBnParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        output = params.conv.output
        arguments = params.arguments() | {"sums": ks.Pointer("sums", "REAL")}
        source = built_in_source("conv_bn_reference.cl")
        launch = ks.Launch(source, "conv_bn_reference", (output.features,), None, params.constants(), arguments)
        return ks.Plan([launch], scratch={"sums": output.size * params.real_type.size})


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [ConvBnReference()]
