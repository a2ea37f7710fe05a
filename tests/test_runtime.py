"""Finding the driver, building programs, and the launch mistakes that a driver lets through."""

import os

import numpy as np
import pytest

import selector_core as ks
from selector_core.runtime import dpctl_device
from selector_core.runtime.driver import bundled_driver

from .helpers import normal, python
from .sample_kernels import OneTap

BARE_ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OCL_")}


def test_importing_loads_no_device_library_and_hides_no_driver():
    code = """import selector_core, os, sys
print({'dpctl', 'dpnp', 'torch'} & {*sys.modules}, 'OCL_ICD_VENDORS' in os.environ)"""
    assert python(code, env=BARE_ENVIRONMENT) == "set() False"


def test_importing_leaves_slow_modules_to_those_who_need_them():
    slow = {"concurrent.futures", "filelock", "loky", "rich", "statistics", "traceback", "typer"}
    assert python(f"import selector_core, sys; print({slow} & sys.modules.keys())") == "set()"


def test_importing_opens_the_bundled_loader():
    """SYCL 2026.3 cannot, and then lists no device."""
    mapped = python("import selector_core; print(open('/proc/self/maps').read())")
    assert str(bundled_driver().with_name("libOpenCL.so")) in mapped


@pytest.mark.parametrize("imports", ["selector_core, dpnp", "dpnp, selector_core"])
def test_the_users_own_dpnp_call_finds_the_cpu(imports):
    assert python(f"import {imports}; print(float(dpnp.ones(3).sum()))", env=BARE_ENVIRONMENT) == "3.0"


def test_other_drivers_stay_listed_and_ours_is_added_once():
    code = """import selector_core as ks, os
ks.runtime.driver.register_cpu_driver(); print(os.environ['OCL_ICD_FILENAMES'])"""
    theirs, ours = python(code, env=BARE_ENVIRONMENT | {"OCL_ICD_FILENAMES": "/opt/gpu.so"}).split(":")
    assert (theirs, os.path.basename(ours)) == ("/opt/gpu.so", "libintelocl.so")


def test_a_numpy_call_never_imports_dpnp():
    assert (
        python("import selector_core as ks, sys; print(ks.conv([1., 2.], [3.]), 'dpnp' in sys.modules)")
        == "[3. 6.] False"
    )


def test_a_new_size_or_batch_compiles_nothing():
    layer = ks.Conv(normal(32, 32, 1, 1))
    layer(normal(1, 32, 20, 20))
    compiled = dpctl_device._compile.cache_info().misses
    for batch, size in (1, 21), (3, 40), (2, 64):
        layer(normal(batch, 32, size, size + 1))
    assert dpctl_device._compile.cache_info().misses == compiled


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"ending": "y[i] = summ;"}, r"one_tap.cl:11:\d+: error: use of undeclared identifier 'summ'"),
        ({"entry": "scael"}, "no kernel function named 'scael'"),
        ({"source": ks.Source("a.cl", "kernel void scale(PARAMETERS, int more) {}")}, "must be declared as"),
        ({"source": ks.Source("a.cl", '#include "nothing.h"')}, "not a shared header"),
        ({"global_size": (0,)}, "expected 1 to 3 positive"),
        ({"local_size": (5,)}, "expected divisors of global_size"),
        ({"global_size": (2**20,), "local_size": (2**20,)}, "the device allows"),
        ({"arguments": {"extra": "text"}}, "argument extra is 'text'"),
        ({"arguments": {"extra": ks.Pointer("typo", "float")}}, "uses the buffer 'typo'"),
    ],
)
def test_a_mistaken_launch_raises_with_the_cause(registry, mistake, message):
    registry.add_kernel(OneTap(**mistake), "tests")
    with pytest.raises(ks.BuildError, match=message):
        ks.conv(normal(1, 2, 4, 4), normal(2, 2, 1, 1), kernel="one_tap")


def test_work_sizes_are_in_opencl_order_and_arguments_keep_their_types(registry):
    class Probe(OneTap):
        def plan(self, params, device, variant):
            body = "vstore4((float4)(get_global_size(0), get_local_size(1), args.half_way, args.big >> 40), 0, y);"
            body += "y[4] = THIRD;"
            text = f"kernel void probe(PARAMETERS) {{ const Args args = ARGS; global float* y = args.y; {body} }}"
            arguments = {"y": ks.Pointer("output", "float"), "half_way": -0.5, "big": 3 << 40}
            return ks.Plan(
                [ks.Launch(ks.Source("probe.cl", text), "probe", (6, 4), (1, 2), {"THIRD": 1 / 3}, arguments)]
            )

    registry.add_kernel(Probe(), "tests")
    assert ks.conv(normal(5), normal(1), kernel="one_tap").tolist() == [6, 2, -0.5, 3, np.float32(1 / 3)]
