"""Normal tails that keep their relative accuracy, and a normal cut to an interval, however far out."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import erfcx, ndtri_exp

from amrjax.runtime import xla_cpu
from amrjax.runtime.xla_cpu import horner, interpolant, stored

ROOT_2PI = (2 * np.pi) ** 0.5
FAR = 1e6  # stands for infinity, so that infinity times zero never arises
BEND = 4.0  # x / (x + BEND) brings the half line into a range where polynomials fit


def _smooth_ratio(t: np.ndarray) -> np.ndarray:
    x = BEND * (1 + t) / (1 - t)
    return erfcx(x / 2**0.5) * ROOT_2PI / 2 * (x + BEND)


def mills_ratio(x: Array, degree: int = 17) -> Array:
    """Return the tail beyond abs(x) over the density there, to a relative 1e-12, or 2e-10 at degree 13."""
    inverse = 1 / (jnp.abs(x) + BEND)
    return horner(interpolant(_smooth_ratio, degree), 1 - 2 * BEND * inverse) * inverse


def exp(x: Array) -> Array:
    """Return exp(x) to a relative 1e-13. It levels off short of underflow and overflow."""
    info = jnp.finfo(x.dtype)
    return xla_cpu.exp2(jnp.clip(x / np.log(2).item(), info.minexp * 3 // 4, info.maxexp // 2), degree=9)


def signed_tail(x: Array, gaussian: Array) -> Array:
    """Return the smaller tail at ``x``, negative if it is the left, given ``gaussian`` = exp(-x^2 / 2).

    A multiple of ``gaussian`` gives that multiple of the tail, so nothing need underflow.
    """
    return jnp.where(x < 0, -gaussian, gaussian) * mills_ratio(x) / ROOT_2PI


_BEYOND = 9.0  # sds past the densest point, where an open interval may as well end
_MEDIAN = np.sqrt(2 * np.log(2)).item()


def _score_over_root(t: np.ndarray) -> np.ndarray:
    """A normal score over ``root``, which is sqrt(-2 log tail), where t runs from -1 far out to 1 at 0."""
    root = _MEDIAN / ((t + 1) / 2) ** 2
    return -ndtri_exp(-(root**2) / 2) / root


_SCORE = interpolant(_score_over_root, 16)


class Truncated(NamedTuple):
    """A standard normal between two ``ends``, where its mass is ``mass`` times exp(-``log_factor``)."""

    ends: Array  # [2, ...]
    log_factor: Array
    mass: Array
    density: Array  # at the ends
    tails: Array  # beyond the ends, signed, on the scale of the mass

    @classmethod
    def between(cls, ends: Array) -> "Truncated":
        near = jnp.maximum(jnp.maximum(ends[0], -ends[1]), 0)[None]
        ends = stored(jnp.clip(ends, -near - _BEYOND, near + _BEYOND))
        gaussian = stored(exp((near - ends) * (near + ends) / 2))
        tails = signed_tail(ends, gaussian)
        mass = stored(tails[0] - tails[1] + ((ends[0] < 0) & (ends[1] >= 0)))
        return cls(ends, near[0] ** 2 / 2, mass, gaussian / (ROOT_2PI * mass[None]), tails)

    def moments(self) -> tuple[Array, Array]:
        """Return the mean and the variance."""
        (low, high), (first, second) = self.ends, self.density
        mean = first - second
        return mean, jnp.clip(1 + (low - mean) * first - (high - mean) * second, 1e-4, 1)

    def hermite(self, centre: Array, sd: Array, order: int) -> list[Array]:
        """Return the means of the Hermite polynomials He_0 to He_order in (x - centre) / sd."""
        ends, scale = (self.ends - centre[None]) / sd[None], 1 / sd
        edge, means = [0 * ends, self.density * scale[None]], [0 * sd, 1 + 0 * sd]
        for n in range(order):  # by parts
            inner = n * (scale * scale - 1) * means[-2] - centre * scale * means[-1]
            means.append(stored(inner + edge[-1][0] - edge[-1][1]))
            edge.append(stored(ends * edge[-1] - n * edge[-2]))
        return means[1:]

    def quantile(self, share: Array) -> Array:
        """Return the point with ``share`` of the mass below it, from whichever tail is the smaller."""
        below = jnp.where(self.ends[0] < 0, share * self.mass - self.tails[0], jnp.inf)
        above = jnp.where(self.ends[1] >= 0, (1 - share) * self.mass + self.tails[1], jnp.inf)
        # XLA vectorises log only in float32, which is ample for placing a point.
        tail = jnp.minimum(below, above).clip(1e-30).astype(jnp.float32)
        root = jnp.sqrt(2 * (self.log_factor - jnp.log(tail)))
        score = root * horner(_SCORE, 2 * jnp.sqrt(_MEDIAN / root) - 1)
        return jnp.clip(jnp.where(below < above, -score, score), self.ends[0], self.ends[1])
