"""Beta variates with no rejection loop, so that they vectorise and fuse.

For independent standard exponentials E and E',

    logit Beta(a, b) = logit Beta(a + 1, b + 1) - E / a + E' / b.

The first term has shapes above 1, where its quantile is a polynomial in a nearly normal score. The rest
is one asymmetric Laplace variate, inverted exactly. Logs are in base 2 throughout.
"""

from collections.abc import Callable
from functools import cache
from math import log, prod

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import chebyshev, polynomial
from scipy.special import betaincinv, logit

from amrjax.coverage.simulate.bits import exp2, larger, log2, streams, uniform_pair
from amrjax.runtime.arithmetic import horner

BLOCK = 4  # this many cells, drawn side by side, fill a CPU's pipeline
_SCORE_DEGREE = 9
_SHAPE_DEGREE = 7
_WIDEST = 2**0.5  # the spread of Beta(1, 1)


@cache
def _quantile_table() -> np.ndarray:
    """Fit the standardised quantile of logit Beta: coefficients as ``[score, spread, balance]`` powers."""
    nodes = chebyshev.chebpts1(_SHAPE_DEGREE + 1)
    spread, balance = (
        x.ravel() for x in np.meshgrid((nodes + 1) / 2 * _WIDEST, (nodes + 1) / 2, indexing="ij")
    )
    a, b = 1 / (spread**2 * (1 - balance)), 1 / (spread**2 * balance)
    score = 4.8 * chebyshev.chebpts1(48)
    tail = (1 - np.sqrt(1 - np.exp2(-(score[:, None] ** 2)))) / 2
    quantile = np.where(score[:, None] < 0, logit(betaincinv(a, b, tail)), -logit(betaincinv(b, a, tail)))
    standardised = (quantile - np.log(a / b)) / spread / log(2)
    # The weight spends accuracy where the draws fall.
    by_node = polynomial.polyfit(score, standardised, _SCORE_DEGREE, w=np.exp2(-0.3 * score**2))
    inverse = np.linalg.inv(polynomial.polyvander(nodes, _SHAPE_DEGREE))
    return inverse @ by_node.reshape(-1, len(nodes), len(nodes)) @ inverse.T


def _quantile_coefficients(a: Array, b: Array) -> Array:
    """Return, as ``[power, ...]``, the quantile polynomial of logit Beta(a, b) less log(a / b)."""
    spread = jnp.sqrt(1 / a + 1 / b)
    table = np.expand_dims(_quantile_table().T.astype(np.float32), tuple(range(-a.ndim, 0)))
    # A matrix product would round differently in batches of different sizes.
    by_spread = horner(list(table), (2 * a / (a + b) - 1)[None, None])
    return horner(list(by_spread), (2 * spread / _WIDEST - 1)[None]) * spread[None]


def _odds(counter: Array, stream: Array, constants: Array) -> Array:
    *quantile, centre, split, left_stretch, right_stretch, left_scale, right_scale = constants
    u, v = uniform_pair(counter, stream)
    # The second term is a lower bound, and takes over where 1 - u * u rounds to 1.
    score = jnp.copysign(jnp.sqrt(larger(-log2(1 - u * u), u * u / log(2))), u)
    left = v < split
    exponential = log2(jnp.where(left, (1 + v) * left_stretch, (1 - v) * right_stretch))
    # Keeping the centre out of the exponent keeps the narrow spread of large shapes clear of rounding.
    return centre * exp2(horner(quantile, score) + exponential * jnp.where(left, left_scale, right_scale))


def of_beta_odds(
    function: Callable[[Array], Array],
    key: Array,
    a: Array,
    b: Array,
    shape: tuple[int, ...],
    *,
    unroll: bool,
) -> Array:
    """Return ``function`` of float32 draws of X / (1 - X), for X ~ Beta(a, b) broadcast to ``shape``.

    To ``unroll`` a leading axis of up to `BLOCK` cells is faster where the draws are summed, not stored.
    """
    full = shape or (1,)
    a, b = jnp.broadcast_arrays(*(lax.broadcast_to_rank(x, len(full)).astype(jnp.float32) for x in (a, b)))
    along = tuple(size if own == 1 else 1 for size, own in zip(full, a.shape, strict=True))
    counter = jnp.arange(prod(along), dtype=jnp.uint32).reshape(along)
    laplace = [(b - a) / (a + b), (a + b) / (2 * b), (a + b) / (2 * a), 1 / a, -1 / b]
    constants = jnp.concatenate(
        [_quantile_coefficients(a + 1, b + 1), jnp.stack([(a + 1) / (b + 1), *laplace])]
    )
    # Joining them on a CPU, and the barrier elsewhere, keep XLA from repeating this set-up for every draw.
    constants, stream = lax.optimization_barrier((constants, streams(key, a.shape)))
    if unroll and 1 < len(a) <= BLOCK:
        return jnp.stack([function(_odds(counter[0], stream[:, i], constants[:, i])) for i in range(len(a))])
    return function(_odds(counter, stream, constants)).reshape(shape)
