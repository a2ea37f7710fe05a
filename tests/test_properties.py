"""Every operation through the array interface, with selection, on drawn geometry, types, layouts, views and values.

`make campaign` draws 1,000 problems of each operation.
"""

import random

import numpy as np
import pytest

import selector_core as ks
from selector_core.registry import installed

from .drawn import array_for, drawn_problem


def at_the_ends_of_the_range(params, data, rng):
    """The first input, scaled until its products nearly overflow or underflow, with zeros of both signs."""
    name = next(iter(params.inputs))
    x, limits = data[name], np.finfo(data[name].dtype)
    exponent = rng.choice([limits.minexp * 3 // 4, limits.maxexp // 4])
    is_zero = np.random.default_rng(0).random(x.shape) < 0.3
    with np.errstate(over="ignore"):
        return data | {name: np.where(is_zero, np.copysign(0 * limits.eps, x), np.ldexp(x, exponent))}


def as_callers_have_it(params, data):
    """The problem for real arrays, whose first elements have no offset."""
    arrays = {name: array_for(params.tensors[name], values) for name, values in data.items()}
    described = {name: ks.describe(arrays[name]) for name in params.inputs}
    return params.with_tensors(**described), arrays


def check_form(name, seed, sizes):
    operation, rng, draws = installed().operations[name], random.Random(f"{name} {seed}"), None
    for _ in range(sizes):
        params, draws = drawn_problem(name, rng, draws)
        cases = {kind: operation.data(params, kind) for kind in operation.data_kinds(params)}
        if all(tensor.dtype.is_float for tensor in params.inputs.values()):
            cases["extreme"] = at_the_ends_of_the_range(params, cases["normal"], rng)
        for kind, data in cases.items():
            results = ks.run(*as_callers_have_it(params, data))
            for output, expected in operation.reference(params, data, kind).items():
                mismatch = expected.mismatch(np.asarray(results[output]))
                assert not mismatch, f"{params}, on {kind} data: {output}: {mismatch}"


@pytest.mark.parametrize("operation", installed().operations)
def test_any_problem(operation, form_seed, pytestconfig):
    check_form(operation, form_seed, sizes=10 if pytestconfig.getoption("campaign") else 3)
