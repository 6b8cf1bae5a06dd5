"""The log-likelihood of a pair of drugs with the classes summed out, and its gradient.

A rectangle's probability under one class has three parts: 1 if it holds the class's mean, a normal tail for
each side that holds its line's densest point, and two `wedges` at each corner. None is much larger than the
whole, so a stray cell is as accurate as any other, and the work is the same whatever the parameters.

An array by class is ``[components, components, points]``. One by drug is ``[drugs, its components, the other
drug's components, points]``, and one by side has an axis of the lower and the upper end before those.
"""

from collections.abc import Iterable
from functools import reduce
from operator import add
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from amrjax.mixture.cells import Cells
from amrjax.mixture.likelihood.normal import FAR, ROOT_2PI, exp, mills_ratio
from amrjax.mixture.likelihood.wedge import wedges
from amrjax.runtime.xla_cpu import stored, sum_by_index

_DEGREE = 13  # of `mills_ratio`: finer than the wedges
_CORNER_SIGNS = np.array([[1], [-1], [-1], [1]], np.float32)


class _Corners(NamedTuple):
    """What the corners contribute, times exp(``scale``) so that nothing underflows."""

    scale: Array
    z: Array  # by drug
    density: Array  # by class
    beyond: Array  # by drug: the signed mass of the corner's line beyond it, over the density
    probability: Array  # by class


class _Rectangles(NamedTuple):
    """The cells' probabilities and their parts, times exp(``scale``)."""

    scale: Array
    probability: Array
    corners: _Corners
    factors: Array  # [4, cells]: of each corner's part
    z: Array  # by side
    flux: Array  # by side: the density of its line, if it holds the densest point
    without_corners: Array  # by class


def _standardised(values: Array, mu: Array, sigma: Array) -> Array:
    """Return ``values[drugs, points]`` in sds from each component. None is 0, where a wedge has no angle."""
    z = jnp.clip((values[:, None] - mu[..., None]) * stored(1 / sigma)[:, None, None], -FAR, FAR)
    return jnp.where(z == 0, 1e-15, z)[:, :, None]


def _of_other_drug(z: Array) -> Array:
    return jnp.flip(z, -4).swapaxes(-3, -2)


def _by_class(by_drug: Array) -> tuple[Array, Array]:
    return by_drug[0], by_drug[1].swapaxes(0, 1)


def _signed(value: Array, positive: Array) -> Array:
    return jnp.where(positive, value, -value)


def _sum(parts: Iterable[Array]) -> Array:
    """Add along a short first axis. Unlike XLA's reduction, this fuses with what is around it."""
    return reduce(add, parts)


def _least(by_class: Array) -> Array:
    return reduce(jnp.minimum, reduce(jnp.minimum, by_class))


def _corners(points: Array, mu: Array, sigma: Array, rho: Array) -> _Corners:
    z = stored(_standardised(points, mu, sigma))
    along = (_of_other_drug(z) - rho * z) * stored(1 / jnp.sqrt(1 - rho * rho))
    square = z[0] ** 2 + along[0] ** 2
    scale = stored(_least(square) / 2)
    density = stored(exp(scale[None, None] - square / 2) / (2 * np.pi))
    # The sides use the same comparison, so that a corner at its line's densest point is counted once.
    beyond = stored(_signed(mills_ratio(along, _DEGREE), _of_other_drug(z) > rho * z))
    quadrant = stored(mills_ratio(z, _DEGREE)) * jnp.abs(beyond)
    pair = wedges(jnp.sqrt(square), list(zip(*map(_by_class, (z, along, quadrant)), strict=True)))
    both = _sum(map(_signed, pair, _by_class(z * beyond > 0)))
    return _Corners(scale, z, density, beyond, stored(density * both))


