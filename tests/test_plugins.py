"""Plugins that are broken, and one that brings a new operation."""

import importlib
import sys
import types

import numpy as np
import pytest

import selector_core as ks

from . import negate_plugin
from .helpers import assert_close, channels_last, correlate, normal
from .sample_kernels import OneTap

X, W = normal(1, 4, 6, 6), normal(4, 4, 1, 1)


def plugin_of(kernel, hook="register_kernels", **attributes):
    vars(kernel).update(attributes)
    module = types.ModuleType("plugin")
    setattr(module, hook, ks.hookimpl(lambda: [kernel]))
    return lambda: module


def divide_by_zero(*_):
    return 1 / 0


FIXED_GROUP = "__attribute__((reqd_work_group_size(4, 1, 1))) kernel void scale(PARAMETERS) {}"
BROKEN = {
    "fails to import": (lambda: importlib.import_module("not_installed"), ModuleNotFoundError),
    "misspells its hook": (plugin_of(OneTap(), hook="register_kernel"), Exception),
    "registers nothing": (lambda: types.ModuleType("plugin"), ValueError),
    "another API version": (plugin_of(OneTap(), api_version=2), ValueError),
    "raises in decline": (plugin_of(OneTap(), decline=divide_by_zero), ZeroDivisionError),
    "raises in plan": (plugin_of(OneTap(), plan=divide_by_zero), ZeroDivisionError),
    "returns no plan": (plugin_of(OneTap(), plan=lambda *_: None), Exception),
    "exits when imported": (lambda: sys.exit("needs more"), ImportError),
    "plans a size that is a float": (plugin_of(OneTap(), plan=lambda *_: ks.Plan([], scratch={"a": 8.0})), TypeError),
    "offers a list as a setting": (plugin_of(OneTap(), variants=lambda *_: [{"tile": [1, 2]}]), TypeError),
    "is for no known operation": (plugin_of(OneTap(), operation="conv2d"), ValueError),
    "has a string in its key": (lambda: ks.ParamsKey(["f32"]), TypeError),
    "costs NaN": (plugin_of(OneTap(seconds=np.nan)), ValueError),
    "does not compile": (plugin_of(OneTap(ending="y[i] = ;")), ks.BuildError),
    "does not launch": (plugin_of(OneTap(source=ks.Source("a.cl", FIXED_GROUP), local_size=(1,))), ks.BuildError),
}


@pytest.mark.parametrize(("load", "error"), BROKEN.values(), ids=BROKEN)
def test_a_broken_plugin_is_skipped_with_one_warning(registry, load, error):
    def use():
        registry.load("one_tap", "their-package", load)
        registry.drop_orphans()
        layer = ks.Conv(W)
        assert_close(layer(X), correlate(X, W))
        assert_close(ks.conv(X[..., 1:], W), correlate(X[..., 1:], W))
        return layer.explain(X)

    with pytest.warns(ks.PluginWarning, match="one_tap, broken in package their-package") as caught:
        report = use()
    assert len(caught) == 1
    [candidate] = [each for each in report.candidates if each.name == "one_tap"]
    assert (candidate.accepted, "their-package" in candidate.reason) == (False, True)
    with pytest.raises(error) as raised:
        ks.conv(X, W, kernel="one_tap")
    assert type(raised.value) is type(candidate.error)


def test_a_used_name_stays_with_its_owner(registry):
    with pytest.warns(ks.PluginWarning, match="their-package.*'Direct' is taken by package kernel-selector"):
        registry.load("theirs", "their-package", plugin_of(OneTap("Direct", ending="y[i] = 0;")))
    assert_close(ks.conv(X, W, kernel="direct"), correlate(X, W))


def test_a_cheaper_plugin_wins_with_reorders_around_it(registry):
    registry.load("one_tap", "their-package", plugin_of(OneTap()))
    assert ks.Conv(W).explain(X).chosen == "one_tap"
    assert_close(ks.conv(channels_last(X), W, kernel="One_Tap"), correlate(X, W))


def test_a_new_operation_is_parsed_run_and_checked(registry):
    registry.load("negate", "their-package", lambda: negate_plugin)
    x = channels_last(X)
    params = negate_plugin.NegateParams(ks.describe(x), ks.describe(x))
    assert ks.parse(str(params)) == params
    np.testing.assert_array_equal(ks.run(params, {"input": x})["output"], -X)
    with pytest.raises(ValueError, match="the problem expects"):
        ks.run(params, {"input": X})
    ks.testing.assert_conforms("negate", extra_forms=0)
