"""Fast, accurate convolution for NumPy and dpnp arrays, on OpenCL kernels that compete as plugins."""

from . import testing
from .activations import Activation
from .convolution import OPERAND_TYPES, ConvParams
from .device_info import DeviceInfo, estimate_seconds
from .epilogue import Epilogue
from .hooks import hookimpl
from .kernel import LAST_RESORT, Kernel, Variant
from .key import DeviceFeature, Feature, ParamsKey
from .line import Fields, write_line, write_tensor
from .ops.arithmetic import DEQUANTIZE, QUANTIZE, concat, dequantize, elementwise, matmul, quantize
from .ops.arrays import array_like, describe, device_for, to_numpy
from .ops.batch_norm import BatchNormResult, conv_bn_scale, fold_batch_norm
from .ops.conv import Conv, ConvTranspose, conv, conv_transpose, local_conv
from .ops.pipeline import Pipeline, tune_pipelines
from .ops.quantization import Quantization
from .ops.reorder import reorder
from .ops.run import parse, run
from .ops.short_cuts import signature
from .ops.steps import Step
from .ops.tensor import Tensor
from .ops.unary import average_pool, lrn, max_pool, pad, resize, softmax
from .params import Params, ReorderParams, UnaryParams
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
from .problems.batch_norm import ConvBnParams
from .problems.elementwise import ConcatParams, ElementwiseParams
from .problems.formula import INPUT_NAMES, Formula
from .problems.matmul import MatMulParams
from .problems.normalizing import LrnParams, SoftmaxParams
from .problems.pad import PadParams
from .problems.pool import PoolParams
from .problems.resize import ResizeParams, Sampling
from .prologue import Prologue
from .registry import PluginWarning
from .report import Candidate, Report, UnsupportedError
from .runtime import BuildError, NoDeviceError, StagingWarning
from .runtime.driver import register_cpu_driver as _register_cpu_driver
from .selection import Options, Selector
from .tensors import DType, Layout, TensorDesc, ceil_div, round_up
from .tuning.store import TuningWarning
from .tuning.tuner import TuningResult

__all__ = [
    "DEQUANTIZE",
    "INPUT_NAMES",
    "JOB_COUNTER",
    "LAST_RESORT",
    "OPERAND_TYPES",
    "QUANTIZE",
    "Activation",
    "Argument",
    "BatchNormResult",
    "BuildError",
    "Candidate",
    "ConcatParams",
    "Constant",
    "Conv",
    "ConvBnParams",
    "ConvParams",
    "ConvTranspose",
    "DType",
    "Delegate",
    "DeviceFeature",
    "DeviceInfo",
    "ElementwiseParams",
    "Epilogue",
    "Feature",
    "Fields",
    "Formula",
    "Kernel",
    "Launch",
    "Layout",
    "LrnParams",
    "MatMulParams",
    "NoDeviceError",
    "Operand",
    "Options",
    "PadParams",
    "Params",
    "ParamsKey",
    "Pipeline",
    "Plan",
    "PluginWarning",
    "Pointer",
    "PoolParams",
    "Prologue",
    "Quantization",
    "ReorderParams",
    "Report",
    "ResizeParams",
    "Sampling",
    "Selector",
    "SoftmaxParams",
    "Source",
    "StagingWarning",
    "Step",
    "Tensor",
    "TensorDesc",
    "TuningResult",
    "TuningWarning",
    "UnaryParams",
    "UnsupportedError",
    "Variant",
    "array_like",
    "average_pool",
    "c_literal",
    "ceil_div",
    "concat",
    "conv",
    "conv_bn_scale",
    "conv_transpose",
    "dequantize",
    "describe",
    "device_for",
    "elementwise",
    "estimate_seconds",
    "fold_batch_norm",
    "hookimpl",
    "local_conv",
    "lrn",
    "matmul",
    "max_pool",
    "pad",
    "parse",
    "quantize",
    "read_source",
    "reorder",
    "resize",
    "round_up",
    "run",
    "signature",
    "softmax",
    "testing",
    "to_numpy",
    "tune_pipelines",
    "write_line",
    "write_tensor",
]

_register_cpu_driver()
