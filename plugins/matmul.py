"""Matrix products, as 1x1 convolutions: they so run on the register tile, or on the tensor cores."""

import selector_core as ks

from .support import FLOAT_TYPES


class MatMul(ks.Kernel):
    name = operation = "matmul"
    key = ks.ParamsKey(
        input_types=FLOAT_TYPES,
        output_types=FLOAT_TYPES,
        input_layouts=[ks.Layout.BFYX],
        output_layouts=[ks.Layout.BFYX],
        features=ks.Feature.BATCHING | ks.Feature.OFFSET,
    )

    def cost(self, params: ks.MatMulParams, device: ks.DeviceInfo, variant: ks.Variant) -> float:
        return 0

    def plan(self, params: ks.MatMulParams, device: ks.DeviceInfo, variant: ks.Variant) -> ks.Plan:
        (batch, rows, columns), depth = params.output.shape, params.a.shape[2]
        a, b, out = params.a, params.b, params.output
        if b.batch == 1 and (a.batch > 1 or not device.is_cpu or columns < rows):
            # The rows of a are pixels, and b is the weights of a transposed convolution.
            x, output = (_seen_as(t, (1, n, batch * rows), ks.Layout.BYXF) for t, n in ((a, depth), (out, columns)))
            conv = ks.ConvParams.create(x, _seen_as(b, (depth, columns, 1)), transposed=True)
            buffers = {"input": "a", "weights": "b"}
        else:
            # The columns of b are pixels, and each matrix of a is a group's weights.
            images, groups = batch // a.batch, a.batch
            x, output = (_seen_as(t, (images, groups * n, columns)) for t, n in ((b, depth), (out, rows)))
            conv = ks.ConvParams.create(x, _seen_as(a, (groups * rows, depth, 1)), groups=groups)
            buffers = {"input": "b", "weights": "a"}
        return ks.Plan([ks.Delegate(conv.finished(ks.Epilogue(), output), buffers)])


def _seen_as(tensor: ks.TensorDesc, shape: tuple[int, ...], layout: ks.Layout = ks.Layout.BFYX) -> ks.TensorDesc:
    return ks.TensorDesc(
        tensor.dtype, shape, layout, ks.TensorDesc.dense(tensor.dtype, shape, layout).pitches, tensor.offset
    )


@ks.hookimpl
def register_kernels() -> list[ks.Kernel]:
    return [MatMul()]
