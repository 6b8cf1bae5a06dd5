"""The probability of a wedge under a standard normal in the plane, to the same relative error anywhere.

A line passes at a distance h from the origin, and a vertex lies on it, k from its nearest point. The wedge
is bounded by the line and by the ray from the origin, both followed outwards from the vertex. Polygons are
sums of such wedges, which are complements of Owen's T function.
"""

from functools import cache

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.polynomial import chebyshev, legendre
from scipy.special import erfcx

from amrjax.mixture.likelihood.normal import BEND, ROOT_2PI
from amrjax.runtime.xla_cpu import horner

_COS_45 = 0.5**0.5
_NEGLIGIBLE = 5e-9  # a Chebyshev coefficient that is left out


def _by_quadrature(radius: np.ndarray, cosine: np.ndarray) -> np.ndarray:
    nodes, weights = legendre.leggauss(24)
    angle = np.arccos(cosine)
    along = radius[..., None] * np.cos(angle[..., None] * (nodes + 1) / 2)
    return angle / 2 * ((1 - along * erfcx(along / 2**0.5) * ROOT_2PI / 2) @ weights)


@cache
def _coefficients() -> list[list[float]]:
    """Return a polynomial in the angle's cosine, whose coefficients are polynomials in the radius."""
    u, v = np.meshgrid(chebyshev.chebpts1(24), chebyshev.chebpts1(12), indexing="ij")
    radius, cosine = BEND * (1 + u) / (1 - u), _COS_45 + (1 - _COS_45) * (v + 1) / 2
    smooth = _by_quadrature(radius, cosine) * (radius + BEND) ** 2 / np.tan(np.arccos(cosine))
    series = chebyshev.chebfit(v[0], chebyshev.chebfit(u[:, 0], smooth, 23).T, 11)
    powers = np.zeros_like(series)
    for degree, row in enumerate(series):
        term = np.outer(*map(chebyshev.cheb2poly, (np.eye(12)[degree], chebyshev.chebtrim(row, _NEGLIGIBLE))))
        powers += np.pad(term, [(0, room) for room in np.subtract(powers.shape, term.shape)])
    return [np.trim_zeros(row, "b").tolist() for row in powers if row.any()]


def wedges(radius: Array, lines: list[tuple[Array, Array, Array]]) -> list[Array]:
    """Return the probabilities of wedges at one vertex, over the density there, to a relative 1e-8.

    Each line is its h and k, whose signs are ignored, and the product of their `mills_ratio`.
    """
    inverse = 1 / (radius + BEND)
    by_cosine = [horner(row, 1 - 2 * BEND * inverse) for row in _coefficients()]
    found = []
    for h, k, quadrant in lines:
        h, k = jnp.abs(h), jnp.abs(k)
        longer = jnp.maximum(h, k)
        cosine = 2 / (1 - _COS_45) * (longer / radius - _COS_45) - 1
        narrow = horner(by_cosine, cosine) * jnp.minimum(h, k) / longer * inverse**2
        # A wedge of over 45 degrees is a right angle less a narrow one.
        found.append(jnp.where(h <= k, narrow, quadrant - narrow))
    return found
