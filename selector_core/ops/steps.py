"""The steps of a pipeline, and checking that they fit together."""

import collections
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..params import Params
from ..tensors import TensorDesc
from .arena import Lifetime


@dataclass(frozen=True, eq=False)
class Step:
    """A problem, each of whose tensors is either in a named buffer or a constant, in the plain order."""

    params: Params
    buffers: Mapping[str, str]
    constants: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        tensors, given = self.params.tensors, [*self.buffers, *self.constants]
        if sorted(given) != sorted(tensors) or self.constants.keys() & self.params.outputs.keys():
            raise ValueError(f"a step has buffers and constants for {sorted(given)}; {self.params} has {list(tensors)}")
        if not all(tensor.size for tensor in self.params.outputs.values()):
            raise ValueError(f"{self.params} has an empty output; expected a step with work to do")
        for name, array in self.constants.items():
            self._check_constant(name, array, tensors[name])
        for output, other in itertools.product(self.params.outputs, self.buffers):
            is_together = other != output and self.buffers[other] == self.buffers[output]
            if is_together and _share_memory(tensors[output], tensors[other]):
                raise ValueError(f"{self.params} would write over its own {other}")

    @property
    def has_loose_parameters(self) -> bool:
        """Whether its weights may change from call to call."""
        return not self.params.parameters.keys() <= self.constants.keys()

    def _check_constant(self, name: str, array: np.ndarray, tensor: TensorDesc) -> None:
        has_shape = array.squeeze().shape == tuple(size for size in tensor.shape if size != 1)
        if not has_shape or tensor.offset or not tensor.is_contiguous_from(0):
            raise ValueError(f"the constant {name} has shape {array.shape}; {self.params} expects {tensor}")
        dtype = tensor.dtype.numpy
        if not (tensor.dtype.is_float or array.dtype == dtype or np.array_equal(array.astype(dtype), array)):
            raise ValueError(f"the constant {name} has {array.dtype} values that {dtype} cannot hold")


def inner_lifetimes(
    steps: Sequence[Step], inputs: Mapping[str, TensorDesc], outputs: Mapping[str, TensorDesc]
) -> dict[str, Lifetime]:
    """Of the buffers that are not the caller's. Raises ValueError if a step would use memory that it should not."""
    if not (inputs and steps):
        raise ValueError("a pipeline needs an input and a step")
    ends, lifetimes, written = {**inputs, **outputs}, dict[str, Lifetime](), collections.Counter[str]()
    for index, step in enumerate(steps):
        for name, buffer in step.buffers.items():
            tensor, end, is_output = step.params.tensors[name], ends.get(buffer), name in step.params.outputs
            if is_output and buffer in inputs:
                raise ValueError(f"step {index} writes to the input {buffer!r}")
            if not is_output and buffer not in inputs and written[buffer] < _distinct_bytes(tensor):
                raise ValueError(f"step {index} reads the unset {buffer!r}, or more of it than was written")
            if tensor.span.start < 0 or (end and tensor.span.stop > end.span.stop):
                raise ValueError(f"the {name} of step {index} lies outside {buffer!r}")
            if end and end.dtype is not tensor.dtype:
                raise ValueError(f"the {name} of step {index} is {tensor.dtype}, but {buffer!r} is {end.dtype}")
            if not end:
                first, _, largest = lifetimes.get(buffer, (index, index, 0))
                lifetimes[buffer] = Lifetime(first, index, max(largest, tensor.buffer_bytes))
        for name, tensor in step.params.outputs.items():
            written[step.buffers[name]] += tensor.nbytes
    for name, tensor in outputs.items():
        if written[name] < tensor.nbytes:
            raise ValueError(f"no step writes the output {name!r}, or not all of it")
    return lifetimes


def _distinct_bytes(tensor: TensorDesc) -> int:
    sizes = (size for size, pitch in zip(tensor.shape, tensor.pitches, strict=True) if pitch)
    return min(math.prod(sizes), len(tensor.span)) * tensor.dtype.size


def _share_memory(*tensors: TensorDesc) -> bool:
    """Tensors may interleave, as the parts of a concatenation do. NumPy works it out, on memory that is never read."""
    base = np.empty(1)
    first, second = (
        t.view_of(np.lib.stride_tricks.as_strided(base.view(t.dtype.numpy), [t.span.stop], [t.dtype.size]))
        for t in tensors
    )
    return np.shares_memory(first, second)
