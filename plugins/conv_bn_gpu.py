"""Convolution with batch norm on any GPU: whichever convolution kernel wins, then statistics, then normalisation."""

import dataclasses

import selector_core as ks

from .conv_bn_reference import ConvBnReference
from .support import in_3d
from .support.moments import sums_plan
from .support.threads import USUAL_THREADS, index_refusal, places, threads_launch

_WIDTH, _BLOCK_PIXELS = 4, 64


class ConvBnGpu(ks.Kernel):
    name = "conv_bn_gpu"
    operation = "conv_bn_scale"
    key = dataclasses.replace(ConvBnReference.key, device_features=ks.DeviceFeature.GPU)

    def decline(self, params: ks.ConvBnParams, device: ks.DeviceInfo) -> str | None:
        return index_refusal(params.conv)

    def cost(self, params: ks.ConvBnParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        output = params.conv.output
        return 3 * ks.estimate_seconds(device, 16 * output.size, output.nbytes)

    def plan(self, params: ks.ConvBnParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        output = params.conv.output
        pixels, vectors = output.size // output.features, ks.ceil_div(output.features, _WIDTH)
        plan, arguments = sums_plan(params, _WIDTH, _BLOCK_PIXELS)
        arguments |= places((output.batch, vectors, *in_3d(output.space)))
        arguments["merged"] = ks.Pointer("merged", "VECTOR(REAL)")
        constants = params.constants(_WIDTH) | {"ALIGNED_RUNS": True}
        items = {"measure": ks.ceil_div(pixels, _BLOCK_PIXELS), "merge": USUAL_THREADS, "normalize_outputs": pixels}
        launches = [
            threads_launch("conv_bn_gpu.cl", count * vectors, constants, arguments, entry=entry)
            for entry, count in items.items()
        ]
        return plan + ks.Plan(launches, scratch={"merged": 3 * vectors * _WIDTH * params.real_type.size})


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [ConvBnGpu()]
