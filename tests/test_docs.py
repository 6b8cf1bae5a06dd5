"""Run the Python examples of the README and the docs."""

import re
from pathlib import Path

import pytest

import amrjax

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- needs your own files -->\s*\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_page(page):
    """Run a page's blocks in order in one namespace, and return how many it has."""
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    for block in blocks:
        # Blank lines in front make a traceback point at the page's own line.
        code = compile("\n" * text.count("\n", 0, block.start(2)) + block[2], str(page), "exec")
        if not block[1]:
            exec(code, namespace)
    return len(blocks)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        assert run_page(page) == page.read_text(encoding="utf-8").count("```python")
    finally:
        amrjax.reference.reset_tables()


def test_blocks_share_a_namespace_and_marked_ones_are_only_compiled(tmp_path):
    page, marked = tmp_path / "page.md", "<!-- needs your own files -->\n```python\n{}\n```\n"
    page.write_text("```python\nx = 0\n```\n" + marked.format("open('absent')") + "```python\n1 / x\n```\n")
    with pytest.raises(ZeroDivisionError):
        run_page(page)
    page.write_text(marked.format("open('absent'"))
    with pytest.raises(SyntaxError):
        run_page(page)
