"""An option is declared once, and reaches the function, its help, the command and the config from there."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

import amrjax
from amrjax.batch.config import load_config
from amrjax.cli import app
from amrjax.coverage.options import AntibiogramOptions, WiscaOptions
from amrjax.mixture.options import FitOptions, ScreenOptions
from amrjax.options import RunOptions

# The whole change: a field of the options class, and the line that uses it.
EDITS = {
    "coverage/options.py": (
        "    seed: int = seed_option()\n",
        "    seed: int = seed_option()\n"
        '    extra_seed: int = option(0, "Added to the seed.", between(0, 9))\n',
    ),
    "coverage/analysis.py": ("label_keys(options.seed,", "label_keys(options.seed + options.extra_seed,"),
}

USE = """
import inspect, amrjax, pandas as pd, pytest
from typer.testing import CliRunner
from amrjax.cli import app

isolates = amrjax.example_isolates(300)
isolates.to_csv("lab.csv", index=False)
usual, expected = (amrjax.wisca(isolates, "AMC", seed=seed).table for seed in (0, 7))
assert not usual.equals(expected)

assert amrjax.wisca(isolates, "AMC", extra_seed=7).table.equals(expected)
assert inspect.signature(amrjax.wisca).parameters["extra_seed"].default == 0
assert "Added to the seed." in amrjax.wisca.__doc__

assert "Added to the seed." in CliRunner().invoke(app, ["wisca", "--help"]).stdout
CliRunner().invoke(app, "wisca lab.csv -r AMC --extra-seed 7 -o out.parquet", catch_exceptions=False)
assert pd.read_parquet("out.parquet").equals(expected)

def batch(**options):
    table = {"name": "a", "regimens": "AMC", **options}
    return amrjax.run({"input": "lab.csv", "output": "out", "wisca": [table]})

assert batch().tables["a"].equals(usual)
run = batch(extra_seed=7)
assert run.tables["a"].equals(expected) and run.record["analyses"][0]["options"]["extra_seed"] == 7
with pytest.raises(amrjax.InputError, match="extra_seed must be a whole number from 0 to 9"):
    batch(extra_seed=10)
print(amrjax.__file__)
"""


def test_adding_an_option_takes_only_its_class_and_the_code_that_uses_it(tmp_path):
    package = shutil.copytree(Path(amrjax.__file__).parent, tmp_path / "amrjax")
    for name, (old, new) in EDITS.items():
        text = (package / name).read_text("utf-8")
        assert text.count(old) == 1
        (package / name).write_text(text.replace(old, new), "utf-8")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output([sys.executable, "-c", USE], cwd=tmp_path, env=environment, text=True)
    assert Path(printed.strip()).parent == package


@pytest.mark.parametrize(
    ("options", "function", "command", "table"),
    [
        (WiscaOptions, "wisca", "wisca", "wisca"),
        (AntibiogramOptions, "antibiogram", "antibiogram", "antibiogram"),
        (FitOptions, "fit_mdr", "mdr", None),
        (ScreenOptions, "screen_mdr", "screen", "mdr"),
    ],
)
def test_function_command_and_config_take_the_options_of_one_class(options, function, command, table):
    names = {option.name for option in options.declared()}
    assert set(getattr(amrjax, function).__signature__.parameters) == names | {"isolates"}
    assert names <= {parameter.name for parameter in get_command(app).commands[command].params}
    if table:
        keys = {"name": "a", "regimens": "AMC"} if "regimens" in names else {"name": "a"}
        (analysis,) = load_config({"input": "a.csv", "output": "out", table: [keys]}).analyses
        assert type(analysis.options) is options
        assert names - set(dict(analysis.keys)) <= {option.name for option in RunOptions.declared()}


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="simulation"):
        amrjax.wisca("absent.csv", "AMC", simulation=5)
