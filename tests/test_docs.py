"""The docs' examples run, and their generated parts are current."""

import re

import pytest

import selector_core as ks
from docs.generate import ROOT, regenerated


@pytest.mark.parametrize("page", sorted(ROOT.glob("docs/*.md")), ids=lambda page: page.name)
def test_generated_parts_are_current(page):
    assert page.read_text(encoding="utf-8") == regenerated(page), "run `make docs`"


@pytest.mark.parametrize("page", ["README.md", "docs/api.md", "docs/selection.md"])
def test_examples_run(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    exec("\n".join(blocks), {})


def test_problem_lines_parse():
    lines = re.findall(r"^    (\w+ x=.*)", (ROOT / "docs/selection.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert [ks.parse(line).operation for line in lines] == ["conv", "conv", "conv_bn_scale", "reorder"]
