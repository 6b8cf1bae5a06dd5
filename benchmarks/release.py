"""Today's code against release 0.2.0, in turns on the same cores. It needs the project's git history."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import amrjax
from benchmarks import mixture, wisca
from benchmarks.joint_truths import random_truth
from benchmarks.timing import ROOT, Figures, side_by_side

RELEASE = "85c9167"
# It runs under either version, so it uses only what both have. A short first call compiles.
_TIMED = """
import json, pickle, sys, time
import amrjax, jax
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
compiled = []
jax.monitoring.register_event_duration_secs_listener(
    lambda event, seconds, **_: "backend_compile" in event and seconds > 1 and compiled.append(event)
)
for _ in range(repeats):
    start = time.perf_counter()
    result = getattr(amrjax, function)(table, *arguments, **options, device="cpu", progress=False)
    figures = {"seconds": time.perf_counter() - start}
    figures["compiled"] = len(compiled)  # none, unless the first call missed a program
    if function == "fit_mdr":
        figures["ess"] = result.summary.dropna(subset="mean")["ess"].min()
        figures["converged"] = int(result.status != "not_converged")
    if simulating:
        figures["host_seconds"] = figures["seconds"] - simulating[-1]
    print(json.dumps(figures))
"""


class Call(NamedTuple):
    function: str
    table: pd.DataFrame
    arguments: list[Any]
    first: pd.DataFrame  # compiles the same programs
    options: dict[str, Any]
    repeats: int


def _plain(table: pd.DataFrame, drugs: list[str] | None = None) -> pd.DataFrame:
    """Return the MICs as text, which either version reads."""
    columns = [name for name in table if name.endswith("_mic") and (drugs is None or name[:-4] in drugs)]
    return pd.DataFrame({name: table[name].astype(object) for name in columns})


@contextmanager
def _versions() -> Iterator[dict[str, Path]]:
    """Yield the folder of each version's package, or none if the history is not at hand."""
    archive = subprocess.run(
        ["git", "archive", RELEASE, "amrjax"], cwd=ROOT, capture_output=True, check=False
    )
    with TemporaryDirectory() as folder:
        if archive.returncode == 0:
            subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        yield {} if archive.returncode else {"release": Path(folder), "now": ROOT}


def _python(folder: Path, *arguments: Any, **environment: str) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, cwd=folder, env=os.environ | environment, text=True)


def _compared(calls: dict[str, Call], device: str) -> dict[str, Any]:
    def timed(folder: Path, file: Path) -> Figures:
        runs = list(map(json.loads, _python(folder, "-c", _TIMED, file).splitlines()))
        return {name: median(run[name] for run in runs) for name in runs[0]}

    with _versions() as versions, TemporaryDirectory() as scratch:
        if not versions or device != "cpu":
            return {"missing": "skipped: it needs the git history, and is for a CPU"}
        figures, file = {}, Path(scratch, "call")
        for name, call in calls.items():
            pd.to_pickle(tuple(call), file)
            figures[name] = {version: timed(folder, file) for version, folder in versions.items()}
    return figures


def _cold() -> dict[str, Figures]:
    """Time ``amrjax mdr`` from start to exit, with an empty cache of programs."""

    def run(folder: Path) -> None:
        with TemporaryDirectory() as scratch:
            table.to_csv(file := Path(scratch, "mics.csv"), index=False)
            command = "-m", "amrjax", "mdr", file, "AMP", "CHL", "--no-progress"
            _python(folder, *command, JAX_COMPILATION_CACHE_DIR=scratch)

    table = amrjax.example_mics()
    with _versions() as versions:
        times = side_by_side({version: partial(run, folder) for version, folder in versions.items()}, 3)
    return {version: {"seconds": taken} for version, taken in times.items()}


def against_release(quick: bool, device: str) -> dict[str, Any]:
    strata = wisca.lab_table(np.full(10 if quick else 10_000, 20), 15)
    calls = {"WISCA, 10,000 strata": Call("wisca", strata, [wisca.REGIMENS], strata, {"by": "site"}, 5)}
    if quick:
        return _compared(calls, device)
    pair = _plain(amrjax.simulate_mics(5000, **mixture.TRUTH))
    calls["one pair"] = Call("fit_mdr", pair, [mixture.DRUGS], pair, {}, 5)
    if (cattle := mixture.real_panel(mixture.CATTLE)) is not None:
        calls["a screen of the cattle panel"] = Call("screen_mdr", _plain(cattle), [], _plain(cattle), {}, 3)
    figures = _compared(calls, device)
    return figures if "missing" in figures else figures | {"`amrjax mdr`, uncached": _cold()}


def joint_against_release(quick: bool, device: str) -> dict[str, Any]:
    """The chains are those of the release's own benchmarks, which are far shorter than its defaults."""
    truth = random_truth(5, "linked", 0)
    five, few = (_plain(truth.isolates(n, 0)) for n in (2000, 60))
    calls = {"five drugs": Call("fit_mdr", five, [truth.drugs], few, {"warmup": 150, "draws": 500}, 1)}
    if not quick and (cryptic := mixture.real_panel(mixture.CRYPTIC)) is not None:
        drugs, lengths = mixture.CRYPTIC_DRUGS, {"chains": 2, "warmup": 150, "draws": 400}
        cryptic = _plain(cryptic, drugs)
        few = pd.concat(
            cryptic.drop_duplicates(name) for name in cryptic
        )  # every reading, and so the same shapes
        calls["CRyPTIC, five drugs"] = Call("fit_mdr", cryptic, [drugs], few, lengths, 1)
    return _compared(calls, device)
