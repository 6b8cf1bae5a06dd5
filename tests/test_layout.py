"""The package's imports point one way."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "amrjax"
ORDER = [
    "errors",
    "lazy",
    "options",
    "terminal",
    "reference",
    "isolates",
    "runtime",
    "report",
    "coverage",
    "mixture",
    "datasets",
    "batch",
    "cli",
    "__main__",
]


def imported(file):
    """Yield the parts of the package that a file imports, at its top or inside a function."""
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            base = "" if isinstance(node, ast.Import) else f"{'amrjax' if node.level else node.module}."
            for name in (base + each.name for each in node.names):
                if name.partition(".")[0] == "amrjax":
                    # The package itself reaches everything, so only the command line may import it.
                    yield (*name.split("."), "cli")[1]


def test_each_part_imports_only_itself_and_those_before_it():
    edges = {
        (file.relative_to(PACKAGE).parts[0].removesuffix(".py"), target)
        for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}
        for target in imported(file)
    }
    assert {part for edge in edges for part in edge} == set(ORDER)
    assert not [(part, target) for part, target in edges if ORDER.index(target) > ORDER.index(part)]
    assert ("mixture", "coverage") not in edges


def test_the_models_need_only_the_numerical_libraries():
    script = """
import sys
for name in sys.argv[1:]:
    sys.modules[name] = None
import amrjax, pandas
print(len(amrjax.wisca(amrjax.example_isolates(200), ["AMC", "AMC + GEN"]).table))
mics = pandas.DataFrame({"AMP": ["<=1", "4"] * 5, "CHL": ["2", ">32"] * 5})
print(amrjax.fit_mdr(mics, ["AMP", "CHL"]).status, *amrjax.screen_mdr(mics).table["status"])
"""
    declared = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"][
        "dependencies"
    ]
    names = {dependency.partition(">")[0].replace("-", "_") for dependency in declared}
    others = names - {"jax", "numpyro", "numpy", "scipy", "pandas", "tqdm"}  # NumPyro needs tqdm
    assert (
        subprocess.check_output([sys.executable, "-c", script, *others], text=True) == "2\ntoo_few too_few\n"
    )
