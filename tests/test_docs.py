"""The docs' examples run, and their generated parts are current."""

import re

import pytest

import selector_core as ks
from docs.generate import ROOT, regenerated


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_generated_parts_are_current(page):
    assert page.read_text(encoding="utf-8") == regenerated(page), "run `make docs`"


@pytest.mark.parametrize(
    "page", ["README.md", "docs/api.md", "docs/operations.md", "docs/networks.md", "docs/selection.md"]
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_problem_lines_parse():
    lines = re.findall(r"^    (\w+ x=.*)", (ROOT / "docs/selection.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert [ks.parse(line).operation for line in lines] == ["conv", "conv", "conv_bn_scale", "reorder"]
    lines = re.findall(r"^    (\w+ [xa]=.*)", (ROOT / "docs/operations.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert len(lines) == 8
    assert all(ks.parse(str(params)) == params for params in map(ks.parse, lines))
