"""A convolution into scratch, and room for the moments of its blocks of pixels. See moments.h."""

import selector_core as ks


def sums_plan(params: ks.ConvBnParams, width: int, block_pixels: int) -> tuple[ks.Plan, dict[str, ks.Argument]]:
    """The plan up to the convolution, and the arguments of the launches that follow it."""
    output, real = params.conv.output, params.real_type
    pixels, pitch = output.size // output.features, ks.round_up(output.features, width)
    pads = ((0, 0), (0, pitch - output.features), *[(0, 0)] * len(output.space))
    sums = ks.TensorDesc.padded(real, output.shape, ks.Layout.channels_last(output.rank), pads)
    # An output that has just that form can hold the sums, which halves the memory that is touched.
    buffer = "output" if output == sums and pitch == output.features else "sums"
    by_pixel = ks.TensorDesc(real, (1, output.features, pixels), ks.Layout.BYXF, (0, 1, pitch))
    scratch = {
        "sums": (buffer == "sums") * pixels * pitch * real.size,
        "moments": 3 * ks.ceil_div(pixels, block_pixels) * pitch * real.size,
    }
    arguments = params.arguments()
    arguments |= {
        "sums": ks.Operand(buffer, by_pixel),
        "moments": ks.Pointer("moments", "VECTOR(REAL)"),
        "block_pixels": block_pixels,
    }
    return ks.Plan([ks.Delegate(params.bare_conv(sums), {"output": buffer})], scratch=scratch), arguments
