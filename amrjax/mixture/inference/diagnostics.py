"""Whether the chains converged (Vehtari and others, 2021), and whether the model predicts the counts."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpyro.diagnostics import effective_sample_size, gelman_rubin
from scipy.special import ndtri, xlogy

from amrjax.mixture.cells import CellCounts
from amrjax.mixture.likelihood.bivariate import orthant, standardised
from amrjax.report import Decimal, Note, note
from amrjax.runtime.chunks import pad
from amrjax.runtime.devices import find_device, running_on
from amrjax.runtime.programs import jit

_DRAWS, _POINTS = 100, 128


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """Replace ``[chains, draws, parameters]`` by the scores of each parameter's pooled ranks."""
    ranks = pd.DataFrame(draws.reshape(-1, draws.shape[-1])).rank().to_numpy()
    return ndtri((ranks - 3 / 8) / (len(ranks) + 1 / 4)).reshape(draws.shape)


def summarise(draws: dict[str, np.ndarray]) -> pd.DataFrame:
    """Return a row for each ``[chains, draws]`` array: mean, sd, 95% interval, bulk ESS and R-hat."""
    values = np.stack(list(draws.values()), axis=-1)
    pooled, half = values.reshape(-1, len(draws)), values.shape[1] // 2
    split = np.concatenate([values[:, :half], values[:, -half:]])
    lower, median, upper = np.quantile(pooled, [0.025, 0.5, 0.975], axis=0)
    bulk, folded = _normal_scores(split), _normal_scores(np.abs(split - median))
    with np.errstate(invalid="ignore", divide="ignore"):  # a stuck chain has no variance
        ess, r_hat = effective_sample_size(bulk), np.maximum(gelman_rubin(bulk), gelman_rubin(folded))
    most = len(pooled) * np.log10(len(pooled))
    columns = {
        "mean": pooled.mean(axis=0),
        "sd": pooled.std(axis=0, ddof=1),
        "lower": lower,
        "upper": upper,
        "ess": np.where(ess < 0, most, np.minimum(ess, most)),
        "r_hat": r_hat,
    }
    return pd.DataFrame(columns, index=list(draws))


def convergence_fault(summary: pd.DataFrame, diverging: np.ndarray) -> Note | None:
    """Say how the rows of ``summary`` fall short of convergence, if they do.

    The limits are an ESS of 400 and an R-hat of 1.01, eased to 100 and 1.04 for runs of under 1,000 draws.
    """
    needed = 400 if diverging.size >= 1000 else 100
    ess, r_hat = summary["ess"].fillna(0), summary["r_hat"].fillna(np.inf)
    if (r_hat >= 1 + 4 / needed).any():
        return note("mdr_chains_disagree", row=r_hat.idxmax(), r_hat=Decimal(r_hat.max(), ".3f"))
    if (ess < needed).any():
        return note("mdr_few_draws", row=ess.idxmin(), ess=ess.min(), needed=needed)
    if len(summary) and diverging.mean() >= 0.005:
        return note("mdr_diverged", share=Decimal(diverging.mean(), ".1%"))
    return None


class PredictiveCheck(NamedTuple):
    """Counts on the grid of all the dilutions that the readings use."""

    edges: list[np.ndarray]
    observed: np.ndarray  # a reading that spans several cells is shared out as the model expects
    expected: np.ndarray
    p_value: float  # the probability that the model's own data deviate as much
    misfit: float  # the share of isolates that would have to move to match the expected counts


def _mixture_cdf(draws: tuple[Array, ...], points: Array) -> Array:
    def one(draw: tuple[Array, ...]) -> Array:
        weights, mu, sigma, rho = draw
        by_class = orthant(*standardised(points, mu, sigma), rho).probability
        return jnp.tensordot(weights.reshape(2, 2), by_class)

    return jax.lax.map(one, draws)


_below = jit(_mixture_cdf)


def predictive_check(cells: CellCounts, sites: dict[str, np.ndarray], key: np.ndarray) -> PredictiveCheck:
    """Compare deviances of observed and replicated counts, completing censored readings from each draw."""
    edges = [np.union1d(cells.bounds[:, d], [-np.inf, np.inf]) for d in range(2)]
    points = np.stack([axis.ravel() for axis in np.meshgrid(*edges, indexing="ij")], axis=1)
    chosen = np.unravel_index(np.linspace(0, sites["rho"].size - 1, _DRAWS).astype(int), sites["rho"].shape)
    draws = tuple(sites[name][chosen] for name in ("weights", "mu", "sigma", "rho"))
    blocks = np.split(points, range(_POINTS, len(points), _POINTS))
    with running_on(find_device("cpu"), float64=True):
        parts = [_below(draws, pad(block, _POINTS).T) for block in blocks]
    below = np.hstack(parts)[:, : len(points)].reshape(_DRAWS, *map(len, edges))
    probs = np.diff(np.diff(below, axis=1), axis=2).clip(1e-12)

    rng, n, completed = np.random.default_rng(key), cells.n, np.zeros(probs.shape)
    for count, bounds in zip(cells.counts, cells.bounds, strict=True):
        span = slice(None), *(slice(*np.searchsorted(edges[d], bounds[d])) for d in range(2))
        completed[span] += _multinomial(rng, int(count), probs[span])
    replicated = _multinomial(rng, n, probs)
    deviance, of_replicate = (xlogy(x, x / probs).sum(axis=(1, 2)) for x in (completed, replicated))
    observed, expected = completed.mean(axis=0), n * probs.mean(axis=0)
    misfit = float(np.abs(observed - expected).sum() / (2 * n))
    return PredictiveCheck(edges, observed, expected, float(np.mean(of_replicate >= deviance)), misfit)


def _multinomial(rng: np.random.Generator, count: int, probs: np.ndarray) -> np.ndarray:
    flat = probs.reshape(len(probs), -1)
    return rng.multinomial(count, flat / flat.sum(axis=1, keepdims=True)).reshape(probs.shape)
