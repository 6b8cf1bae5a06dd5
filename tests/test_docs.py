"""The manual: its examples run and print what it shows, its links lead somewhere, and its API is whole."""

import inspect
import re
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name

import pytest

import amrjax
from amrjax.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- needs your own files -->\s*\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
OUTPUT = re.compile(r"^```text\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)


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
def test_every_example_runs_and_prints_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    try:
        assert run_page(page) == text.count("```python")
    finally:
        amrjax.reference.reset_tables()
    if page.name == "README.md":
        assert OUTPUT.findall(text) == [capsys.readouterr().out]


def test_blocks_share_a_namespace_and_marked_ones_are_only_compiled(tmp_path):
    page, marked = tmp_path / "page.md", "<!-- needs your own files -->\n```python\n{}\n```\n"
    page.write_text("```python\nx = 0\n```\n" + marked.format("open('absent')") + "```python\n1 / x\n```\n")
    with pytest.raises(ZeroDivisionError):
        run_page(page)
    page.write_text(marked.format("open('absent'"))
    with pytest.raises(SyntaxError):
        run_page(page)


def prose(page):
    return CODE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Return the file and the anchor of each relative link."""
    found = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def test_every_link_resolves_and_the_readme_lists_every_page():
    broken = [
        (page.name, file.name, anchor)
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken
    assert {page.resolve() for page in PAGES[1:]} <= {file for file, _ in links(PAGES[0])}


def api_entries():
    """Return, by heading of the API's page, what the first column of its tables sets in code."""
    _, *parts = re.split(r"^#+ (.*)", prose(ROOT / "docs" / "api.md"), flags=re.MULTILINE)
    firsts = (" ".join(re.findall(r"^\|([^|]*)", body, re.MULTILINE)) for body in parts[1::2])
    return {
        heading.strip("`"): re.findall("`([^`]*)`", cells)
        for heading, cells in zip(parts[::2], firsts, strict=True)
    }


def public_names(owner):
    if inspect.ismodule(owner):
        return set(getattr(owner, "__all__", [name for name in vars(owner) if name.startswith("example_")]))
    ours = [base for base in owner.__mro__ if base.__module__.startswith("amrjax")]
    names = {name for base in ours for name, each in vars(base).items() if not isinstance(each, classmethod)}
    names |= {field.name for field in fields(owner)} if is_dataclass(owner) else set()
    return {name for name in names if not name.startswith("_")}


def spelled(name, function):
    """Spell a call with its defaults, and without annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return name + str(inspect.Signature(bare)).replace("'", '"')


def test_the_api_page_has_every_public_name_with_its_signature():
    entries = api_entries()
    owners = {heading: resolve_name(heading) for heading in entries if heading.startswith("amrjax")}
    assert {f"amrjax.{name}" for name in amrjax._PACKAGES if name != "report"} < set(owners)
    for heading, owner in owners.items():
        listed = {entry.partition("(")[0]: entry for entry in entries[heading]}
        expected = public_names(owner)
        if inspect.ismodule(owner) and owner is not amrjax:
            expected = {name for name in expected - set(amrjax.__all__) if f"{heading}.{name}" not in owners}
        assert set(listed) == expected, heading
        for name, entry in listed.items():
            if inspect.isfunction(member := getattr(owner, name, None)) or entry != name:
                assert entry == spelled(name, member)
    commands = {f"amrjax {command.callback.__name__}" for command in app.registered_commands}
    assert set(entries["The command line"]) == commands
