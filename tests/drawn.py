"""Random problems of any operation, and arrays that hold their data as a user's would."""

import contextlib

import numpy as np

import selector_core as ks
from selector_core.registry import installed
from selector_core.testing.draws import EDGES
from selector_core.testing.fenced_memory import filled_bytes


def drawn_problem(operation, rng, like=None):
    """A problem that some kernel's key allows, and its draws. With those of another, it has that one's form."""
    keys = [kernel.key for kernel in installed().kernels.values() if kernel.operation == operation]
    for _ in range(1000):
        draws = like.again(EDGES) if like else ks.testing.Draws(rng.choice(keys), rng)
        with contextlib.suppress(ValueError, TypeError):
            return installed().operations[operation].draw(draws), draws
    raise AssertionError(f"no {operation} could be drawn")


def array_for(tensor, values):
    """A view in a buffer that is otherwise NaN, or a Tensor if no array has that layout."""
    flat = filled_bytes(tensor, 0xFF, values).view(tensor.dtype.numpy)
    if tensor.layout.feature_alignment > 1:
        return ks.Tensor(flat, tensor.shape, tensor.layout, pitches=tensor.pitches, offset=tensor.offset)
    strides = [pitch * flat.itemsize for pitch in tensor.pitches]
    return np.ndarray(tensor.shape, flat.dtype, flat, tensor.offset * flat.itemsize, strides)
