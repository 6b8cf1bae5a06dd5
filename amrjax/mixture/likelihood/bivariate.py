"""The log-likelihood of a pair of drugs with the classes summed out, and its gradient.

It rests on two probabilities under a standard bivariate normal. `orthant` is fast and has a small absolute
error, which serves all but stray cells. `rectangle` keeps its relative accuracy however far out it is.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from numpy.polynomial.legendre import leggauss
from numpyro.distributions import constraints

from amrjax.mixture.cells import Cells
from amrjax.mixture.likelihood.normal import ROOT_2PI, exp, signed_tail

FAR = 1e6  # stands for infinity, so that infinity times zero never arises
_ERROR, _ERROR_SCALE, _MOST_NODES = 2e-11, 0.05, 31
# Row n is the n-point Gauss-Legendre rule, followed by nodes of no weight at the end of the range.
_ORTHANT_RULES = np.array(
    [
        [
            np.append(part, np.full(_MOST_NODES + 1 - n, fill))
            for part, fill in zip(leggauss(n), (1, 0), strict=True)
        ]
        for n in (1, *range(1, _MOST_NODES + 1))
    ]
)
_STRIP_NODES, _STRIP_WEIGHTS = leggauss(24)
_DEPTH = 17.0  # an integrand is followed until it has fallen by exp(-_DEPTH)


class Terms(NamedTuple):
    """A probability, and its derivatives as the bounds on each axis shift or stretch together, and in rho."""

    probability: Array
    shift_x: Array
    shift_y: Array
    stretch_x: Array
    stretch_y: Array
    rho: Array


def _convergence(rho: Array) -> Array:
    """The log of what each further node divides the error by, for an integrand with poles at i pi / 4."""
    return 2 * jnp.arcsinh(np.pi / 2 / jnp.maximum(jnp.abs(jnp.arctanh(rho)), 1e-3))


def _nodes_needed(rho: Array) -> Array:
    return jnp.clip(jnp.ceil(np.log(_ERROR_SCALE / _ERROR) / _convergence(rho)), 2, _MOST_NODES)


def orthant_error(rho: Array) -> Array:
    """Bound `orthant`'s absolute error."""
    return max(10 * jnp.finfo(rho.dtype).eps, 2e-13) + _ERROR_SCALE * jnp.exp(
        -_nodes_needed(rho) * _convergence(rho)
    )


