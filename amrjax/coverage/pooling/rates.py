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
_STEP = 0.8  # of each update, since all counts move at once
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
    """Return logits and weights, ``[nodes, counts]``, for a normal times a binomial. Updates ``mode``."""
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


class _Propagation:
    """A normal likelihood for each count's logit, refined in turn with the two standard deviations."""

    def __init__(self, successes: np.ndarray, trials: np.ndarray) -> None:
        self.seen = np.nonzero(trials)
        self._counts, self._cut = (successes[self.seen], trials[self.seen]), most_telling(trials)
        overall = (successes.sum() + 0.5) / (trials.sum() + 1)
        # Widened so that the prior's mean rate is the overall one.
        self._centre = logit(overall) * np.sqrt(1 + 0.346 * PATHOGEN_SD**2)
        usual = (successes.sum(axis=0) + overall) / (trials.sum(axis=0) + 1)
        start = (successes + 10 * usual) / (trials + 10)
        self.precision, self._mode = trials * start * (1 - start), logit(start[self.seen])
        self.shift = self.precision * logit(start) + successes - trials * start
        self.sds = dict.fromkeys(("stratum_sd", "pathogen_sd"), Marginal.wide())

    def converge(self) -> None:
        last = np.full(len(self._mode), np.inf)
        for turn in range(_MOST_ROUNDS):
            self._fit_effects()
            prior_mean, prior_variance = self._cavity()
            self.logits, self.weights = _tilted(prior_mean, prior_variance, *self._counts, self._mode)
            now, spread = _moments(self.logits, self.weights)
            if np.sum((now - last) ** 2 / spread) <= 1e-4 * len(now) and turn >= _FEWEST_ROUNDS:
                return
            last, precision = now, np.maximum(1 / spread - 1 / prior_variance, 0)
            shift = precision * now + (now - prior_mean) / prior_variance
            self.precision[self.seen] += _STEP * (precision - self.precision[self.seen])
            self.shift[self.seen] += _STEP * (shift - self.shift[self.seen])

    def _fit_effects(self) -> None:
        telling = self._cut(self.precision), self._cut(self.shift), self._centre
        self.sds = refine(susceptibility_model, telling, self.sds)
        self.stratum_sd, self.pathogen_sd = (marginal.estimate for marginal in self.sds.values())
        self.effects = effects(self.precision, self.shift, self._centre, self.stratum_sd, self.pathogen_sd)
        self.mean, self.variance, self.covariance = _shared(self.effects)

    def _cavity(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of each logit, given everything but its own count."""
        mean, variance = self.mean[self.seen], self.variance[self.seen]
        without = 1 / (1 / variance - self.effects.weight[self.seen])
        return without * (mean / variance - self.effects.score[self.seen]), without + self.pathogen_sd**2


def pool_rates(successes: np.ndarray, trials: np.ndarray, incidence: np.ndarray) -> Rates:
    """Pool counts of ``[strata, pathogens]``. ``incidence`` weights the average that is wanted of them."""
    fit = _Propagation(successes, trials)
    fit.converge()
    rate, variance = _rates(fit)
    covariance = _covariance(fit, incidence * (rate * (1 - rate) - variance))
    return Rates(rate, variance, covariance, _outlying(fit, successes, trials, rate.mean(axis=0)), fit.sds)


def _rates(fit: _Propagation) -> tuple[np.ndarray, np.ndarray]:
    """Return each rate's mean and variance. One with no count has only the shared effects to go by."""
    sd = np.sqrt(fit.variance + fit.pathogen_sd**2)
    rate, square = np.zeros(sd.shape), np.zeros(sd.shape)
    for node, weight in zip(_NODES, _WEIGHTS / _WEIGHTS.sum(), strict=True):
        value = expit(fit.mean + sd * node)
        rate, square = rate + weight * value, square + weight * value**2
    variance = (square - rate**2).clip(0)
    rate[fit.seen], variance[fit.seen] = _moments(expit(fit.logits), fit.weights)
    return rate, variance


def _covariance(fit: _Propagation, slope: np.ndarray) -> np.ndarray:
    """Return what shared effects add to the variance of a sum with this ``slope`` in the logits."""
    slope = slope / (1 + fit.precision * fit.pathogen_sd**2)
    total = slope.sum(axis=1, keepdims=True)
    apart = slope - total * fit.effects.weight * fit.effects.stratum_variance
    from_pathogens = ((apart @ fit.covariance) * apart - slope**2 * fit.variance).sum(axis=1)
    return from_pathogens + (total**2 * fit.effects.stratum_variance)[:, 0]


def _outlying(fit: _Propagation, successes: np.ndarray, trials: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Return the strata whose successes are further from the ``usual`` rates than the model allows."""
    chance = trials * usual * (1 - usual)
    within = (chance + (chance * fit.pathogen_sd) ** 2).sum(axis=1)
    allowed = within + (chance.sum(axis=1) * fit.stratum_sd) ** 2
    return np.abs((successes - trials * usual).sum(axis=1)) > 1 + _OUTLYING * np.sqrt(allowed)
