"""The joint model's accuracy: of its likelihood, of its intervals, and on real panels."""

import warnings
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

import amrjax
from amrjax.mixture import Fit
from amrjax.mixture.cells import Boxes, CellCounts, in_blocks
from amrjax.mixture.estimands import row_draws
from amrjax.mixture.likelihood.multivariate import cell_log_probs
from amrjax.runtime.chunks import run_all
from amrjax.runtime.devices import find_device, running_on
from amrjax.runtime.xla_cpu import small_kernels
from benchmarks.joint_truths import Truth, random_truth
from benchmarks.reference import reference_file

# Under 1,000 draws in all, so that hundreds of data sets can be fitted.
SHORT = {"chains": 2, "warmup": 120, "draws": 480}


@partial(jax.jit, compiler_options=small_kernels("cpu"))
def _log_chances(weights: jax.Array, mu: jax.Array, covariance: jax.Array, boxes: Boxes) -> jax.Array:
    return cell_log_probs(weights, mu, covariance, boxes)[0].ravel()


def log_chances(truth: Truth, boxes: Boxes) -> np.ndarray:
    with running_on(find_device("cpu"), float64=True):
        return np.asarray(_log_chances(truth.weights, truth.mu, truth.covariance, boxes))


def hard_cells(drugs: int, seed: int, count: int) -> tuple[Truth, CellCounts]:
    """Return a mixture with correlations of any strength, and cells that are stray, censored or untested."""
    rng, truth = np.random.default_rng([seed, drugs, 1]), random_truth(drugs, "linked", seed)
    if seed % 3 == 0:  # uniform over all correlation matrices, so often nearly singular
        scatter = stats.wishart(drugs + 1, np.eye(drugs)).rvs(random_state=rng)
        truth = replace(truth, rho=scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter))))
    elif seed % 3 == 1:
        truth = replace(truth, rho=np.where(np.eye(drugs), 1, rng.uniform(0.5, 0.97)))
    truth = replace(truth, sigma=truth.sigma * rng.uniform(0.6, 2))
    upper = truth.upper[rng.integers(2**drugs, size=count)]
    noise = rng.multivariate_normal(np.zeros(drugs), truth.covariance, count) * rng.choice([1, 2], (count, 1))
    high = np.ceil(np.where(upper, truth.mu[:, 1], truth.mu[:, 0]) + noise)
    censored = rng.random(high.shape) < rng.choice([0.2, 0.6, 1], (count, 1))
    below = np.where(rng.random(high.shape) < 0.8, upper == 0, upper == 1)
    bounds = np.stack(
        [np.where(censored & below, -np.inf, high - 1), np.where(censored & ~below, np.inf, high)], -1
    )
    bounds[:, 1:][rng.random((count, drugs - 1)) < 0.05] = -np.inf, np.inf
    return truth, CellCounts(np.ones(count, int), bounds)


def cell_errors(drugs: int, seed: int, count: int) -> np.ndarray:
    """Return the error in the log-probability of each cell that is likelier than 1e-8."""
    truth, cells = hard_cells(drugs, seed, count)
    ours = log_chances(truth, in_blocks(cells, cells.size))[:count]
    slow = np.array(
        [
            truth.slow_chance(bounds, max(1e-3 * np.exp(log_p), 1e-11))
            for bounds, log_p in zip(cells.bounds, ours, strict=True)
        ]
    )
    return ours[slow > 1e-8] - np.log(slow[slow > 1e-8])


def likelihood(drugs: int, quick: bool) -> dict[str, float]:
    errors = np.abs(
        np.concatenate([cell_errors(drugs, seed, 4 if quick else 12) for seed in range(1 if quick else 30)])
    )
    return {"cells": len(errors), "median_error": np.median(errors), "largest_error": errors.max()}