def orthant(x: Array, y: Array, rho: Array) -> Terms:
    """Return P(X <= x, Y <= y), by Plackett's integral over the correlation, taken in atanh(rho)."""
    count, half = _nodes_needed(rho).astype(jnp.int32), jnp.arctanh(rho) / 2
    nodes, weights = jnp.asarray(_ORTHANT_RULES, rho.dtype)[count]
    growth = exp(half * (nodes + 1))
    weight = half * weights / (growth + 1 / growth) / np.pi
    across, along = (1 + growth**2) / 8, (1 + growth**-2) / 8
    rates = jnp.stack([weight, weight * across, weight * along, across, along], axis=1)
    gap, total = x - y, x + y
    squares = jnp.stack([gap * gap, total * total]).reshape(2, -1)

    def kernel(node: Array | int) -> Array:
        return exp(-rates[node, 3] * squares[0] - rates[node, 4] * squares[1])

    def add(node: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        # Carrying the kernel keeps XLA from computing it once for each sum.
        return state[0] + rates[node, :3, None] * state[1][None], kernel(node + 1)

    sums, last = lax.fori_loop(0, count, add, (jnp.zeros((3, gap.size), gap.dtype), kernel(0)))
    integral, by_gap, by_total = sums.reshape(3, *gap.shape)
    gaussian_x, gaussian_y = exp(-x * x / 2), exp(-y * y / 2)
    below_x, below_y = (x >= 0) - signed_tail(x, gaussian_x), (y >= 0) - signed_tail(y, gaussian_y)
    shift_x = gaussian_x * below_y / ROOT_2PI - 2 * (by_total * total + by_gap * gap)
    shift_y = gaussian_y * below_x / ROOT_2PI - 2 * (by_total * total - by_gap * gap)
    density = last.reshape(gap.shape) / (2 * np.pi * jnp.sqrt(1 - rho * rho))
    return Terms(below_x * below_y + integral, shift_x, shift_y, x * shift_x, y * shift_y, density)


def _strip(x: Array, low: Array, high: Array, log_factor: Array) -> Array:
    """Return exp(log_factor) times the normal density at ``x``, times the mass from ``low`` to ``high``."""
    level = log_factor - x * x / 2
    tails = [signed_tail(end, exp(jnp.minimum(level - end * end / 2, 1))) for end in (low, high)]
    return (tails[0] - tails[1] + jnp.where((low < 0) & (high >= 0), exp(level), 0)) / ROOT_2PI


def rectangle(x: Array, y: Array, rho: Array) -> tuple[Array, Terms]:
    """Return ``log_factor``, and exp(log_factor) times the terms of P(x[0] < X <= x[1], y[0] < Y <= y[1]).

    With X = a U + b V and Y = a U - b V, the rectangle is three trapezia whose sides slope by at most 1,
    whatever rho is. U is integrated exactly, and V numerically around each trapezium's densest point.
    """
    a, b = jnp.sqrt((1 + jnp.abs(rho)) / 2), jnp.sqrt((1 - jnp.abs(rho)) / 2)
    z = jnp.where(rho < 0, -y[::-1], y)
    kinks = (x - z) / (2 * b)
    cuts = jnp.stack([(x[0] - z[1]) / (2 * b), kinks.min(0), kinks.max(0), (x[1] - z[0]) / (2 * b)])
    first, last = cuts[:-1], cuts[1:]
    x0, x1, z0, z1 = (end[None, None] for end in (*x, *z))

    def sides(v: Array) -> tuple[Array, Array]:
        return jnp.maximum(x0 - b * v, z0 + b * v) / a, jnp.minimum(x1 - b * v, z1 + b * v) / a

    def energy(v: Array) -> Array:
        low, high = sides(v)
        return (v * v + jnp.maximum(jnp.maximum(low, -high), 0) ** 2) / 2

    # The densest point is at V = 0, or at the foot of the perpendicular to a side.
    projections = b * jnp.stack([jnp.zeros_like(x[0]), *x, *-z])
    candidates = jnp.clip(projections[:, None], first[None], last[None])
    energies = energy(candidates)
    lowest = energies.min(0)
    densest = jnp.take_along_axis(candidates, energies.argmin(0)[None], axis=0)[0]
    # The energy is convex, with curvature from 1 to 2, so its rise over a short step bounds its growth.
    step = jnp.minimum(last - first, 1 / (1 + jnp.sqrt(lowest))) / 4 + 1e-30
    rise = (energy(jnp.stack([densest - step, densest + step])) - lowest[None]) / step[None] - step[None]
    rise = jnp.maximum(rise, 0)
    half_width = 2 * _DEPTH / (jnp.sqrt(rise**2 + 2 * _DEPTH) + rise)
    start, stop = jnp.maximum(first, densest - half_width[0]), jnp.minimum(last, densest + half_width[1])

    log_factor, half = lowest.min(0), (stop - start)[None] / 2
    nodes, weights = (rule.reshape(-1, *(1,) * start.ndim) for rule in (_STRIP_NODES, _STRIP_WEIGHTS))
    v = start[None] + half * (nodes + 1)
    probability = (weights * half * _strip(v, *sides(v), log_factor[None, None])).sum((0, 1))

    root = 2 * a * b
    edge, other = jnp.stack([x, y]), jnp.stack([y, x])
    low, high = ((other[:, None, end] - rho * edge) / root for end in (0, 1))
    flux = _strip(edge, low, high, log_factor[None, None])
    shift, stretch = flux[:, 1] - flux[:, 0], (flux * edge)[:, 1] - (flux * edge)[:, 0]
    exponents = (log_factor[None] - (x * x + end[0] ** 2) / 2 for end in (low, high))
    at_low, at_high = (jnp.exp(jnp.minimum(exponent, 1)) for exponent in exponents)
    density = (at_high[1] - at_high[0] - at_low[1] + at_low[0]) / (2 * np.pi * root)
    return log_factor, Terms(probability, shift[0], shift[1], stretch[0], stretch[1], density)


def standardised(points: Array, mu: Array, sigma: Array) -> tuple[Array, Array]:
    """From ``[drugs, points]`` to two arrays that broadcast to ``[2, 2, points]``, the classes first."""
    x, y = jnp.clip((points[:, None] - mu[..., None]) / sigma[:, None, None], -FAR, FAR)
    return x[:, None], y[None]


def cell_log_ratios(weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> tuple[Array, Terms]:
    """Return, for each cell that has a count, the log of its probability over its share of the isolates.

    That ratio is near 1, so float32 keeps the digits that a million isolates multiply.
    ``weights`` are of classes 00, 01, 10 and 11, and ``mu`` is ``[drugs, components]``. Also return each
    class's terms as ``[2, 2]``, summed over the isolates, each divided by the probability of its cell.
    """
    weights, counts = weights.reshape(2, 2), jnp.asarray(cells.counts)
    share = jnp.maximum(counts, 1) / counts.sum()

    below = jnp.stack(orthant(*standardised(cells.corners, mu, sigma), rho))
    probability = cells.signs @ (weights[..., None] * below[0]).sum((0, 1))
    tolerance = jnp.maximum(jnp.where(probability > 1e-4, 1e-6, 2e-4), 1e5 * jnp.finfo(probability.dtype).eps)
    doubtful = probability * tolerance < 4 * orthant_error(rho)
    probability = jnp.where(doubtful, 1, probability)
    sums = below @ (jnp.where(doubtful, 0, counts / probability) @ cells.signs)

    def redo(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        log_ratios, sums, waiting = state
        cell = waiting.argmax()
        x, y = (
            jnp.moveaxis(jnp.broadcast_to(z, (2, 2, 2)), 2, 0)
            for z in standardised(jnp.asarray(cells.bounds)[cell], mu, sigma)
        )
        log_factors, terms = rectangle(x, y, rho)
        scaled = jnp.stack(terms) * jnp.exp(log_factors.min() - log_factors)[None]
        total = (weights * scaled[0]).sum()
        log_ratios = log_ratios.at[cell].set(jnp.log(total / share[cell]) - log_factors.min())
        return log_ratios, sums + counts[cell] / total * scaled, waiting.at[cell].set(False)

    state = jnp.log(probability / share), sums, doubtful & (counts > 0)
    log_ratios, sums, _ = lax.while_loop(lambda state: state[2].any(), redo, state)
    return log_ratios, Terms(*sums)


@jax.custom_jvp
def log_likelihood(weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> Array:
    """Return the sum over cells of count times log-probability, less a constant."""
    return cells.counts @ cell_log_ratios(weights, mu, sigma, rho, cells)[0]


@log_likelihood.defjvp
def _log_likelihood_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    weights, _, sigma, _, cells = primals
    d_weights, d_mu, d_sigma, d_rho, _ = tangents
    log_ratios, sums = cell_log_ratios(*primals)
    by_x = (sums.shift_x * d_mu[0, :, None] + sums.stretch_x * d_sigma[0]) / sigma[0]
    by_y = (sums.shift_y * d_mu[1, None, :] + sums.stretch_y * d_sigma[1]) / sigma[1]
    change = d_weights * sums.probability.ravel() + weights * (sums.rho * d_rho - by_x - by_y).ravel()
    return cells.counts @ log_ratios, change.sum()


class CensoredMixture(dist.Distribution):
    """Counts of ``cells`` under a mixture of four bivariate normals, up to a constant.

    Cells of different panels may overlap, so this is a likelihood. `simulate_mics` draws from the model.
    """

    support = constraints.independent(constraints.nonnegative, 1)
    pytree_data_fields = ("weights", "mu", "sigma", "rho", "cells")

    def __init__(self, weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> None:
        self.weights, self.mu, self.sigma, self.rho, self.cells = weights, mu, sigma, rho, cells
        super().__init__(event_shape=cells.counts.shape, validate_args=False)

    def log_prob(self, value: Array) -> Array:
        return log_likelihood(self.weights, self.mu, self.sigma, self.rho, self.cells._replace(counts=value))
