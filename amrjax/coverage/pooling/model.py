"""The hierarchical NumPyro programs that learn how alike the strata are, and their posteriors on a grid."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from numpyro.infer.util import log_density

from amrjax.runtime.devices import find_device, running_on
from amrjax.runtime.programs import jit

PATHOGEN_SD = 2.5  # of the pathogens' own logits, around that of them all
_BINS = 9
_MOST_STRATA, _MOST_PATHOGENS = 1024, 12  # the largest of each tell nearly all there is of heterogeneity


def borrowed_mix(counts: Any, mix_sd: Any) -> Any:
    """Return ``[strata, pathogens]``: the Dirichlet prior that the other strata give each one."""
    likeness, n = mix_sd**-2, counts.sum(axis=1, keepdims=True)
    effective = counts * (likeness + 1) / (likeness + n)
    present = counts.sum(axis=0, keepdims=True) > 0
    others = (effective.sum(axis=0, keepdims=True) - effective).clip(0)
    return (
        others * likeness / (likeness + others.sum(axis=1, keepdims=True)) + (present + 1e-9) / present.sum()
    )


def mix_model(counts: Array) -> None:
    """Each stratum's pathogen mix is Dirichlet around the others', with concentration 1 / mix_sd^2."""
    mix_sd = numpyro.sample("mix_sd", dist.HalfNormal(0.5))
    mix = dist.DirichletMultinomial(borrowed_mix(counts, mix_sd), counts.sum(axis=1), validate_args=False)
    with numpyro.plate("strata", len(counts)):
        numpyro.sample("counts", mix, obs=counts)


class Effects(NamedTuple):
    """The normal posterior of the pathogens' logits, and of each stratum's effect given them."""

    weight: Any  # [strata, pathogens]: each count's precision about its pathogen's and stratum's effects
    score: Any
    stratum_variance: Any  # [strata, 1]
    precision: Any  # [pathogens, pathogens]
    shift: Any  # [pathogens]: precision times mean


def effects(precision: Any, shift: Any, centre: Any, stratum_sd: Any, pathogen_sd: Any) -> Effects:
    """Integrate out all but the pathogens' logits, given a normal likelihood for each count's logit."""
    damping = 1 / (1 + precision * pathogen_sd**2)
    weight, score = precision * damping, shift * damping
    variance = stratum_sd**2 / (1 + stratum_sd**2 * weight.sum(axis=1, keepdims=True))
    own = np.eye(weight.shape[1]) * (weight.sum(axis=0, keepdims=True) + PATHOGEN_SD**-2)
    pull = (score - weight * variance * score.sum(axis=1, keepdims=True)).sum(axis=0)
    return Effects(
        weight, score, variance, own - (weight * variance).T @ weight, pull + centre / PATHOGEN_SD**2
    )


def susceptibility_model(precision: Array, shift: Array, centre: Array) -> None:
    """logit theta = the pathogen's logit + the stratum's effect + that of the pathogen in the stratum.

    Each binomial count enters as the normal likelihood of its logit that expectation propagation found,
    so the three normal effects integrate out.
    """
    stratum_sd = numpyro.sample("stratum_sd", dist.HalfNormal(1.0))
    pathogen_sd = numpyro.sample("pathogen_sd", dist.HalfNormal(1.0))
    found = effects(precision, shift, centre, stratum_sd, pathogen_sd)
    within = pathogen_sd**2 * shift * found.score - jnp.log1p(precision * pathogen_sd**2)
    strata = found.stratum_variance[:, 0] * found.score.sum(axis=1) ** 2
    strata -= jnp.log1p(stratum_sd**2 * found.weight.sum(axis=1))
    pathogens = found.shift @ jnp.linalg.solve(found.precision, found.shift)
    pathogens -= jnp.linalg.slogdet(found.precision)[1]
    numpyro.factor("covered", (within.sum() + strata.sum() + pathogens) / 2)


def most_telling(sizes: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return what cuts ``[strata, pathogens]`` to the largest, padded with zeros to one of two shapes."""
    strata = np.argsort(-sizes.sum(axis=1), kind="stable")[:_MOST_STRATA]
    pathogens = np.argsort(-sizes.sum(axis=0), kind="stable")[:_MOST_PATHOGENS]
    padding = (
        (0, (64 if len(strata) <= 64 else _MOST_STRATA) - len(strata)),
        (0, _MOST_PATHOGENS - len(pathogens)),
    )
    return lambda values: np.pad(values[np.ix_(strata, pathogens)], padding)


def _on_grid(model: Callable[..., None], arguments: tuple, points: dict[str, Array]) -> Array:
    return jax.lax.map(lambda point: log_density(model, arguments, {}, point)[0], points)


_log_densities = jit(_on_grid, static_argnames="model")


@dataclass(frozen=True)
class Marginal:
    """The posterior of a standard deviation, as a histogram."""

    edges: np.ndarray
    mass: np.ndarray

    @classmethod
    def wide(cls) -> "Marginal":
        return cls(np.linspace(0, 2, _BINS + 1), np.full(_BINS, 1 / _BINS))

    @property
    def points(self) -> np.ndarray:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @property
    def estimate(self) -> float:
        """The root mean square, so that doubt about heterogeneity means less pooling."""
        return float(np.sqrt(self.mass @ self.points**2))

    def interval(self, tail: float) -> np.ndarray:
        return np.interp([tail, 1 - tail], np.append(0, np.cumsum(self.mass)), self.edges)

    def zoomed(self) -> np.ndarray:
        """Return the edges of the next, better placed, histogram."""
        mean, step = self.mass @ self.points, self.edges[1] - self.edges[0]
        reach = max(3.5 * np.sqrt(self.mass @ (self.points - mean) ** 2), 1.5 * step, 0.003)
        beyond = 4 * step * (self.mass[[0, -1]] > 0.5)
        return np.linspace(max(mean - reach - beyond[0], 0), mean + reach + beyond[1], _BINS + 1)


def refine(model: Callable[..., None], arguments: tuple, last: dict[str, Marginal]) -> dict[str, Marginal]:
    """Evaluate ``model`` on a grid placed by the ``last`` posterior. It is small work, for the host."""
    placed = {name: Marginal(marginal.zoomed(), marginal.mass) for name, marginal in last.items()}
    grid = np.meshgrid(*(marginal.points for marginal in placed.values()), indexing="ij")
    with running_on(find_device("cpu"), float64=True):
        density = np.asarray(
            _log_densities(model, arguments, dict(zip(placed, map(np.ravel, grid), strict=True)))
        )
    mass = np.exp(density - density.max()).reshape(grid[0].shape)
    return {
        name: Marginal(marginal.edges, np.moveaxis(mass, axis, 0).reshape(_BINS, -1).sum(axis=1) / mass.sum())
        for axis, (name, marginal) in enumerate(placed.items())
    }
