"""The command line from start to exit, and a warm call in Python, against importing the libraries."""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import amrjax
from benchmarks.clocks import warm
from benchmarks.ladders import Case
from benchmarks.timing import ROOT, Figures, seconds, side_by_side

IMPORT = "import jax, numpyro, pandas"
REGIMENS = ["AMC", "AMC + GEN", "CIP"]


def _command(arguments: list[str], table: pd.DataFrame | None, rounds: int) -> Figures:
    """Run once with an empty cache of programs, and then in turns with the import."""
    with TemporaryDirectory() as folder:
        if table is not None:
            table.to_csv(file := Path(folder, "isolates.csv"), index=False)
            arguments = [arguments[0], str(file), *arguments[1:], "--no-progress"]
        environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": str(Path(folder, "jax"))}
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, cwd=ROOT, env=environment)
        ways = {
            "seconds": partial(run, [sys.executable, "-m", "amrjax", *arguments]),
            "import_seconds": partial(run, [sys.executable, "-c", IMPORT]),
        }
        cold = seconds(ways["seconds"])
        times = side_by_side(ways, rounds)
    return times | {"cold_seconds": cold, "over_import": times["seconds"] / times["import_seconds"]}


def cases(quick: bool, device: str) -> list[Case]:
    rounds, isolates = 1 if quick else 3, amrjax.example_isolates(2000)

    def wisca() -> Figures:
        figures = _command(["wisca", *(f"--regimen={each}" for each in REGIMENS)], isolates, rounds)
        call = warm(partial(amrjax.wisca, isolates, REGIMENS, device=device), quick, device)[1]["seconds"]
        return figures | {"warm_seconds": call, "import_over_warm": figures["import_seconds"] / call}

    return [
        Case("`amrjax wisca`", wisca),
        Case("`amrjax mdr`", partial(_command, ["mdr", "AMP", "CHL"], amrjax.example_mics(), 1)),
        Case("`amrjax --help`", partial(_command, ["--help"], None, 1)),
    ]
