"""The probability of a box under a multivariate normal, with the mean and covariance within it.

Expectation propagation (Cunningham, Hennig and Lacoste-Julien, 2011) stands a Gaussian site in for each
side's interval. What the sites leave out is nearly flat, and is put back by a `series` or by `quadrature`.
Arrays end in an axis of boxes, and a box is ``[2, drugs]``: its lower ends, then its upper ones.
"""

from math import factorial, prod
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from amrjax.mixture.likelihood.normal import FAR, Truncated, exp
from amrjax.runtime.xla_cpu import inverse, stored

_SWEEPS = 2
_ORDER = 5  # of the series
_EFFECTIVE = 0.5  # sets of points: the least effective sample that the quadrature stops at


class GaussianSites(NamedTuple):
    """The normal distribution times each exp(shift x - precision x^2 / 2), and the log of its integral."""

    mean: Array
    covariance: Array
    precision: Array
    shift: Array
    log_scale: Array
    determinant: Array  # of the covariance


class Moments(NamedTuple):
    log_prob: Array
    mean: Array
    covariance: Array


class _Cavity(NamedTuple):
    """One coordinate with its site taken out and its interval put in. That scales the integral."""

    mean: Array
    sd: Array
    cut: Truncated
    exponent: Array
    factor: Array


def _cavity(mean: Array, variance: Array, precision: Array, shift: Array, ends: Array) -> _Cavity:
    growth = 1 / jnp.maximum(1 - precision * variance, 1e-5)
    centre, sd = (mean - shift * variance) * growth, jnp.sqrt(variance * growth)
    cut = Truncated.between((ends - centre[None]) / sd[None])
    exponent = ((centre / sd) ** 2 - mean**2 / variance) / 2 - cut.log_factor
    return _Cavity(centre, sd, cut, exponent, cut.mass * jnp.sqrt(growth))


def moved(mean: Array, covariance: Array, d: int, to: Array, variance: Array) -> tuple[Array, Array]:
    """Return the normal distribution whose coordinate ``d`` has this mean and variance instead."""
    slope = stored(covariance[d] * (1 / covariance[d, d])[None])
    change = stored(slope * (variance - covariance[d, d])[None])
    return stored(mean + slope * (to - mean[d])[None]), stored(covariance + slope[:, None] * change[None])


def propagate(mean: Array, covariance: Array, box: Array) -> GaussianSites:
    """Choose each site in turn, so that it moves its coordinate's mean and variance as the interval does."""

    def sweep(_: Array, state: tuple) -> tuple:
        mean, covariance, precision, shift, exponent, shrinkage = state
        for d in range(len(mean)):
            old_mean, before = mean[d], covariance[d, d]
            cavity = _cavity(old_mean, before, precision[d], shift[d], box[:, d])
            offset, share = cavity.cut.moments()
            to, after = stored(cavity.mean + cavity.sd * offset), stored(cavity.sd**2 * share)
            mean, covariance = moved(mean, covariance, d, to, after)
            new, old = 1 / after, 1 / before
            precision[d], shift[d] = precision[d] + new - old, shift[d] + to * new - old_mean * old
            exponent = stored(exponent + to * to * new - old_mean * old_mean * old)
            shrinkage = shrinkage * after * old
        return mean, covariance, precision, shift, exponent, shrinkage

    zeros, every = jnp.zeros_like(mean), jnp.broadcast_to(covariance[..., None], (len(mean), *mean.shape))
    start = mean, every, list(zeros), list(zeros), zeros[0], zeros[0] + 1
    mean, every, precision, shift, exponent, shrinkage = lax.fori_loop(0, _SWEEPS, sweep, start)
    sites = stored(jnp.stack(precision)), stored(jnp.stack(shift))
    return GaussianSites(
        mean, every, *sites, stored(exponent + jnp.log(shrinkage)) / 2, inverse(covariance)[1] * shrinkage
    )


def series(sites: GaussianSites, box: Array) -> tuple[Moments, Array]:
    """Correct the sites for each pair of coordinates by Mehler's series. Also estimate the error left."""
    drugs = len(sites.mean)
    variance = jnp.stack([sites.covariance[d, d] for d in range(drugs)])
    sd, diagonal = jnp.sqrt(variance), np.eye(drugs, dtype=bool)[..., None]
    cavity = _cavity(sites.mean, variance, sites.precision, sites.shift, box)
    h = cavity.cut.hermite((sites.mean - cavity.mean) / cavity.sd, sd / cavity.sd, _ORDER + 2)
    slopes = sites.covariance / sd[None]
    r, orders = jnp.where(diagonal, 0, slopes / sd[:, None]), range(1, _ORDER + 1)
    r = stored(r)
    others = {n: stored(sum(h[n][:, None] * r**n) * (1 / factorial(n))) for n in orders}
    value, first, second = (sum(h[n + k] * others[n] for n in orders) for k in range(3))
    across = sum(h[n + 1][:, None] * h[n + 1][None] * r**n * (1 / factorial(n)) for n in orders[:-1])
    curvature = stored(jnp.where(diagonal, stored(h[2] + second)[None], across))
    slopes = jnp.swapaxes(slopes, 0, 1)
    half = stored(sum(slopes[:, None] * curvature[:, :, None]))
    moments = Moments(
        sites.log_scale + sum(stored(cavity.exponent + value / 2)) + jnp.log(prod(cavity.factor)),
        sites.mean + sum(slopes * stored(h[1] + first)[:, None]),
        sites.covariance + sum(slopes[:, None] * half[:, :, None]),
    )
    # What is left out begins with triples of coordinates, and with the next powers of the correlations.
    # It grows as they near singularity. The constant is from trials against `quadrature`.
    misfit = jnp.sqrt(sum(h[n] ** 2 * (1 / factorial(n)) for n in orders))
    left = sum(misfit[:, None] * r**2) ** 2 + sum(misfit[:, None] * jnp.abs(r) ** 5)
    return moments, sum(stored(misfit * left)) * jnp.sqrt(prod(variance) / sites.determinant) / 10


