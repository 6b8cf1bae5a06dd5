"""The pooled posterior of a binomial rate in every stratum and pathogen, by expectation propagation."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logit

from amrjax.coverage.pooling.model import (
    PATHOGEN_SD,
    Effects,
    Marginal,
    effects,
    most_telling,
    refine,
    susceptibility_model,
)

_NODES, _WEIGHTS = hermegauss(13)
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 40  # the grid needs a few to close in
_OUTLYING = 4.0  # standard errors


@dataclass(frozen=True)
class Rates:
    """Arrays of ``[strata, pathogens]``, except where marked."""

    mean: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray  # [strata]: what shared effects add to the variance of the weighted average
    outlying: np.ndarray  # [strata]: further from the others than the model allows
    heterogeneity: dict[str, Marginal]


def _tilted(
    mean: np.ndarray, variance: np.ndarray, successes: np.ndarray, trials: np.ndarray, mode: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return logits and their weights, ``[nodes, counts]``, for a normal times a binomial. Updates ``mode``."""
    for _ in range(50):
        rate = expit(mode)
        curvature = trials * rate * (1 - rate) + 1 / variance
        step = (successes - trials * rate - (mode - mean) / variance) / curvature
        mode += step / (1 + np.abs(step) / 2)
        if (step**2 * curvature).max(initial=0) < 1e-3:
            break
    x = mode + _NODES[:, None] / np.sqrt(curvature)
    density = successes * x - trials * np.logaddexp(0, x) - (x - mean) ** 2 / (2 * variance)
    weights = np.exp(density - density[len(x) // 2]) * (_WEIGHTS * np.exp(_NODES**2 / 2))[:, None]
    return x, weights / weights.sum(axis=0)


def _moments(values: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = (weights * values).sum(axis=0)
    return mean, (weights * (values - mean) ** 2).sum(axis=0)


def _shared(found: Effects) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean and variance of pathogen plus stratum effect, and the pathogens' covariance."""
    covariance, leaning = np.linalg.inv(found.precision), found.weight * found.stratum_variance
    own = covariance @ found.shift
    mean = own + (found.stratum_variance[:, 0] * found.score.sum(axis=1) - leaning @ own)[:, None]
    crossed = leaning @ covariance
    variance = np.diag(covariance) - 2 * crossed + (crossed * leaning).sum(axis=1, keepdims=True)
    return mean, variance + found.stratum_variance, covariance


def pool_rates(successes: np.ndarray, trials: np.ndarray, incidence: np.ndarray) -> Rates:
    """Pool counts of ``[strata, pathogens]``. ``incidence`` weights the average that is wanted of them."""
    seen = np.nonzero(trials)
    counts = successes[seen], trials[seen]
    overall = (successes.sum() + 0.5) / (trials.sum() + 1)
    centre = logit(overall) * np.sqrt(
        1 + 0.346 * PATHOGEN_SD**2
    )  # so that the prior's mean rate is the overall one
    usual = (successes.sum(axis=0) + overall) / (trials.sum(axis=0) + 1)
    start = (successes + 10 * usual) / (trials + 10)
    precision, mode = trials * start * (1 - start), logit(start[seen])
    shift = precision * logit(start) + successes - trials * start

    cut, last = most_telling(trials), np.inf
    sds = dict.fromkeys(("stratum_sd", "pathogen_sd"), Marginal.wide())
    for turn in range(_MOST_ROUNDS):
        sds = refine(susceptibility_model, (cut(precision), cut(shift), centre), sds)
        stratum_sd, pathogen_sd = (marginal.estimate for marginal in sds.values())
        found = effects(precision, shift, centre, stratum_sd, pathogen_sd)
        mean, variance, covariance = _shared(found)
        # What everything but its own count says of each logit.
        cavity = 1 / (1 / variance[seen] - found.weight[seen])
        prior_mean, prior_variance = (
            cavity * (mean[seen] / variance[seen] - found.score[seen]),
            cavity + pathogen_sd**2,
        )
        logits, weights = _tilted(prior_mean, prior_variance, *counts, mode)
        now, spread = _moments(logits, weights)
        if np.sum((now - last) ** 2 / spread) <= 1e-4 * len(now) and turn >= _FEWEST_ROUNDS:
            break
        last, site = now, np.maximum(1 / spread - 1 / prior_variance, 0)
        precision[seen] += 0.8 * (site - precision[seen])
        shift[seen] += 0.8 * (site * now + (now - prior_mean) / prior_variance - shift[seen])

    sd, rate, square = np.sqrt(variance + pathogen_sd**2), np.zeros(trials.shape), np.zeros(trials.shape)
    for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum(), strict=True):
        value = expit(mean + sd * node)
        rate, square = rate + weight * value, square + weight * value**2
    scatter = (square - rate**2).clip(0)
    rate[seen], scatter[seen] = _moments(expit(logits), weights)

    slope = incidence * (rate * (1 - rate) - scatter) / (1 + precision * pathogen_sd**2)
    total = slope.sum(axis=1, keepdims=True)
    apart = slope - total * found.weight * found.stratum_variance
    together = ((apart @ covariance) * apart - slope**2 * variance).sum(axis=1) + (
        total**2 * found.stratum_variance
    )[:, 0]

    expected = rate.mean(axis=0)
    chance = trials * expected * (1 - expected)
    allowed = (chance + (chance * pathogen_sd) ** 2).sum(axis=1) + (chance.sum(axis=1) * stratum_sd) ** 2
    outlying = np.abs((successes - trials * expected).sum(axis=1)) > 1 + _OUTLYING * np.sqrt(allowed)
    return Rates(rate, scatter, together, outlying, sds)
