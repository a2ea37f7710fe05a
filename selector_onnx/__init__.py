"""Whole ONNX networks on selector_core's kernels."""

from .graph import ModelError
from .model import Model, load
from .profile import LayerTime, Profile
from .signature import TensorSpec

__all__ = ["LayerTime", "Model", "ModelError", "Profile", "TensorSpec", "load"]
