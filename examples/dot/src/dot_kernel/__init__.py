"""The dot kernel: many channels to very few, with the lanes of a vector along the input's channels."""

import selector_core as ks

CONVOLVE = ks.read_source(__name__, "dot.cl")
PACK = ks.read_source(__name__, "pack.cl")


class Dot(ks.Kernel):
    name = "dot"
    api_version = 1
    key = ks.ParamsKey(
        input_types=[ks.DType.F32],
        weights_types=[ks.DType.F32],
        output_types=[ks.DType.F32],
        input_layouts=[ks.Layout.BYXF],
        output_layouts=[ks.Layout.BFYX, ks.Layout.BYXF],
        features=ks.Feature.VIEWS | ks.Feature.EPILOGUE | ks.Feature.STRIDE | ks.Feature.PADDING,
        device_features=ks.DeviceFeature.CPU,
    )

    def decline(self, params: ks.ConvParams, device: ks.DeviceInfo) -> str | None:
        width = device.vector_width(ks.DType.F32)
        if params.input.features % width:
            return f"needs a multiple of {width} channels, got {params.input.features}"
        return None

    def variants(self, params: ks.ConvParams, device: ks.DeviceInfo) -> list[ks.Variant]:
        return [{"pixels": 8}, {"pixels": 4}]

    def cost(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        # Each output also pays for adding up its lanes, and each multiply-add for a load.
        operations = params.operations + 200 * params.output.size
        return ks.estimate_seconds(device, operations, params.nbytes / 2, efficiency=0.4)

    def plan(self, params: ks.ConvParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        filters = {"filters": ks.Pointer("filters", "float")}
        pack = ks.Launch(
            PACK,
            entry="pack",
            global_size=(params.input.features, params.taps, params.output.features),
            constants=params.weights_constants(),
            arguments=params.weights_arguments() | filters,
        )
        rows = params.output.size // params.output.features // params.output.shape[-1]
        convolve = ks.Launch(
            CONVOLVE,
            entry="convolve",
            global_size=(rows,),
            local_size=(1,),
            constants=params.constants(device.vector_width(ks.DType.F32)) | {"PIXELS": variant["pixels"]},
            arguments=params.arguments() | filters,
        )
        return ks.Plan([convolve], packing=[pack], packed={"filters": params.weights.nbytes})


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [Dot()]
