"""The benchmarks' check of each engine's result."""

import numpy as np

from benchmarks.checking import is_close


def test_nan_or_another_shape_is_a_wrong_result():
    expected = np.ones(3)
    assert is_close(expected + 1e-5, expected, 1e-4)
    for result in expected + 1e-3, np.array([1, np.nan, 1]), np.ones(1):
        assert not is_close(result, expected, 1e-4)
