"""The package as users get it: in a clean environment outside the checkout, with no setting made."""

import re
import shutil
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CALL = "import numpy as np, selector_core as ks; x, w = np.ones((1, 16, 9, 9), 'f4'), np.ones((16, 16, 3, 3), 'f4')\n"
MODEL = '<ir_version: 10, opset_import: ["" : 21]> net (float[1, 16, 9, 9] x) => (float[] y) { y = Conv(x, x) }'
# For each extra: a module that it brings, and a use of it that prints 144.
USES = {
    "dpnp": ("dpnp", "import dpnp; print(round(float(ks.conv(dpnp.asarray(x), w).max())))"),
    "opencl": ("pyopencl", "print(round(ks.conv(x, w, device='cl:0').max()))"),
    "onnx": (
        "onnx",
        f"import onnx, selector_onnx; model = selector_onnx.load(onnx.parser.parse_model({MODEL!r}))\n"
        "print(round(model.run({'x': x})['y'].item() / 9))",
    ),
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """Of the last commit."""
    folder = tmp_path_factory.mktemp("built")
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, folder / "clone"], check=True)
    [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel.as_uri(), "sdist": sdist.as_uri(), "git": f"git+file://localhost{folder}/clone"}


class Environment:
    def __init__(self, home):
        self.home = home
        venv.create(home / "env", with_pip=True)

    def install(self, *requirements):
        subprocess.run([self.home / "env/bin/pip", "install", "--quiet", *requirements], check=True)

    def run(self, program, *arguments):
        command = [self.home / "env/bin" / program, *arguments]
        done = subprocess.run(command, cwd=self.home, env={"HOME": self.home}, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout
        return done.stdout.strip()

    def check(self, extras):
        assert self.run("python", "-c", CALL + "print(round(ks.conv(x, w).max()))") == "144"
        assert "winograd" in self.run("kernel-selector", "explain", "conv x=1x64x56x56 w=64x64x3x3")
        assert "passed" in self.run("kernel-selector", "check", "pointwise", "--extra-forms", "0")
        for extra, (module, use) in USES.items():
            code = CALL + use if extra in extras else f"import importlib.util as u; print(u.find_spec({module!r}))"
            assert self.run("python", "-c", code) == ("144" if extra in extras else "None")


@pytest.fixture
def environment(tmp_path):
    yield Environment(tmp_path)
    shutil.rmtree(tmp_path / "env")  # of several GB


@pytest.mark.parametrize(
    ("source", "extras"),
    [("wheel", ["dpnp", "onnx", "opencl"]), ("sdist", ["onnx", "opencl", "dpnp"]), ("git", ["opencl", "dpnp", "onnx"])],
)
def test_without_extras_and_then_with_each(sources, environment, source, extras):
    for count in range(len(extras) + 1):
        environment.install(f"kernel-selector[{','.join(extras[:count])}] @ {sources[source]}")
        environment.check(extras[:count])
    typed = {marker.parent.name for marker in environment.home.glob("env/lib/*/site-packages/selector_*/py.typed")}
    assert typed == {"selector_core", "selector_onnx", "selector_plugins"}


def test_the_oldest_versions_that_are_declared(sources, environment):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = [*project["dependencies"], *(each for extra in USES for each in project["optional-dependencies"][extra])]
    oldest = [re.sub(r">=([\d.]+)[^;]*", r"==\1", each) for each in declared]
    environment.install(f"kernel-selector[{','.join(USES)}] @ {sources['wheel']}", *oldest)
    environment.check(USES)
