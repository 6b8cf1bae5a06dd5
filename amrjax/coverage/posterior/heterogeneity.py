"""How much strata differ: the standard deviations of `pooled_model`, with all else integrated out."""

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

from amrjax.coverage.models import LOGIT_SD_SCALE, MIX_SD_SCALE, ORGANISM_SD
from amrjax.runtime.devices import find_device, running_on
from amrjax.runtime.programs import jit

_BINS = 9
_MOST_STRATA, _MOST_ORGANISMS = 1024, 12  # the largest of each tell nearly all there is of heterogeneity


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


def _on_grid(model: Callable[..., None], arguments: tuple, points: dict[str, Array]) -> Array:
    return jax.lax.map(lambda point: log_density(model, arguments, {}, point)[0], points)


_log_densities = jit(_on_grid, static_argnames="model")


def refine(model: Callable[..., None], arguments: tuple, last: dict[str, Histogram]) -> dict[str, Histogram]:
    """Evaluate ``model`` on a grid placed by the ``last`` posterior. It is small work, for the host."""
    bins = {name: histogram.zoomed() for name, histogram in last.items()}
    grid = np.meshgrid(*(histogram.points for histogram in bins.values()), indexing="ij")
    points = dict(zip(bins, map(np.ravel, grid), strict=True))
    with running_on(find_device("cpu"), float64=True):
        density = np.asarray(_log_densities(model, arguments, points))
    mass = np.exp(density - density.max()).reshape(grid[0].shape)
    return {
        name: Histogram(
            bins[name].edges, np.moveaxis(mass, axis, 0).reshape(_BINS, -1).sum(axis=1) / mass.sum()
        )
        for axis, name in enumerate(bins)
    }


def estimate_mix_sd(counts: np.ndarray) -> Histogram:
    """Return the posterior of how much the mixes of ``[strata, organisms]`` differ."""
    largest = keep_largest(counts)
    common = largest(counts)
    totals = largest(np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape))[:, 0]
    common[:, -1] += totals - common.sum(axis=1)  # the last column stands for all the rarer ones too
    posterior = {"mix_sd": WIDE}
    for _ in range(8):
        posterior = refine(marginal_mix_model, (common,), posterior)
    return posterior["mix_sd"]
