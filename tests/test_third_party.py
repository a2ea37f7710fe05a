"""The example package and a fresh scaffold, installed with pip and then removed."""

import json
import shutil
import site
import subprocess
import sysconfig
import venv
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples" / "dot"
HEAD = "conv x=1x64x128x128:nhwc w=1x64x3x3 padding=1 bias"


def test_packages_are_discovered_checked_chosen_and_gone_again(tmp_path, pytestconfig):
    # An empty environment that can also see this one's packages, so that pip leaves this one alone.
    venv.create(tmp_path / "env", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "env"}))
    (packages / "outer.pth").write_text(
        "".join(f"import site; site.addsitedir({p!r})\n" for p in site.getsitepackages())
    )

    def run(*arguments):
        done = subprocess.run(
            [tmp_path / "env/bin/python", "-m", *arguments], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def command(*arguments):
        return json.loads(run("selector_core.cli", *arguments, "--json"))

    def strangers():
        return {each["name"]: each["error"] for each in command("kernels") if each["package"] != "kernel-selector"}

    before = strangers()
    command("new", "My-Kernel")
    shutil.copytree(EXAMPLE, tmp_path / "dot")
    run("pip", "install", "--no-deps", "./My-Kernel", "./dot")
    assert strangers() == before | {"dot": None, "My-Kernel": None}

    if pytestconfig.getoption("campaign"):
        assert "1 passed" in run("pytest", "My-Kernel")
        assert command("check", "dot")["passed"]
    assert all(command("check", name, "--problem", HEAD)["passed"] for name in ("dot", "My-Kernel"))
    assert command("explain", HEAD)["chosen"] == "dot"
    others = "direct,winograd,pointwise,stencil,depthwise,dot"
    assert command("explain", HEAD, "--deny", others)["chosen"] == "My-Kernel"

    run("pip", "uninstall", "--yes", "kernel-selector-My-Kernel", "kernel-selector-dot")
    assert strangers() == before
    assert command("explain", HEAD)["chosen"] != "dot"
