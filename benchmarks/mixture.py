"""The mixture's speed and accuracy: one pair, screens, and the joint model."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import amrjax
from amrjax.mixture.inference.placement import usual_batch
from amrjax.runtime.devices import find_device
from benchmarks.clocks import warm, within_screen
from benchmarks.joint_truths import random_truth
from benchmarks.ladders import Case
from benchmarks.panels import FILES
from benchmarks.reference import reference_file
from benchmarks.timing import Figures

DRUGS = ["AMC", "CEP"]
TRUTH = {"rho": 0.4, "phi": 0.6}
ENOUGH = 400  # effective draws
CATTLE, CRYPTIC = "narms/ecoli_cattle_cecal_long.csv", "cryptic/tuberculosis_mics.csv.gz"
CRYPTIC_DRUGS = ["INH", "RIF", "EMB", "LVX", "AMK"]
NO_DATA = {"missing": "skipped: no reference data"}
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


def _screened(table: pd.DataFrame, quick: bool, device: str, **options: Any) -> tuple[pd.DataFrame, Figures]:
    within: Figures = {}

    def call() -> pd.DataFrame:
        with within_screen(within):
            return amrjax.screen_mdr(table, device=device, progress=False, **options).table

    rows, figures = warm(call, quick, device, again=True)
    fitted = rows.dropna(subset="ess")
    enough = (fitted["ess"] >= ENOUGH) & (fitted["status"] != "not_converged")
    figures |= {"enough": enough.mean(), "median_ess": fitted["ess"].median()}
    return rows, figures | within | {"sample": fitted[list(TRUTH)].iloc[0].to_numpy(float)}


def screens(quick: bool, device: str) -> list[Case]:
    def measure(fits: int) -> Figures:
        rows, figures = _screened(sites(fits), quick, device, by="site")
        held = [(rows[f"{name}_lower"] <= x) & (x <= rows[f"{name}_upper"]) for name, x in TRUTH.items()]
        return figures | {"held": np.mean(held)}

    # On an accelerator, a few fits take nearly as long as a thousand.
    least = 1 if find_device(device).platform == "cpu" else 1024
    return [
        Case(f"{n:,}", partial(measure, n), max(n, least)) for n in ((2,) if quick else (64, 256, 1024, 4096))
    ]


def real_panel(name: str) -> pd.DataFrame | None:
    if (file := reference_file(f"data/{name}")) is None:
        return None
    with warnings.catch_warnings(action="ignore", category=amrjax.InputWarning):
        return amrjax.read(file, aliases=FILES[name])


def real_screens(quick: bool, device: str) -> list[Case]:
    def measure(name: str, strata: int, **options: Any) -> Figures:
        if (table := real_panel(name)) is None:
            return NO_DATA
        table = table.assign(part=np.random.default_rng(0).integers(strata, size=len(table)))
        return _screened(table, quick, device, by="part", **options)[1]

    cattle = Case("cattle", partial(measure, CATTLE, 1, drugs=["AMP", "CHL"] if quick else None))
    if quick:
        return [cattle]
    if find_device(device).platform != "cpu":
        return [cattle, Case("CRyPTIC, in 13 random strata", partial(measure, CRYPTIC, 13))]
    batch = usual_batch(joint=False, accelerator=True)
    return [cattle, Case("cattle, batched as on a GPU", partial(measure, CATTLE, 1, batch=batch))]


def _joint(drugs: int, quick: bool, device: str) -> Case:
    truth, n = random_truth(drugs, "linked", 0), 200 if quick else 2000
    lengths = _QUICK if quick else {}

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
    drugs = CRYPTIC_DRUGS[: 3 if quick else 5]

    def measure() -> Figures:
        if (table := real_panel(CRYPTIC)) is None:
            return NO_DATA
        return _fitted(
            table[:200] if quick else table, drugs, None, quick, device, **(_QUICK if quick else {})
        )

    return [Case(f"CRyPTIC: {', '.join(drugs)}", measure)]
