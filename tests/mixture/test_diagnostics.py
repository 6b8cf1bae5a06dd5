"""Summaries, the rule for running on, and the predictive check, each against a slow and plain version."""

from itertools import pairwise

import jax
import numpy as np
import pytest
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy import signal, special, stats

from amrjax.mixture.cells import CellCounts
from amrjax.mixture.inference import predictive
from amrjax.mixture.inference.diagnostics import COLUMNS, summarise
from amrjax.mixture.inference.effort import convergence_fault, first_effort

INF = np.inf


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def summary(rows, n):
    padded = np.full((len(rows), 4, 4096), 1e9)  # what lies beyond the draws must not count
    padded[..., :n] = rows
    return dict(zip(COLUMNS, np.asarray(jax.jit(summarise)(padded, n)).T, strict=True))


def slow_summary(draws):
    def halves(x):
        return np.concatenate([x[:, : x.shape[1] // 2], x[:, -(x.shape[1] // 2) :]])

    def scores(x):
        return halves(special.ndtri((stats.rankdata(x).reshape(x.shape) - 3 / 8) / (x.size + 1 / 4)))

    r_hat = max(gelman_rubin(scores(x)) for x in (draws, np.abs(draws - np.median(draws))))
    tails = [effective_sample_size(halves(1.0 * (draws <= end))) for end in np.quantile(draws, [0.05, 0.95])]
    ends = np.quantile(draws, [0.025, 0.975])
    return draws.mean(), draws.std(ddof=1), *ends, effective_sample_size(scores(draws)), r_hat, min(tails)


@pytest.mark.parametrize("n", [250, 601, 4096])
def test_summaries_agree_with_numpy_and_numpyro(n):
    noise, odd = np.random.default_rng(n).normal(size=(5, 4, n)), np.array([[1], [0], [0], [0]])
    slow = signal.lfilter([1], [1, -0.8], noise[0])
    rows = np.array([slow, np.exp(slow), noise[2], noise[3] + odd / 4, noise[4] * (1 + odd)])
    found, expected = (
        summary(rows, n),
        dict(zip(COLUMNS, np.array(list(map(slow_summary, rows))).T, strict=True)),
    )
    for column in COLUMNS:
        # NumPyro lets the second pair of autocorrelations rise above the first, and Geyer does not.
        tolerance = {"ess": 0.04, "ess_tail": 0.04, "r_hat": 5e-4}.get(column, 1e-9)
        np.testing.assert_allclose(found[column], expected[column], rtol=tolerance, err_msg=column)


def test_diagnostics_see_autocorrelation_and_chains_of_another_place_or_scale():
    noise, odd = np.random.default_rng(0).normal(size=(4, 4000)), np.array([[1], [0], [0], [0]])
    slow = signal.lfilter([1], [1, -0.8], noise)
    found = summary(np.array([slow, slow**3, noise + odd, noise * (1 + 2 * odd), 0 * noise]), 4000)
    assert (
        found["ess"][0] == pytest.approx(16000 * 0.2 / 1.8, rel=0.15) and found["ess"][1] == found["ess"][0]
    )
    assert found["r_hat"][0] < 1.01 < 1.05 < found["r_hat"][2:4].min()
    assert np.isnan(found["r_hat"][4]) and np.isnan(found["ess"][4])


def fault(ess=900, r_hat=1.0, ess_tail=900, divergences=0, draws=1000):
    return convergence_fault(["rho"], np.array([[0, 1, -2, 2, ess, r_hat, ess_tail]]), divergences, draws)


def test_each_way_of_falling_short_is_a_fault():
    assert fault() is None and fault(ess=120, r_hat=1.03, draws=500) is None and fault(divergences=4) is None
    faults = (
        fault(r_hat=1.011),
        fault(r_hat=np.nan),
        fault(ess=399),
        fault(ess_tail=399),
        fault(divergences=5),
    )
    assert [each.reason.term for each in faults] == [
        *["mdr_chains_disagree"] * 2,
        *["mdr_few_draws"] * 2,
        "mdr_diverged",
    ]


def test_chains_run_on_for_as_long_as_is_needed_and_start_again_only_if_that_cannot_help():
    effort = first_effort(4, 100, None)
    assert (effort.draws, effort.after(fault(ess=200)).draws, effort.after(fault(ess=60)).draws) == (
        250,
        500,
        1000,
    )
    assert effort.after(fault(ess=200)).attempt == 0
    shorter_steps, longer = effort.after(fault(divergences=9)), effort.after(fault(r_hat=1.5))
    assert (shorter_steps.attempt, shorter_steps.thin, longer.thin) == (
        1,
        1,
        2,
    ) and longer.accept > effort.accept
    assert longer.after(fault(r_hat=1.5)).after(fault(r_hat=1.5)) is None
    exact = first_effort(4, 100, 300).after(fault(ess=390))
    assert (exact.draws, exact.thin) == (300, 2)


def simulated_p_value(cells, edges, probabilities, rng, sets=4000):
    """Share each reading out at random, and compare the deviance with a multinomial replicate's."""
    completed = np.zeros((sets, *probabilities.shape))
    for count, bounds in zip(cells.counts, cells.bounds, strict=True):
        span = tuple(slice(*np.searchsorted(edges, ends)) for ends in bounds)
        shares = probabilities[span] / probabilities[span].sum()
        completed[:, *span] += rng.multinomial(count, shares.ravel(), sets).reshape(sets, *shares.shape)
    replicated = rng.multinomial(cells.n, probabilities.ravel(), sets).reshape(completed.shape)
    ours, theirs = (special.xlogy(x, x / probabilities).sum(axis=(1, 2)) for x in (completed, replicated))
    return completed.mean(axis=0), np.mean(theirs >= ours)


@pytest.mark.parametrize("narrow_panel", [0, 0.4])
@pytest.mark.parametrize("n", [60, 400, 5000])
def test_the_predictive_check_agrees_with_simulation(n, narrow_panel):
    mu, sigma, rho, weights = (
        np.array([[0.0, 4], [1, 4]]),
        np.array([0.7, 0.9]),
        0.4,
        np.array([0.6, 0.1, 0.1, 0.2]),
    )
    edges, covariance = np.array([-INF, *range(-1, 6), INF]), np.outer(sigma, sigma) * [[1, rho], [rho, 1]]
    centres = np.array([[a, b] for a in mu[0] for b in mu[1]])
    corners = np.stack(np.meshgrid(edges, edges, indexing="ij"), -1).clip(-50, 50)
    below = sum(
        w * stats.multivariate_normal(c, covariance).cdf(corners)
        for w, c in zip(weights, centres, strict=True)
    )
    probabilities = np.diff(np.diff(below, axis=0), axis=1).clip(1e-12)
    probabilities /= probabilities.sum()
    for seed in range(6):
        rng = np.random.default_rng([seed, n])
        noise = rng.multivariate_normal([0, 0], covariance * (1 + seed / n**0.5), n)
        step = np.searchsorted(edges, centres[rng.choice(4, n, p=weights)] + noise)
        bounds = np.stack([edges[step - 1], edges[step]], axis=-1)
        bounds[(rng.random(n) < narrow_panel)[:, None] & (bounds[..., 1] <= 1)] = -INF, 1
        bounds, counts = np.unique(bounds, axis=0, return_counts=True)
        unseen = [[step, step] for step in pairwise(edges) if not (bounds == [step, step]).all((1, 2)).any()]
        cells = CellCounts(np.pad(counts, (0, len(unseen))), np.array([*bounds, *unseen]))  # the whole grid
        draws = tuple(np.asarray(x)[None] for x in (weights, mu, sigma, rho))
        check = predictive.trimmed(
            cells, *jax.device_get(jax.jit(predictive.predict)(predictive.on_grid(cells, 12), draws))
        )
        observed, p_value = simulated_p_value(cells, edges, probabilities, rng)
        np.testing.assert_allclose(check.expected, n * probabilities, atol=1e-4 * n)
        np.testing.assert_allclose(check.observed, observed, atol=0.03 * n**0.5)
        assert check.p_value == pytest.approx(p_value, abs=0.02 + 0.15 * min(p_value, 1 - p_value))
