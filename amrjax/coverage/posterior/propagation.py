"""The pooled posterior of a binomial rate in every stratum and organism, by expectation propagation."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy.special import expit, logit

from amrjax.coverage.models import logit_centre
from amrjax.coverage.posterior.heterogeneity import (
    WIDE,
    Effects,
    Histogram,
    integrate_effects,
    keep_largest,
    marginal_susceptibility_model,
    refine,
)

_NODES, _WEIGHTS = hermegauss(13)
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 40  # the grid needs a few to close in
_STEP = 0.8  # of each update, since all counts move at once
_OUTLYING = 4.0  # standard errors


@dataclass(frozen=True)
class Rates:
    """Arrays of ``[strata, organisms]``, except where marked."""

    mean: np.ndarray
    variance: np.ndarray
    covariance: np.ndarray  # [strata]: what shared effects add to the variance of the weighted average
    outlying: np.ndarray  # [strata]: further from the others than the model allows
    heterogeneity: dict[str, Histogram]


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


def _shared(effects: Effects) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean and variance of organism plus stratum effect, and the organisms' covariance."""
    covariance, loading = np.linalg.inv(effects.precision), effects.weight * effects.stratum_variance
    organism = covariance @ effects.shift
    mean = (
        organism + (effects.stratum_variance[:, 0] * effects.score.sum(axis=1) - loading @ organism)[:, None]
    )
    crossed = loading @ covariance
    variance = np.diag(covariance) - 2 * crossed + (crossed * loading).sum(axis=1, keepdims=True)
    return mean, variance + effects.stratum_variance, covariance


class _Propagation:
    """A normal likelihood for each count's logit, refined in turn with the two standard deviations."""

    def __init__(self, successes: np.ndarray, trials: np.ndarray) -> None:
        self.seen = np.nonzero(trials)
        self._counts, self._largest = (successes[self.seen], trials[self.seen]), keep_largest(trials)
        overall = (successes.sum() + 0.5) / (trials.sum() + 1)
        self._centre = logit_centre(successes.sum(), trials.sum())
        typical = (successes.sum(axis=0) + overall) / (trials.sum(axis=0) + 1)
        start = (successes + 10 * typical) / (trials + 10)
        self.precision, self._mode = trials * start * (1 - start), logit(start[self.seen])
        self.shift = self.precision * logit(start) + successes - trials * start
        self.sds = dict.fromkeys(("stratum_sd", "pathogen_sd"), WIDE)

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
        largest = self._largest(self.precision), self._largest(self.shift), self._centre
        self.sds = refine(marginal_susceptibility_model, largest, self.sds)
        self.stratum_sd, self.pathogen_sd = (sd.estimate for sd in self.sds.values())
        self.effects = integrate_effects(
            self.precision, self.shift, self._centre, self.stratum_sd, self.pathogen_sd
        )
        self.mean, self.variance, self.covariance = _shared(self.effects)

    def _cavity(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of each logit, given everything but its organism count."""
        mean, variance = self.mean[self.seen], self.variance[self.seen]
        without = 1 / (1 / variance - self.effects.weight[self.seen])
        return without * (mean / variance - self.effects.score[self.seen]), without + self.pathogen_sd**2


def pool_rates(successes: np.ndarray, trials: np.ndarray, incidence: np.ndarray) -> Rates:
    """Pool counts of ``[strata, organisms]``. ``incidence`` weights the average that is wanted of them."""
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
    from_organisms = ((apart @ fit.covariance) * apart - slope**2 * fit.variance).sum(axis=1)
    return from_organisms + (total**2 * fit.effects.stratum_variance)[:, 0]


def _outlying(
    fit: _Propagation, successes: np.ndarray, trials: np.ndarray, typical: np.ndarray
) -> np.ndarray:
    """Return the strata whose successes are further from the ``typical`` rates than the model allows."""
    binomial = trials * typical * (1 - typical)
    within = (binomial + (binomial * fit.pathogen_sd) ** 2).sum(axis=1)
    allowed = within + (binomial.sum(axis=1) * fit.stratum_sd) ** 2
    return np.abs((successes - trials * typical).sum(axis=1)) > 1 + _OUTLYING * np.sqrt(allowed)
