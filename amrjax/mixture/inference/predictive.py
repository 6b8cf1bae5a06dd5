"""A posterior predictive check on the grid of all the dilutions that the readings use."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import xlogy

from amrjax.mixture.cells import Counts
from amrjax.mixture.model.likelihood import standardised
from amrjax.mixture.model.rectangle import orthant
from amrjax.runtime.chunks import pad
from amrjax.runtime.devices import find_device, running_on
from amrjax.runtime.programs import jit

_DRAWS, _POINTS = 100, 128


class Check(NamedTuple):
    edges: list[np.ndarray]
    observed: np.ndarray  # on the grid; a reading that spans several cells is shared out as the model expects
    expected: np.ndarray
    p_value: float  # the chance that the model's own data deviate as much
    misfit: float  # the share of isolates that would have to move to match the expected counts


def _mixture_cdf(draws: tuple[Array, ...], points: Array) -> Array:
    def one(draw: tuple[Array, ...]) -> Array:
        weights, mu, sigma, rho = draw
        return jnp.tensordot(
            weights.reshape(2, 2), orthant(*standardised(points, mu, sigma), rho).probability
        )

    return jax.lax.map(one, draws)


_below = jit(_mixture_cdf)


def predictive_check(cells: Counts, sites: dict[str, np.ndarray], key: np.ndarray) -> Check:
    """Compare deviances of observed and replicated counts, completing censored readings from each draw."""
    edges = [np.union1d(cells.bounds[:, d], [-np.inf, np.inf]) for d in range(2)]
    points = np.stack([axis.ravel() for axis in np.meshgrid(*edges, indexing="ij")], axis=1)
    chosen = np.unravel_index(np.linspace(0, sites["rho"].size - 1, _DRAWS).astype(int), sites["rho"].shape)
    draws = tuple(sites[name][chosen] for name in ("weights", "mu", "sigma", "rho"))
    with running_on(find_device("cpu"), float64=True):
        parts = [
            _below(draws, pad(part, _POINTS).T)
            for part in np.split(points, range(_POINTS, len(points), _POINTS))
        ]
    below = np.hstack(parts)[:, : len(points)].reshape(_DRAWS, *map(len, edges))
    chance = np.diff(np.diff(below, axis=1), axis=2).clip(1e-12)

    rng, n, completed = np.random.default_rng(key), int(cells.counts.sum()), np.zeros(chance.shape)
    for count, bounds in zip(cells.counts, cells.bounds, strict=True):
        span = slice(None), *(slice(*np.searchsorted(edges[d], bounds[d])) for d in range(2))
        completed[span] += _shared_out(rng, int(count), chance[span])
    deviances = [
        xlogy(counts, counts / chance).sum(axis=(1, 2)) for counts in (completed, _shared_out(rng, n, chance))
    ]
    observed, expected = completed.mean(axis=0), n * chance.mean(axis=0)
    return Check(
        edges,
        observed,
        expected,
        float(np.mean(deviances[1] >= deviances[0])),
        float(np.abs(observed - expected).sum() / (2 * n)),
    )


def _shared_out(rng: np.random.Generator, count: int, chance: np.ndarray) -> np.ndarray:
    flat = chance.reshape(len(chance), -1)
    return rng.multinomial(count, flat / flat.sum(axis=1, keepdims=True)).reshape(chance.shape)
