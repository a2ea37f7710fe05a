"""ParamsKey: what a problem needs and what a kernel supports, in one form so that they can be compared."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass

from .tensors import DType, Layout


class Feature(enum.Flag):
    """What a problem may ask for beyond a bare convolution. A new operation may bring its own Flag."""

    BATCHING = enum.auto()  # a batch above 1
    OFFSET = enum.auto()  # a tensor starts after the start of its buffer
    PITCHES = enum.auto()  # a tensor has gaps
    DIFFERENT_TYPES = enum.auto()  # an input's type is not the output's
    DIFFERENT_INPUT_WEIGHTS_TYPES = enum.auto()

    NON_BIAS = enum.auto()
    BIAS_PER_FEATURE = enum.auto()
    BIAS_PER_OUTPUT = enum.auto()
    RESIDUAL = enum.auto()
    ACTIVATION = enum.auto()
    QUANTIZATION = enum.auto()
    CALIBRATION = enum.auto()  # an output scale for each feature
    ZERO_POINTS = enum.auto()
    ROUNDED_SUM = enum.auto()  # the sum is quantised before the residual is added
    PROLOGUE = enum.auto()  # the input is scaled, shifted or rectified first

    STRIDE = enum.auto()
    DILATION = enum.auto()
    PADDING = enum.auto()
    PADDING_MODE = enum.auto()  # padding with anything but zeros
    GROUPED = enum.auto()  # groups, other than the depthwise-separable form
    DEPTHWISE_SEPARABLE = enum.auto()  # 16 groups or more, of at most 8 input features
    SPLIT = enum.auto()  # the weights came as one array for each group
    FLIP = enum.auto()
    TRANSPOSED = enum.auto()
    LOCAL = enum.auto()  # a filter for each output position
    TRAINING = enum.auto()  # batch norm also returns its statistics and intermediate results

    # What a kernel gains by using the shared indexing, epilogue and weights of the OpenCL headers.
    VIEWS = BATCHING | OFFSET | PITCHES
    EPILOGUE = NON_BIAS | BIAS_PER_FEATURE | BIAS_PER_OUTPUT | RESIDUAL | ACTIVATION
    QUANTIZED = QUANTIZATION | CALIBRATION | ZERO_POINTS | ROUNDED_SUM
    MIXED_TYPES = DIFFERENT_TYPES | DIFFERENT_INPUT_WEIGHTS_TYPES
    GROUPS = GROUPED | DEPTHWISE_SEPARABLE | SPLIT

    @classmethod
    def where(cls, **conditions: object) -> Feature:
        """The named features whose condition holds: `Feature.where(stride=True, dilation=False)`."""
        return cls(sum(cls[name.upper()].value for name, holds in conditions.items() if holds))


class DeviceFeature(enum.Flag):
    CPU = enum.auto()
    GPU = enum.auto()
    FP64 = enum.auto()
    TENSOR_CORES = enum.auto()  # NVIDIA's, from compute capability 8.0 on, through inline PTX
    WARP_GROUPS = enum.auto()  # those of 9.0, which four warps drive together
    BYTE_PRODUCTS = enum.auto()  # x86's VNNI, through byte_products.h
    BYTE_PAIRS = enum.auto()  # AVX2's saturating products of bytes, through quiet_bytes.h


@dataclass(frozen=True)
class ParamsKey:
    """A kernel lists what it supports, a problem what it uses; both list what they need of the device."""

    input_types: Iterable[DType] = ()
    weights_types: Iterable[DType] = ()
    output_types: Iterable[DType] = ()
    input_layouts: Iterable[Layout] = ()
    output_layouts: Iterable[Layout] = ()
    features: Iterable[enum.Flag] = ()
    device_features: Iterable[DeviceFeature] = ()

    def __post_init__(self) -> None:
        for name, members in vars(self).items():
            # Iterating splits a combination of flags into single ones.
            singles = [single for member in members for single in _singles(member)]
            expected = DType if name.endswith("types") else Layout if name.endswith("layouts") else enum.Flag
            if wrong := [single for single in singles if not isinstance(single, expected)]:
                raise TypeError(f"{name} holds {wrong[0]!r}; expected members of {expected.__name__}")
            object.__setattr__(self, name, frozenset(singles))

    def missing(self, required: ParamsKey, device_features: DeviceFeature) -> list[str]:
        """What keeps a kernel with this key from a problem on a device: empty if nothing does."""
        lacking: dict[str, Iterable[enum.Enum]] = {
            "input type": {*required.input_types} - {*self.input_types},
            "weights type": {*required.weights_types} - {*self.weights_types},
            "output type": {*required.output_types} - {*self.output_types},
            "input layout": {*required.input_layouts} - {*self.input_layouts},
            "output layout": {*required.output_layouts} - {*self.output_layouts},
            "feature": {*required.features} - {*self.features},
            "a device with": {*required.device_features, *self.device_features} - {*device_features},
        }
        return [f"{label} {name}" for label, members in lacking.items() for name in member_names(members)]


def member_names(members: Iterable[enum.Enum]) -> list[str]:
    """The names of enum members, in the order of their declaration."""
    ordered = sorted(
        members, key=lambda member: (type(member).__name__, list(type(member).__members__).index(member.name))
    )
    return [member.name.lower() for member in ordered]


def _singles(member: enum.Enum) -> Iterable[enum.Enum]:
    return member if isinstance(member, enum.Flag) else [member]
