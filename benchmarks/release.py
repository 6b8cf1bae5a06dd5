"""Today's code against release 0.2.0, in turns on the same cores. It needs the project's git history."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import amrjax
from benchmarks import mixture, wisca
from benchmarks.joint_truths import random_truth
from benchmarks.timing import ROOT, Figures, seconds

RELEASE = "85c9167"
# It runs under either version, so it uses only what both have. A short first call compiles.
_TIMED = """
import json, pickle, sys, time
import amrjax
function, table, arguments, first, options, repeats = pickle.load(open(sys.argv[1], "rb"))
simulating = []
if function == "wisca":
    try:
        from amrjax.coverage.simulate.simulation import Simulation
        name = "compute"
    except ImportError:
        from amrjax.coverage.simulate import Simulation
        name = "run"
    method = getattr(Simulation, name)
    def watched(*args, **kwargs):
        start, result = time.perf_counter(), method(*args, **kwargs)
        simulating.append(time.perf_counter() - start)
        return result
    setattr(Simulation, name, watched)
getattr(amrjax, function)(first, *arguments, **options, device="cpu", progress=False)
for _ in range(repeats):
    start = time.perf_counter()
    result = getattr(amrjax, function)(table, *arguments, **options, device="cpu", progress=False)
    figures = {"seconds": time.perf_counter() - start}
    if function == "fit_mdr":
        figures["ess"] = result.summary.dropna(subset="mean")["ess"].min()
    if simulating:
        figures["host_seconds"] = figures["seconds"] - simulating[-1]
    print(json.dumps(figures))
"""


def _plain(table: pd.DataFrame, drugs: list[str] | None = None) -> pd.DataFrame:
    """Return the MICs as text, which either version reads."""
    columns = [name for name in table if name.endswith("_mic") and (drugs is None or name[:-4] in drugs)]
    return pd.DataFrame({name: table[name].astype(object) for name in columns})


def _calls(quick: bool) -> dict[str, tuple]:
    """Return the function, the table, its arguments, a table to compile with, the options and the repeats."""
    strata, pair = (
        wisca.lab_table(np.full(10 if quick else 10_000, 20), 15),
        _plain(amrjax.simulate_mics(5000, **mixture.TRUTH)),
    )
    calls = {"wisca": ("wisca", strata, [wisca.REGIMENS], strata, {"by": "site"}, 3)}
    if quick:
        return calls
    calls["pair"] = "fit_mdr", pair, [mixture.DRUGS], pair, {}, 5
    truth = random_truth(5, "linked", 0)
    five, few = (_plain(truth.isolates(n, 0)) for n in (2000, 60))
    # The release's own benchmarks had these lengths, which are far shorter than its defaults.
    calls["five drugs"] = "fit_mdr", five, [truth.drugs], few, {"warmup": 150, "draws": 500}, 1
    if (cattle := mixture.real_panel(mixture.CATTLE)) is not None:
        calls["cattle"] = "screen_mdr", _plain(cattle), [], _plain(cattle), {}, 2
        cryptic = _plain(mixture.real_panel(mixture.CRYPTIC), mixture.CRYPTIC_DRUGS)
        few = few.set_axis(cryptic.columns, axis=1)
        calls["CRyPTIC"] = (
            "fit_mdr",
            cryptic,
            [mixture.CRYPTIC_DRUGS],
            few,
            {"chains": 2, "warmup": 150, "draws": 400},
            1,
        )
    return calls


def against_release(quick: bool, device: str) -> dict[str, Any]:
    archive = subprocess.run(
        ["git", "archive", RELEASE, "amrjax"], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode or device != "cpu":
        return {"missing": "skipped: it needs the git history, and is for a CPU"}
    with TemporaryDirectory() as scratch:
        folder, figures = Path(scratch), {}
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        versions = {"release": folder, "now": ROOT}

        def python(version: str, *arguments: Any, **environment: str) -> str:
            command = [sys.executable, *map(str, arguments)]
            return subprocess.check_output(
                command, cwd=versions[version], env=os.environ | environment, text=True
            )

        def timed(version: str) -> Figures:
            runs = list(map(json.loads, python(version, "-c", _TIMED, folder / "call").splitlines()))
            return {name: median(run[name] for run in runs) for name in runs[0]}

        for name, call in _calls(quick).items():
            pd.to_pickle(call, folder / "call")
            figures[name] = {version: timed(version) for version in versions}

        def cold(version: str) -> float:
            with TemporaryDirectory() as cache:
                command = "-m", "amrjax", "mdr", folder / "mics.csv", "AMP", "CHL", "--no-progress"
                return seconds(lambda: python(version, *command, JAX_COMPILATION_CACHE_DIR=cache))

        if not quick:
            amrjax.example_mics().to_csv(folder / "mics.csv", index=False)
            rounds = [{version: cold(version) for version in versions} for _ in range(3)]
            figures["cold"] = {
                version: {"seconds": median(each[version] for each in rounds)} for version in versions
            }
    return figures
