"""Whether the model predicts a pair's counts, on the grid of all the dilutions that the readings use."""

from functools import cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import gammaln, xlogy

from amrjax.mixture.cells import CellCounts, Cells
from amrjax.mixture.likelihood.bivariate import cell_probabilities
from amrjax.mixture.likelihood.normal import FAR
from amrjax.runtime.xla_cpu import stored

DRAWS = 32  # of the posterior
_SMALLEST_SIDE = 12  # steps of the grid: most panels have fewer
_LOG_COUNTS = np.linspace(-16, 6, 353)  # where a Poisson count's deviance is tabulated


class PredictiveCheck(NamedTuple):
    """Observed and expected counts, by the steps between each drug's ``edges``."""

    edges: list[np.ndarray]
    observed: np.ndarray  # a reading that spans several steps is shared out as the model expects
    expected: np.ndarray
    p_value: float  # the probability that the model's own data deviate as much
    misfit: float  # the share of isolates that would have to move to match the expected counts


class Grid(NamedTuple):
    """A pair's counts, by each drug's distinct readings. The padding is empty."""

    edges: Any  # [drugs, steps + 1]
    spans: Any  # [drugs, readings, steps]: 1 where a reading covers a step
    counts: Any  # [readings, readings]


def grid_side(cells: CellCounts) -> int:
    """Return a padded number of steps, and of readings, that holds either drug's."""
    side = _SMALLEST_SIDE
    while side < max(max(len(m.edges) - 1, len(m.bounds)) for m in cells.margins):
        side *= 2
    return side


def on_grid(cells: CellCounts, side: int) -> Grid:
    grid = Grid(np.full((2, side + 1), np.inf), np.zeros((2, side, side)), np.zeros((side, side)))
    for drug, margin in enumerate(cells.margins):
        edges, (low, high) = margin.edges, margin.bounds.T[..., None]
        grid.edges[drug, : len(edges)] = edges
        grid.spans[drug, : len(low), : len(edges) - 1] = (low <= edges[:-1]) & (edges[1:] <= high)
    grid.counts[tuple(margin.of_cell for margin in cells.margins)] = cells.counts
    return grid


@cache
def _deviance_table() -> np.ndarray:
    """Return the mean and the variance of half a Poisson count's deviance, for each of `_LOG_COUNTS`."""
    count, mean = np.arange(600)[:, None], np.exp(_LOG_COUNTS)
    mass, deviance = (
        np.exp(count * _LOG_COUNTS - mean - gammaln(count + 1)),
        xlogy(count, count / mean) - count + mean,
    )
    first, second = (mass * deviance).sum(0), (mass * deviance**2).sum(0)
    return np.stack([first, second - first**2], axis=1)


def _by_chance(expected: Array) -> tuple[Array, Array]:
    """Return the mean and the variance of half the deviance of Poisson counts."""
    spacing = float(_LOG_COUNTS[1] - _LOG_COUNTS[0])
    at = jnp.clip((jnp.log(expected) - float(_LOG_COUNTS[0])) / spacing, 0, len(_LOG_COUNTS) - 1.001)
    below, above = (jnp.asarray(_deviance_table(), float)[at.astype(jnp.int32) + step] for step in (0, 1))
    found = below + (at % 1)[..., None] * (above - below)
    return found[..., 0], found[..., 1]


def _grid_cells(edges: Array) -> Cells:
    side = edges.shape[1] - 1
    first, second = np.indices((side, side)).reshape(2, -1)
    bounds = jnp.stack([jnp.stack([edges[0, first + end], edges[1, second + end]]) for end in (0, 1)])
    # Corner i is cell i's upper one.
    corner_of = [
        np.where((first >= a) & (second >= b), (first - a) * side + second - b, -1)
        for a in (1, 0)
        for b in (1, 0)
    ]
    return Cells(None, None, bounds, bounds[1], np.array(corner_of, np.int32), None)


def predict(grid: Grid, draws: tuple[Array, ...]) -> tuple[Array, ...]:
    """Return the observed and the expected counts and the p-value, from draws of weights, mu, sigma and rho.

    The counts' deviance is set against that of a replicate, whose mean and variance are known, so nothing
    is simulated. A reading that spans several steps adds what sharing it out at random would.
    """
    cells, n = _grid_cells(jnp.clip(grid.edges, -FAR, FAR)), grid.counts.sum()
    first, second = grid.spans

    def one(draw: tuple[Array, ...]) -> tuple[Array, Array, Array]:
        weights, mu, sigma, rho = draw
        probability = cell_probabilities(weights, mu, sigma, rho, cells).reshape(grid.counts.shape)
        probability = stored(jnp.where(probability > 1e-12, probability, 1e-12))
        of_reading = jnp.maximum(first @ probability @ second.T, 1e-12)
        observed = probability * (first.T @ (grid.counts / of_reading) @ second)
        # The share of each step's count that is due to chance in the sharing out.
        certain = probability**2 * (first.T @ (grid.counts / of_reading**2) @ second)
        unsure = jnp.where(observed > 0, 1 - certain / observed, 0).clip(0, 1)
        means, variances = _by_chance(stored(jnp.stack([n * probability, observed])))
        deviance = (jax.scipy.special.xlogy(observed, observed / (n * probability)) + unsure * means[1]).sum()
        # The total is fixed, which takes away a degree of freedom.
        mean = jnp.maximum(means[0].sum() - 0.5, 0.01)
        variance = jnp.maximum(variances[0].sum() - 0.5, 0.01) + (unsure * variances[1]).sum()
        # The cube root of a Gamma variable is nearly normal (Wilson and Hilferty, 1931).
        spread = variance / (9 * mean**2)
        z = (jnp.cbrt(deviance / mean) - 1 + spread) / jnp.sqrt(spread)
        return observed, n * probability, jax.scipy.special.erfc(z / 2**0.5) / 2

    return tuple(x.mean(0) for x in jax.vmap(one)(draws))


def trimmed(cells: CellCounts, observed: np.ndarray, expected: np.ndarray, p_value: float) -> PredictiveCheck:
    """Return what `predict` found, without the padding."""
    edges = [margin.edges for margin in cells.margins]
    observed, expected = (
        counts[: len(edges[0]) - 1, : len(edges[1]) - 1].astype(float) for counts in (observed, expected)
    )
    misfit = float(np.abs(observed - expected).sum() / (2 * cells.n))
    return PredictiveCheck(edges, observed, expected, float(p_value), misfit)
