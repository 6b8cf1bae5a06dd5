"""Beta variates with no rejection loop, so that they vectorise and fuse.

For independent standard exponentials E and E',

    logit Beta(a, b) = logit Beta(a + 1, b + 1) - E / a + E' / b.

The first term has shapes above 1, where its quantile is a polynomial in a nearly normal score. The rest
is one asymmetric Laplace variate, inverted exactly. Logs are in base 2 throughout.

The uniforms come from a counter hash. With JAX's generator, WISCA takes 3.2 times as long.
"""

from collections.abc import Callable
from copy import copy
from functools import cache, reduce
from math import log, prod
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.polynomial import chebyshev, polynomial
from scipy.special import betaincinv, logit

from amrjax.runtime import xla_cpu
from amrjax.runtime.xla_cpu import horner

BLOCK = 4  # this many cells, drawn side by side, fill a CPU's pipeline
_SCORE_DEGREE = 9
_SHAPE_DEGREE = 7
_WIDEST = 2**0.5  # the spread of Beta(1, 1)


class _Unexpanded(dist.Distribution):
    """Keeps the parameters unbroadcast under a plate, so that cells are set up once. Gain: 1.2 for WISCA."""

    def expand(self, batch_shape: tuple[int, ...]) -> Self:
        expanded = copy(self)
        dist.Distribution.__init__(expanded, lax.broadcast_shapes(self.batch_shape, tuple(batch_shape)))
        return expanded


class FastBeta(_Unexpanded, dist.Beta):
    """A Beta distribution whose float32 draws hold for shapes from 0.001 to 10^7.

    With ``streams``, a whole number for each cell, a cell's draws depend on its number and not on its place.
    """

    pytree_data_fields = ("streams",)

    def __init__(
        self,
        concentration1: ArrayLike,
        concentration0: ArrayLike,
        *,
        streams: Array | None = None,
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(concentration1, concentration0, validate_args=validate_args)
        self.streams = streams

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        a, b = jnp.asarray(self.concentration1), jnp.asarray(self.concentration0)
        return _of_beta_odds(
            lambda against: 1 / (1 + against), key, b, a, self.shape(sample_shape), self.streams, unroll=True
        )


class FastGamma(_Unexpanded, dist.Gamma):
    """A Gamma distribution of rate 1, drawn as the limit of Beta odds. A shape of 0 draws 0."""

    def __init__(self, concentration: ArrayLike, *, validate_args: bool | None = None) -> None:
        super().__init__(concentration, validate_args=validate_args)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        vast, a = jnp.float32(2**50), jnp.asarray(self.concentration)
        draws = _of_beta_odds(
            lambda against: vast / against, key, vast, a, self.shape(sample_shape), unroll=False
        )
        # The division on a CPU, and the barrier elsewhere, make XLA store what every regimen will use.
        return lax.optimization_barrier(draws)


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


# With no care for NaN, each of these is one instruction on a CPU, where JAX's own take three.
def _larger(x: Array, bound: ArrayLike) -> Array:
    return jnp.where(x > bound, x, bound)


def _smaller(x: Array, bound: ArrayLike) -> Array:
    return jnp.where(x < bound, x, bound)


def _with_sign(size: Array, sign: Array) -> Array:
    bits, sign_bits = (lax.bitcast_convert_type(x, jnp.uint32) for x in (size, sign))
    return lax.bitcast_convert_type(bits | (sign_bits & np.uint32(2**31)), jnp.float32)


def _odds(counter: Array, stream: Array, constants: Array) -> Array:
    *quantile, centre, split, left_stretch, right_stretch, left_scale, right_scale = constants
    u, v = _uniform_pair(counter, stream)
    # The second term is a lower bound, and takes over where 1 - u * u rounds to 1.
    score = _with_sign(jnp.sqrt(_larger(-xla_cpu.log2(1 - u * u), u * u / log(2))), u)
    left = v < split
    exponential = xla_cpu.log2(jnp.where(left, (1 + v) * left_stretch, (1 - v) * right_stretch))
    log_odds = horner(quantile, score) + exponential * jnp.where(left, left_scale, right_scale)
    # Keeping the centre out of the exponent keeps the narrow spread of large shapes clear of rounding.
    return centre * xla_cpu.exp2(_smaller(_larger(log_odds, -125), 125), degree=5)


def _of_beta_odds(
    function: Callable[[Array], Array],
    key: Array,
    a: Array,
    b: Array,
    shape: tuple[int, ...],
    numbers: Array | None = None,
    *,
    unroll: bool,
) -> Array:
    """Return ``function`` of float32 draws of X / (1 - X), for X ~ Beta(a, b) broadcast to ``shape``.

    To ``unroll`` a leading axis of up to `BLOCK` cells is faster where the draws are summed, not stored.
    """
    full = shape or (1,)
    a, b = jnp.broadcast_arrays(*(lax.broadcast_to_rank(x, len(full)).astype(jnp.float32) for x in (a, b)))
    along = tuple(size if given == 1 else 1 for size, given in zip(full, a.shape, strict=True))
    counter = jnp.arange(prod(along), dtype=jnp.uint32).reshape(along)
    laplace = [(b - a) / (a + b), (a + b) / (2 * b), (a + b) / (2 * a), 1 / a, -1 / b]
    constants = jnp.concatenate(
        [_quantile_coefficients(a + 1, b + 1), jnp.stack([(a + 1) / (b + 1), *laplace])]
    )
    # Joining them on a CPU, and the barrier elsewhere, keep XLA from repeating this set-up for every draw.
    constants, stream = lax.optimization_barrier((constants, _streams(key, a.shape, numbers)))
    if unroll and 1 < len(a) <= BLOCK:
        return xla_cpu.unrolled(lambda *cell: function(_odds(counter[0], *cell)), stream, constants)
    return function(_odds(counter, stream, constants)).reshape(shape)


def _mix(bits: Array) -> Array:
    """Scramble 32 bits, with multipliers from Wellons's hash prospector. The high bits are the best."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x21F0AAAD)
    return (bits ^ (bits >> 15)) * np.uint32(0x735A2D97)


def _streams(key: Array, cells: tuple[int, ...], numbers: Array | None) -> Array:
    """Derive each cell's own stream from ``key``: its stride, start and salt, as ``[3, *cells]``."""
    if numbers is None:
        numbers = jnp.arange(1, prod(cells) + 1, dtype=jnp.uint32).reshape(cells)
    number = 3 * jnp.broadcast_to(numbers, cells)
    words = [reduce(lambda x, y: _mix(_mix(x) ^ y), jax.random.key_data(key), number + i) for i in range(3)]
    stride, start, salt = (word ^ (word >> 15) for word in words)
    return jnp.stack([stride | 1, start, salt])


def _uniform_pair(counter: Array, stream: Array) -> tuple[Array, Array]:
    """Return two uniforms on (-1, 1), ends excluded, for each position in a stream."""
    stride, start, salt = stream
    first = _mix(counter * stride + start)
    second = (first ^ (first >> 15) ^ salt) * np.uint32(0x9E3779B1)
    u, v = (lax.bitcast_convert_type(bits, jnp.int32).astype(jnp.float32) for bits in (first, second))
    scale = (1 - 2.0**-23) * 2.0**-31
    return u * scale, v * scale