def _rectangles(weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> _Rectangles:
    corners, index = _corners(cells.corners, mu, sigma, rho), jnp.asarray(cells.corner_of)
    weights = weights.reshape(mu.shape[1], -1, 1)

    def at_cells(of_corners: Array, at_infinity: float) -> Array:
        return stored(
            of_corners.at[index].get(fill_value=at_infinity, mode="fill", wrap_negative_indices=False)
        )

    z = stored(jax.vmap(_standardised, (0, None, None))(cells.bounds, mu, sigma))
    low, high = _of_other_drug(z)[:, None]
    held = (low <= rho * z) & (rho * z < high)
    inside = jnp.logical_and(*_by_class((z[0] < 0) & (z[1] > 0)))
    corner_scales = at_cells(corners.scale, FAR**2)
    nearest_side = reduce(jnp.minimum, reduce(jnp.minimum, stored(jnp.where(held, z * z / 2, FAR**2))))
    scale = stored(reduce(jnp.minimum, corner_scales, _least(jnp.where(inside, 0, nearest_side))))

    density = stored(exp(scale.reshape(1, 1, 1, 1, -1) - z * z / 2) / ROOT_2PI)
    tails = jnp.where(held, stored(_signed(density * mills_ratio(z, _DEGREE), z > 0)), 0)
    without_corners = stored(inside + _sum(_by_class(tails[0] - tails[1])))
    factors = stored(exp(scale[None] - corner_scales) * _CORNER_SIGNS)
    of_corners = at_cells(stored(_sum(_sum(weights * corners.probability))), 0)
    probability = stored(_sum(_sum(weights * without_corners)) + _sum(factors * of_corners))
    return _Rectangles(scale, probability, corners, factors, z, jnp.where(held, density, 0), without_corners)


def cell_probabilities(weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> Array:
    """``weights`` are of classes 00, 01, 10 and 11, and ``mu`` is ``[drugs, components]``."""
    found = _rectangles(weights, mu, sigma, rho, cells)
    return found.probability * exp(-found.scale)


def _total(found: _Rectangles, cells: Cells) -> Array:
    # A probability over its share is near 1, so float32 keeps the digits that a million isolates multiply.
    return (cells.counts * (jnp.log(found.probability / cells.shares) - found.scale)).sum()


@jax.custom_jvp
def log_likelihood(weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> Array:
    """Return the sum over cells of count times log-probability, less a constant."""
    return _total(_rectangles(weights, mu, sigma, rho, cells), cells)


@log_likelihood.defjvp
def _log_likelihood_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """A side's bound moves the probability by the density along it, and rho by that at the corners."""
    weights, mu, sigma, rho, cells = primals
    d_weights, d_mu, d_sigma, d_rho, _ = tangents
    found, weights = _rectangles(*primals), weights.reshape(mu.shape[1], -1, 1)
    corners, per_cell = found.corners, stored(cells.counts / found.probability)
    per_corner = sum_by_index(found.factors * per_cell[None], cells.corner_of, len(per_cell))

    def by_component(by_class: Array, by_drug: Array) -> Array:
        return _sum(jnp.moveaxis(jnp.stack([by_class, by_class.swapaxes(0, 1)]) * by_drug, 2, 0))

    density = stored(weights * corners.density * per_corner[None, None])
    low, high = (by_component(weights, flux) * per_cell[None, None] for flux in found.flux)
    flows = [stored(flow) for flow in (by_component(density, corners.beyond), low, -high)]
    distances = corners.z[:, :, 0], *found.z[:, :, :, 0]
    by_mu = _sum(flows).sum(-1)
    by_sigma = stored(_sum(flow * z for flow, z in zip(flows, distances, strict=True))).sum((1, 2))
    by_weights = corners.probability * per_corner[None, None] + found.without_corners * per_cell[None, None]
    change = (
        (stored(by_weights).sum(-1).ravel() * d_weights).sum()
        + (by_mu / sigma[:, None] * d_mu).sum()
        + (by_sigma / sigma * d_sigma).sum()
        + density.sum() / jnp.sqrt(1 - rho * rho) * d_rho
    )
    return _total(found, cells), change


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
