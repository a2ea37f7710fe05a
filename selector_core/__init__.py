"""Fast, accurate convolution for NumPy and dpnp arrays, on OpenCL kernels that compete as plugins."""

from . import testing
from .activations import Activation
from .batch_norm import ConvBnParams
from .convolution import OPERAND_TYPES, ConvParams
from .device_info import DeviceInfo, estimate_seconds
from .epilogue import Epilogue
from .hooks import hookimpl
from .kernel import LAST_RESORT, Kernel, Variant
from .key import DeviceFeature, Feature, ParamsKey
from .line import Fields, write_line, write_tensor
from .ops.batch_norm import BatchNormResult, conv_bn_scale, fold_batch_norm
from .ops.conv import Conv, ConvTranspose, conv, conv_transpose, local_conv
from .ops.quantization import Quantization
from .ops.reorder import reorder
from .ops.run import describe, parse, run
from .ops.tensor import Tensor
from .params import Params, ReorderParams
from .plan import (
    JOB_COUNTER,
    Argument,
    Constant,
    Delegate,
    Launch,
    Operand,
    Plan,
    Pointer,
    Source,
    c_literal,
    read_source,
)
from .registry import PluginWarning
from .report import Candidate, Report, UnsupportedError
from .runtime import BuildError, NoDeviceError, StagingWarning
from .runtime.driver import register_cpu_driver as _register_cpu_driver
from .selection import Options, Selector
from .tensors import DType, Layout, TensorDesc, ceil_div, round_up
from .tuning.store import TuningWarning
from .tuning.tuner import TuningResult

__all__ = [
    "JOB_COUNTER",
    "LAST_RESORT",
    "OPERAND_TYPES",
    "Activation",
    "Argument",
    "BatchNormResult",
    "BuildError",
    "Candidate",
    "Constant",
    "Conv",
    "ConvBnParams",
    "ConvParams",
    "ConvTranspose",
    "DType",
    "Delegate",
    "DeviceFeature",
    "DeviceInfo",
    "Epilogue",
    "Feature",
    "Fields",
    "Kernel",
    "Launch",
    "Layout",
    "NoDeviceError",
    "Operand",
    "Options",
    "Params",
    "ParamsKey",
    "Plan",
    "PluginWarning",
    "Pointer",
    "Quantization",
    "ReorderParams",
    "Report",
    "Selector",
    "Source",
    "StagingWarning",
    "Tensor",
    "TensorDesc",
    "TuningResult",
    "TuningWarning",
    "UnsupportedError",
    "Variant",
    "c_literal",
    "ceil_div",
    "conv",
    "conv_bn_scale",
    "conv_transpose",
    "describe",
    "estimate_seconds",
    "fold_batch_norm",
    "hookimpl",
    "local_conv",
    "parse",
    "read_source",
    "reorder",
    "round_up",
    "run",
    "testing",
    "write_line",
    "write_tensor",
]

_register_cpu_driver()
