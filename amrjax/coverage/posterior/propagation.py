"""Fits `pooled_model`: how much strata differ on a grid, and their rates by expectation propagation."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpy.polynomial.hermite_e import hermegauss
from numpyro.infer.util import log_density
from scipy.special import expit, logit

from amrjax.coverage.models import LOGIT_SD_SCALE, MIX_SD_SCALE, ORGANISM_SD, logit_centre
from amrjax.runtime.devices import Device, running_on
from amrjax.runtime.programs import jit

_BINS = 9
_MOST_STRATA, _MOST_ORGANISMS = 1024, 12  # the largest of each tell nearly all there is of heterogeneity
_NODES, _WEIGHTS = hermegauss(13)
_FEWEST_ROUNDS, _MOST_ROUNDS = 4, 40  # the grid needs a few to close in
_STEP = 0.8  # of each update, since all counts move at once
_OUTLYING = 4.0  # standard errors
_WITHOUT_FLOAT64 = ("tpu",)


def borrowed_mix(counts: Any, mix_sd: Any) -> Any:
    """Return ``[strata, organisms]``: the Dirichlet prior that the other strata give each one."""
    concentration, n = mix_sd**-2, counts.sum(axis=1, keepdims=True)
    effective = counts * (concentration + 1) / (concentration + n)
    present = counts.sum(axis=0, keepdims=True) > 0
    others = (effective.sum(axis=0, keepdims=True) - effective).clip(0)
    borrowed = others * concentration / (concentration + others.sum(axis=1, keepdims=True))
    return borrowed + (present + 1e-9) / present.sum()


def marginal_mix_model(counts: Array) -> None:
    """Each stratum's mix of organisms is Dirichlet around the others', with concentration 1 / mix_sd^2."""
    mix_sd = numpyro.sample("mix_sd", dist.HalfNormal(MIX_SD_SCALE))
    mix = dist.DirichletMultinomial(borrowed_mix(counts, mix_sd), counts.sum(axis=1), validate_args=False)
    with numpyro.plate("strata", len(counts)):
        numpyro.sample("counts", mix, obs=counts)


class Effects(NamedTuple):
    """The normal posterior of the organisms' logits, and of each stratum's effect given them."""

    weight: Any  # [strata, organisms]: each count's precision about its organism's and stratum's effects
    score: Any
    stratum_variance: Any  # [strata, 1]
    precision: Any  # [organisms, organisms]
    shift: Any  # [organisms]: precision times mean


def integrate_effects(precision: Any, shift: Any, centre: Any, stratum_sd: Any, pathogen_sd: Any) -> Effects:
    """Integrate out all but the organisms' logits, given a normal likelihood for each count's logit."""
    damping = 1 / (1 + precision * pathogen_sd**2)
    weight, score = precision * damping, shift * damping
    variance = stratum_sd**2 / (1 + stratum_sd**2 * weight.sum(axis=1, keepdims=True))
    diagonal = np.eye(weight.shape[1]) * (weight.sum(axis=0, keepdims=True) + ORGANISM_SD**-2)
    pull = (score - weight * variance * score.sum(axis=1, keepdims=True)).sum(axis=0)
    return Effects(
        weight, score, variance, diagonal - (weight * variance).T @ weight, pull + centre / ORGANISM_SD**2
    )


def marginal_susceptibility_model(precision: Array, shift: Array, centre: Array) -> None:
    """Each binomial count enters as the normal likelihood of its logit that expectation propagation found."""
    stratum_sd = numpyro.sample("stratum_sd", dist.HalfNormal(LOGIT_SD_SCALE))
    pathogen_sd = numpyro.sample("pathogen_sd", dist.HalfNormal(LOGIT_SD_SCALE))
    effects = integrate_effects(precision, shift, centre, stratum_sd, pathogen_sd)
    within = pathogen_sd**2 * shift * effects.score - jnp.log1p(precision * pathogen_sd**2)
    strata = effects.stratum_variance[:, 0] * effects.score.sum(axis=1) ** 2
    strata -= jnp.log1p(stratum_sd**2 * effects.weight.sum(axis=1))
    organisms = effects.shift @ jnp.linalg.solve(effects.precision, effects.shift)
    organisms -= jnp.linalg.slogdet(effects.precision)[1]
    numpyro.factor("covered", (within.sum() + strata.sum() + organisms) / 2)


def keep_largest(sizes: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what cuts ``[strata, organisms]`` to the largest, padded with zeros to one of two shapes."""
    strata = np.argsort(-sizes.sum(axis=1), kind="stable")[:_MOST_STRATA]
    organisms = np.argsort(-sizes.sum(axis=0), kind="stable")[:_MOST_ORGANISMS]
    rows = 64 if len(strata) <= 64 else _MOST_STRATA
    padding = (0, rows - len(strata)), (0, _MOST_ORGANISMS - len(organisms))
    return lambda values: np.pad(values[np.ix_(strata, organisms)], padding)