def finer_rule(fit: Fit, draws: int) -> float:
    """Return the most, in sds, that a reported mean moves when draws are reweighted to a finer rule."""
    cells = fit._data.cells
    every = max(1, fit.posterior["mdr"].size // draws)
    flat = {name: x.reshape(-1, *x.shape[2:])[::every] for name, x in fit._sites.items()}
    rules, changes = (in_blocks(cells, cells.size), in_blocks(cells, cells.size, finer=3)), []
    for weights, mu, sigma, pairs in zip(
        *(flat[name] for name in ("weights", "mu", "sigma", "rho")), strict=True
    ):
        rho = np.zeros((len(mu), len(mu)))
        rho[np.triu_indices(len(mu), 1)] = pairs
        usual, finer = (
            log_chances(Truth(weights, mu, sigma, rho + rho.T + np.eye(len(mu))), boxes) for boxes in rules
        )
        changes.append((finer - usual)[: len(cells.counts)] @ cells.counts)
    by_row = np.array([x.ravel()[::every] for x in row_draws(fit._sites, fit._data.structure)])
    rows = pd.DataFrame(by_row.T, columns=fit.summary.index)
    return ((softmax(changes) @ rows - rows.mean()) / fit.summary["sd"]).abs().max()


def intervals(drugs: int, kind: str, sets: int, device: str | None) -> dict[str, Any]:
    def fitted(seed: int) -> tuple[pd.DataFrame, str]:
        truth = random_truth(drugs, kind, seed)
        fit = amrjax.fit_mdr(truth.isolates(300, seed, 0.05), truth.drugs, **SHORT, seed=seed, device=device)
        return fit.summary.assign(truth=truth.figures()).dropna(subset=["mean", "truth"]), fit.status

    rows, statuses = zip(*run_all(fitted, range(sets)), strict=True)
    table = pd.concat(rows)
    table["held"] = table["truth"].between(table["lower"], table["upper"])
    groups = table.assign(error=table["mean"] - table["truth"]).groupby(table.index.str[:3])
    return {
        "data_sets": sets,
        "status": pd.Series(statuses).value_counts().to_dict(),
        "intervals": groups.size().to_dict(),
        "coverage": groups["held"].mean().to_dict(),
        "bias": groups["error"].mean().to_dict(),
    }


def with_few_data(drugs: int, sets: int, device: str | None) -> dict[str, float]:
    """Fit 50 isolates with independent resistances, where a flat Dirichlet prior invents multidrug ones."""
    means = []
    for seed in range(sets):
        truth = random_truth(drugs, "linked", seed)
        truth = replace(truth, weights=np.where(truth.upper, 0.12, 0.88).prod(axis=1))
        fit = amrjax.fit_mdr(truth.isolates(50, seed), truth.drugs, **SHORT, seed=seed, device=device)
        means.append(fit.posterior["mdr"].mean().item())
    true, multidrug = truth.figures()["mdr"], (truth.upper.sum(axis=1) >= 3).sum()
    return {
        "truth": true,
        "mean": np.mean(means),
        "flat_dirichlet": (50 * true + multidrug) / (50 + 2**drugs),
    }


def o157(device: str | None, lengths: dict[str, int]) -> dict[str, Any]:
    if (file := reference_file("data/narms/ecoli_o157.csv")) is None:
        return {}
    with warnings.catch_warnings(action="ignore", category=amrjax.InputWarning):
        table = amrjax.read(file)
    joint, apart = amrjax.fit_mdr(table, ["AMP", "CHL", "GEN"], **lengths, device=device), {}
    for pair in combinations(joint.drugs, 2):
        for name, alone in amrjax.fit_mdr(table, pair, device=device).summary.iloc[:3].iterrows():
            row = f"{name}[{','.join(pair)}]"
            apart[row] = (joint.summary.at[row, "mean"] - alone["mean"]) / alone["sd"]
    return {
        "status": joint.status,
        "mdr": joint.summary.loc["mdr"].to_dict(),
        "sds_from_pairwise_fits": apart,
        "finer_rule_sds": finer_rule(joint, 400),
    }


def accuracy(quick: bool, device: str | None) -> dict[str, Any]:
    figures: dict[str, Any] = {
        "likelihood": {d: likelihood(d, quick) for d in ((3,) if quick else (3, 4, 5))}
    }
    cases = {"3 drugs, 2,000": (3, 2000, None), "3 drugs, 2,000, rho 0.9": (3, 2000, 0.9)}
    cases |= {
        "3 drugs, 100,000": (3, 100_000, None),
        "4 drugs, 2,000, rho 0.8": (4, 2000, 0.8),
        "5 drugs, 500": (5, 500, None),
    }
    figures["finer_rule_sds"] = {}
    for name, (drugs, n, rho) in list(cases.items())[: 1 if quick else None]:
        truth = random_truth(drugs, "linked", 0)
        truth = replace(truth, rho=np.where(np.eye(drugs), 1, rho)) if rho else truth
        fit = amrjax.fit_mdr(truth.isolates(n, 0, 0.05), truth.drugs, **SHORT, device=device)
        figures["finer_rule_sds"][name] = finer_rule(fit, 20 if quick else 200)
    if not quick:
        figures |= {"o157": o157(device, {}), "few_data": {d: with_few_data(d, 20, device) for d in (3, 5)}}
    return figures


def coverage(quick: bool, device: str | None) -> dict[str, Any]:
    sets = {3: 1} if quick else {3: 100, 4: 60}
    return {
        f"{drugs} drugs, {kind}": intervals(drugs, kind, count, device)
        for drugs, count in sets.items()
        for kind in ("linked", "three_way")
    }