def quadrature(
    sites: GaussianSites, box: Array, points: Array, guess: Array, tolerance: Array, fewest: Array
) -> Moments:
    """Integrate one box over ``[sets, drugs - 1, points]`` of the unit cube.

    From the ``fewest``, the sets double until the log-probability moves by less than ``tolerance``.
    """

    def add(state: tuple) -> tuple:
        _, sets, effective, last, old = state
        new, added = _integrate(sites, box, jnp.asarray(points)[sets])
        log_sum = jnp.logaddexp(old.log_prob, new.log_prob)
        share, apart = jnp.exp(new.log_prob - log_sum), new.mean - old.mean
        change = new.covariance - old.covariance + (1 - share) * apart[:, None] * apart[None]
        merged = Moments(log_sum, old.mean + share * apart, old.covariance + share * change)
        sets, effective = sets + 1, effective + added
        now, even = log_sum - jnp.log(1.0 * sets), sets & (sets - 1) == 0  # as Sobol's points then are
        unsettled = (jnp.abs(now - last) > tolerance) | (effective < _EFFECTIVE) | (sets < fewest)
        return (sets < len(points)) & (unsettled | ~even), sets, effective, jnp.where(even, now, last), merged

    nothing = Moments(guess - jnp.inf, sites.mean, sites.covariance)
    *_, now, moments = lax.while_loop(lambda state: state[0], add, (True, 0, jnp.zeros(()), guess, nothing))
    return moments._replace(log_prob=now)


def _integrate(sites: GaussianSites, box: Array, points: Array) -> tuple[Moments, Array]:
    """Return the estimates from one set of points, and the share of them that is effective.

    Each coordinate is drawn within its interval given the earlier ones (Genz, 1992), with the later ones'
    sites still in place. They lead it to where the box is, so the weights stay nearly equal in any tail.
    """
    drugs, size = len(sites.mean), points.shape[1]
    mean, covariance = jnp.broadcast_to(sites.mean[:, None], (drugs, size)), sites.covariance[..., None]
    exponent, factor = jnp.zeros(size), jnp.ones(size)
    for d in range(drugs):
        cavity = _cavity(mean[d], covariance[d, d], sites.precision[d], sites.shift[d], box[:, d, None])
        exponent, factor = stored(exponent + cavity.exponent), factor * cavity.factor
        offset, share = (cavity.cut.quantile(points[d]), 0) if d < len(points) else cavity.cut.moments()
        mean, covariance = moved(mean, covariance, d, stored(cavity.mean + cavity.sd * offset), jnp.zeros(1))
    top = exponent.max()
    weights = stored(factor * exp(exponent - top))
    mass = weights.sum()
    centre = mean @ weights / mass
    apart = mean - centre[:, None]
    last = np.diag(np.arange(drugs) == drugs - 1) * (cavity.sd**2 * share @ weights)
    spread = ((apart * weights[None]) @ apart.T + last) / mass
    moments = Moments(sites.log_scale + top + jnp.log(mass / size), centre, spread)
    return moments, mass**2 / (weights @ weights) / size


def rough_bound(means: Array, covariance: Array, box: Array) -> Array:
    """Return about the most that the log-probability can be, for ``means`` of ``[drugs, classes, boxes]``.

    A closed interval counts as a noisy reading of its middle, at 0. Open ones get Chernoff's bound.
    """
    width, drugs = box[1] - box[0], len(box[0])
    closed, rest, bound = width < FAR / 2, list(means), jnp.zeros(means.shape[1:])
    spread, heights = covariance[..., None] + jnp.zeros((1, 1, box.shape[-1])), []
    for d in range(drugs):
        gain = closed[d] / (spread[d, d] + width[d] ** 2 / 12)
        heights.append(jnp.where(closed[d], width[d] ** 2 * gain / (2 * np.pi), 1))
        slope, miss = stored(spread[d] * gain[None]), rest[d]
        bound -= gain[None] * miss**2 / 2
        rest = [row - factor[None] * miss for row, factor in zip(rest, slope, strict=True)]
        spread = stored(spread - slope[:, None] * spread[d][None])
    for d in range(drugs):
        gain = ~closed[d] / spread[d, d]
        miss = rest[d] - jnp.clip(rest[d], box[0, d][None], box[1, d][None])
        bound -= gain[None] * miss**2 / 2
        rest = [row - (factor * gain)[None] * miss for row, factor in zip(rest, spread[d], strict=True)]
    return bound + stored(jnp.log(prod(heights)))[None] / 2
