"""An operation, as the conformance suite, the tuner and the command line know it."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..params import Params
from ..tensors import TensorDesc
from .draws import Draws
from .expected import Expected

type Arrays = dict[str, np.ndarray]


class Operation(ABC):
    """A plugin returns one from `register_operations`, and kernels can then compete for it."""

    params: type[Params]

    @property
    def name(self) -> str:
        return self.params.operation

    @abstractmethod
    def draw(self, draws: Draws) -> Params:
        """A problem for a kernel with the key `draws.key`. Raising ValueError or TypeError discards the draw."""

    @abstractmethod
    def reference(self, params: Any, data: Arrays, kind: str) -> Mapping[str, Expected]:
        """What each output should hold, given the inputs and parameters by name."""

    def data_kinds(self, params: Any) -> Sequence[str]:
        """The kinds of data to try. Tuning uses the first."""
        return ["normal"]

    def make_data(self, params: Any, kind: str, rng: np.random.Generator) -> Arrays:
        """Values for the inputs and parameters, each of its tensor's shape."""
        return {name: random_values(tensor, rng) for name, tensor in {**params.inputs, **params.parameters}.items()}

    def data(self, params: Params, kind: str) -> Arrays:
        """The data of a kind, in the tensors' types. It depends only on the problem, so a failure can be rerun."""
        made = self.make_data(params, kind, np.random.default_rng(zlib.crc32(f"{params} {kind}".encode())))
        with np.errstate(over="ignore"):
            return {name: np.asarray(values).astype(params.tensors[name].dtype.numpy) for name, values in made.items()}


def random_values(tensor: TensorDesc, rng: np.random.Generator) -> np.ndarray:
    """Normal floats, or integers over an 8-bit type's whole range."""
    if tensor.dtype.is_float:
        return rng.standard_normal(tensor.shape)
    low, high = (
        (-5000, 5000) if tensor.dtype.size > 1 else (np.iinfo(tensor.dtype.numpy).min, np.iinfo(tensor.dtype.numpy).max)
    )
    return rng.integers(low, high, tensor.shape, endpoint=True)
