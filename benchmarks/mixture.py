"""The mixture's speed and accuracy: one pair, screens, and the joint model."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import amrjax
from amrjax.mixture.units import ACCELERATOR_BATCH
from amrjax.runtime.devices import find_device
from benchmarks.clocks import warm
from benchmarks.joint_truths import random_truth
from benchmarks.ladders import Case
from benchmarks.panels import FILES
from benchmarks.reference import reference_file
from benchmarks.timing import Figures

DRUGS = ["AMC", "CEP"]
TRUTH = {"rho": 0.4, "phi": 0.6}
ENOUGH = 400  # effective draws
# Chains that fail their diagnostics are run again at greater length, so these are no shorter than is safe.
_MORE_DRUGS = {"warmup": 150, "draws": 500}
_CRYPTIC = {"chains": 2, "warmup": 150, "draws": 400}
_QUICK = {"chains": 2, "warmup": 80, "draws": 250}


def sites(count: int) -> pd.DataFrame:
    """Return ``count`` strata of 500 isolates."""
    table = amrjax.simulate_mics(500 * count, **TRUTH)
    return table.assign(site=np.arange(len(table)) % count)


def _fitted(
    table: pd.DataFrame, drugs: list[str], truth: pd.Series | None, quick: bool, device: str, **lengths: Any
) -> Figures:
    call = partial(amrjax.fit_mdr, table, drugs, device=device, progress=False, **lengths)
    fit, figures = warm(call, quick, device)
    figures |= {"status": fit.status, "cells": len(fit._data.cells.counts)}
    if (reported := fit.summary.dropna(subset="mean")).empty:
        return figures
    ess = reported["ess"].min()
    figures |= {"ess": ess, "seconds_to_enough": figures["seconds"] * max(1, ENOUGH / ess)}
    if truth is not None:
        figures["sds_from_truth"] = ((reported["mean"] - truth) / reported["sd"]).abs().max()
        figures["sample"] = fit.summary.loc[truth.index[:2], "mean"].to_numpy()
    return figures


def pair(quick: bool, device: str) -> list[Case]:
    def measure(n: int) -> Figures:
        return _fitted(amrjax.simulate_mics(n, **TRUTH), DRUGS, pd.Series(TRUTH), quick, device)

    return [Case(f"{n:,}", partial(measure, n)) for n in ((500,) if quick else (5000, 10**6))]


def _screened(fits: int, quick: bool, device: str) -> Figures:
    call = partial(amrjax.screen_mdr, sites(fits), by="site", device=device, progress=False)
    screen, figures = warm(call, quick, device)
    rows = screen.table
    held = [(rows[f"{name}_lower"] <= x) & (x <= rows[f"{name}_upper"]) for name, x in TRUTH.items()]
    return figures | {
        "fits": fits,
        "seconds_per_fit": figures["seconds"] / fits,
        "enough": ((rows["ess"] >= ENOUGH) & (rows["status"] != "not_converged")).mean(),
        "held": np.mean(held),
        "sample": rows.loc[0, list(TRUTH)].to_numpy(float),
    }


def screens(quick: bool, device: str) -> list[Case]:
    # A batch takes as long half empty as full.
    least = 1 if find_device(device).platform == "cpu" else ACCELERATOR_BATCH
    sizes = (2,) if quick else (64, 256, 1024, 4096)
    return [Case(f"{n:,}", partial(_screened, n, quick, device), max(n, least)) for n in sizes]


def _joint(drugs: int, quick: bool, device: str) -> Case:
    truth, n = random_truth(drugs, "linked", 0), 200 if quick else 2000
    lengths = _QUICK if quick else {} if drugs == 3 else _MORE_DRUGS

    def measure() -> Figures:
        table = truth.isolates(n, 0)
        figures = _fitted(table, truth.drugs, truth.figures(), quick, device, **lengths)
        if drugs == 3 and "ess" in figures:
            two = _fitted(table, truth.drugs[:2], None, quick, device)
            figures["over_pair"] = figures["seconds_to_enough"] / two["seconds"]
        return figures

    return Case(f"{drugs} drugs, {n:,} isolates", measure)


def joint(quick: bool, device: str) -> list[Case]:
    return [_joint(3, quick, device)]


def joint_large(quick: bool, device: str) -> list[Case]:
    return [_joint(drugs, quick, device) for drugs in ((4,) if quick else (4, 5))]


def joint_cryptic(quick: bool, device: str) -> list[Case]:
    name, drugs = "cryptic/tuberculosis_mics.csv.gz", ["INH", "RIF", "EMB", "LVX", "AMK"][: 3 if quick else 5]

    def measure() -> Figures:
        if (file := reference_file(f"data/{name}")) is None:
            return {"missing": "skipped: no reference data"}
        with warnings.catch_warnings(action="ignore", category=amrjax.InputWarning):
            table = amrjax.read(file, aliases=FILES[name])
        return _fitted(
            table[:200] if quick else table, drugs, None, quick, device, **(_QUICK if quick else _CRYPTIC)
        )

    return [Case(f"CRyPTIC: {', '.join(drugs)}", measure)]