@dataclass(frozen=True)
class Histogram:
    """The posterior of a standard deviation."""

    edges: np.ndarray
    mass: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def estimate(self) -> float:
        """The root mean square, so that doubt about heterogeneity means less pooling."""
        return float(np.sqrt(self.mass @ self.points**2))

    def interval(self, tail: float) -> np.ndarray:
        return np.interp([tail, 1 - tail], np.append(0, np.cumsum(self.mass)), self.edges)

    def zoomed(self) -> "Histogram":
        """Return the next, better placed, bins."""
        mean, step = self.mass @ self.points, self.edges[1] - self.edges[0]
        half_width = max(3.5 * np.sqrt(self.mass @ (self.points - mean) ** 2), 1.5 * step, 0.003)
        below, above = np.where(self.mass[[0, -1]] > 0.5, 4 * step, 0)
        edges = np.linspace(max(mean - half_width - below, 0), mean + half_width + above, _BINS + 1)
        return Histogram(edges, self.mass)


WIDE = Histogram(np.linspace(0, 2, _BINS + 1), np.full(_BINS, 1 / _BINS))


def _on_grid(model: Callable[..., None], arguments: tuple, points: dict[str, Array], at_once: bool) -> Array:
    """A CPU takes the points in turn, within its cache. An accelerator takes them ``at_once``."""

    def at(point: dict[str, Array]) -> Array:
        return log_density(model, arguments, {}, point)[0]

    return jax.vmap(at)(points) if at_once else jax.lax.map(at, points)


_log_densities = jit(_on_grid, static_argnames=("model", "at_once"))


def refine(
    model: Callable[..., None], arguments: tuple, last: dict[str, Histogram], device: Device
) -> dict[str, Histogram]:
    """Evaluate ``model`` on a grid placed by the ``last`` posterior."""
    bins = {name: histogram.zoomed() for name, histogram in last.items()}
    grid = np.meshgrid(*(histogram.points for histogram in bins.values()), indexing="ij")
    points = dict(zip(bins, map(np.ravel, grid), strict=True))
    with running_on(device, float64=device.platform not in _WITHOUT_FLOAT64):
        density = np.asarray(_log_densities(model, arguments, points, device.platform != "cpu"), float)
    mass = np.exp(density - density.max()).reshape(grid[0].shape)
    return {
        name: Histogram(
            bins[name].edges, np.moveaxis(mass, axis, 0).reshape(_BINS, -1).sum(axis=1) / mass.sum()
        )
        for axis, name in enumerate(bins)
    }


def estimate_mix_sd(counts: np.ndarray, device: Device) -> Histogram:
    """Return the posterior of how much the mixes of ``[strata, organisms]`` differ."""
    largest = keep_largest(counts)
    common = largest(counts)
    totals = largest(np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape))[:, 0]
    common[:, -1] += totals - common.sum(axis=1)  # the last column stands for all the rarer ones too
    posterior = {"mix_sd": WIDE}
    for _ in range(8):
        posterior = refine(marginal_mix_model, (common,), posterior, device)
    return posterior["mix_sd"]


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

    def __init__(self, successes: np.ndarray, trials: np.ndarray, device: Device) -> None:
        self.seen, self._device = np.nonzero(trials), device
        self._counts, self._largest = (successes[self.seen], trials[self.seen]), keep_largest(trials)
        overall = (successes.sum() + 0.5) / (trials.sum() + 1)
        self._centre = logit_centre(successes.sum(), trials.sum())
        typical = (successes.sum(axis=0) + overall) / (trials.sum(axis=0) + 1)
        self._typical = self._largest(np.broadcast_to(logit(typical), trials.shape))[0]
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
        # Logits are taken from each organism's typical one. That moves the density by a constant, and spares
        # float32 the difference of large sums.
        precision, typical = self._largest(self.precision), self._typical
        largest = precision, self._largest(self.shift) - precision * typical[None], self._centre - typical
        self.sds = refine(marginal_susceptibility_model, largest, self.sds, self._device)
        self.stratum_sd, self.pathogen_sd = (sd.estimate for sd in self.sds.values())
        self.effects = integrate_effects(
            self.precision, self.shift, self._centre, self.stratum_sd, self.pathogen_sd
        )
        self.mean, self.variance, self.covariance = _shared(self.effects)

    def _cavity(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of each logit, given everything but its own count."""
        mean, variance = self.mean[self.seen], self.variance[self.seen]
        without = 1 / (1 / variance - self.effects.weight[self.seen])
        return without * (mean / variance - self.effects.score[self.seen]), without + self.pathogen_sd**2


def pool_rates(successes: np.ndarray, trials: np.ndarray, incidence: np.ndarray, device: Device) -> Rates:
    """Pool counts of ``[strata, organisms]``. ``incidence`` weights the average that is wanted of them."""
    fit = _Propagation(successes, trials, device)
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
