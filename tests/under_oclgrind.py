"""Runs the portable GPU kernels on small problems. Oclgrind, which starts this, prints what they do wrong."""

import pyopencl as cl

import selector_core as ks
from selector_core.registry import installed
from selector_core.runtime.devices import find_device
from selector_core.tuning.measuring import Bench

PROBLEMS = [
    ("gemm", "conv x=2x18x5x6:byxf w=10x18x3x3 padding=1 bias act=relu"),
    ("gemm", "conv x=1x6x4x3:u8 w=6x2x3x3:i8 stride=2 groups=3 transposed bias quant=zero_points"),
    ("depthwise_gpu", "conv x=2x16x6x7:f16:byxf w=16x1x3x3:f16 groups=16 padding=1 bias residual"),
    ("depthwise_gpu", "conv x=1x20x5x6:i8:byxf_af32 w=20x1x3x3:i8 groups=20 stride=2 padding=1 bias quant=zero_points"),
    ("stencil_gpu", "conv x=3x2x9x12 w=4x2x5x5 padding=2 bias"),
    ("stencil_gpu", "conv x=1x3x7x11:f16 w=3x1x3x3:f16 groups=3 stride=2 padding=1 padding_mode=reflect"),
    ("reorder_gpu", "reorder x=2x37x5x7:f16 out=f32:byxf"),
    ("pool", "pool x=2x8x7x6:byxf size=3 stride=2 padding=1 mode=average"),
    ("resize", "resize x=1x3x4x5 size=7x9 mode=cubic"),
    ("lrn", "lrn x=1x9x3x4:byxf size=5"),
    ("softmax", "softmax x=2x12x3:byxf"),
    ("elementwise", "elementwise a=2x8x3x3:byxf b=1x8x1x1 formula=relu(a*b)"),
    ("conv_bn_gpu", "conv_bn_scale x=2x2x7x6 w=6x2x1x1 shift training"),
]

if __name__ == "__main__":
    device = find_device("cl:0")
    # The pool rounds sizes up, which would hide a small overrun.
    device.allocate_own = lambda nbytes: (cl.Buffer(device.context, cl.mem_flags.READ_WRITE, nbytes), 0)
    for kernel, line in PROBLEMS:
        params = ks.parse(line)
        Bench(params, device).checked_runner(
            next(ks.Selector(device.info).candidates(installed().kernels[kernel], params))
        )
    print(device.info.name, len(PROBLEMS))
