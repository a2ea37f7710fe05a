"""ONNX's own node tests, from the onnx package, for every operator that has a kernel or a NumPy form of ours."""

import functools
import math
import warnings

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import selector_onnx
from selector_onnx.host import FUNCTIONS
from selector_onnx.lowering import LOWERINGS

EXCLUDED = {
    # Its expected means count the cells by which a ceil-mode window overhangs the input, as if they were padding. ONNX
    # Runtime and PyTorch do not, and tests/peers checks its 2-D form against the first.
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "test_scan_sum",  # opset 8's Scan, which is refused
}


@functools.cache
def single_node_cases():
    with warnings.catch_warnings(action="ignore"):
        return [case for case in collect_testcases(None) if len(case.model.graph.node) == 1]


def as_array(value):
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def check_case(case):
    """Returns whether it ran on kernels alone."""
    model = selector_onnx.load(case.model)
    for given, wanted in case.data_sets:
        inputs = dict(zip(model.inputs, map(as_array, given), strict=True))
        for got, expected in zip(model.run(inputs).values(), map(as_array, wanted), strict=True):
            if not isinstance(expected, np.ndarray | np.generic):
                np.testing.assert_equal(got, expected, case.name)
                continue
            assert (got.shape, got.dtype) == (expected.shape, expected.dtype), case.name
            numbers = (each.astype(np.float64) for each in (got, expected))
            np.testing.assert_allclose(*numbers, case.rtol, case.atol, err_msg=case.name)
    return all(layer.kernel != "host" for layer in model.profile(inputs, 1).layers)


def cases_of(operator):
    return [c for c in single_node_cases() if c.model.graph.node[0].op_type == operator and c.name not in EXCLUDED]


@pytest.mark.parametrize("operator", sorted(LOWERINGS))
def test_node_cases(operator, pytestconfig):
    """Most cases compile a program, so outside the campaign only about four of each operator run."""
    cases = cases_of(operator)
    step = 1 if pytestconfig.getoption("campaign") else math.ceil(len(cases) / 4)
    on_kernels = [check_case(case) for case in cases[::step]]
    assert on_kernels
    assert any(on_kernels) or operator == "Gather"  # only one constant index is a view


@pytest.mark.parametrize("operator", sorted(FUNCTIONS.keys() - {"Optional"}))
def test_node_cases_on_the_host(operator, monkeypatch):
    monkeypatch.setattr("selector_onnx.stage.LOWERINGS", {})
    assert [check_case(case) for case in cases_of(operator)]
