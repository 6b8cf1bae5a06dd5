"""The arithmetic of the sampler's inner loop: a counter hash, and float32 log and exp.

JAX's generator costs more than a whole Beta draw, and the special cases of its log and exp a third of one.
"""

from collections.abc import Callable
from functools import reduce
from math import prod

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import Chebyshev, Polynomial

from amrjax.runtime.arithmetic import horner


def _interpolant(function: Callable[[np.ndarray], np.ndarray], low: float, high: float) -> list[float]:
    fitted = Chebyshev.interpolate(function, 5, domain=[low, high]).convert(kind=Polynomial)
    return np.asarray(fitted.coef, float).tolist()


_LOG2_RATIO = _interpolant(lambda x: np.log2(1 + x) / x, 0.5**0.5 - 1, 2**0.5 - 1)
_EXP2 = _interpolant(np.exp2, -0.5, 0.5)
_ROUNDER = np.float32(1.5 * 2**23)  # adding this leaves the nearest whole number in the low bits


def larger(x: Array, y: Array | float) -> Array:
    """Return the maximum in one instruction, where JAX's takes three. It passes on a NaN in ``x`` only."""
    return jnp.where(y > x, y, x)


def log2(x: Array) -> Array:
    """Return the log of a positive float32, to a relative 1e-5."""
    bits = lax.bitcast_convert_type(x, jnp.int32)
    exponent = (bits - np.float32(0.5**0.5).view(np.int32)) >> 23
    fraction = lax.bitcast_convert_type(bits - (exponent << 23), jnp.float32) - 1
    return fraction * horner(_LOG2_RATIO, fraction) + exponent.astype(jnp.float32)


def exp2(x: Array) -> Array:
    """Return a power of two to a relative 3e-7, held within float32's range."""
    x = larger(jnp.where(x > 125, 125, x), -125)
    whole = lax.bitcast_convert_type(x + _ROUNDER, jnp.int32) - _ROUNDER.view(np.int32)
    bits = lax.bitcast_convert_type(horner(_EXP2, x - whole.astype(jnp.float32)), jnp.int32)
    return lax.bitcast_convert_type(bits + (whole << 23), jnp.float32)


def _mix(bits: Array) -> Array:
    """Scramble 32 bits, with multipliers from Wellons's hash prospector. The high bits are the best."""
    bits = (bits ^ (bits >> 16)) * np.uint32(0x21F0AAAD)
    return (bits ^ (bits >> 15)) * np.uint32(0x735A2D97)


def streams(key: Array, cells: tuple[int, ...]) -> Array:
    """Derive each cell's own stream from ``key``: its stride, start and salt, as ``[3, *cells]``."""
    number = 3 * jnp.arange(1, prod(cells) + 1, dtype=jnp.uint32).reshape(cells)
    words = [reduce(lambda x, y: _mix(_mix(x) ^ y), jax.random.key_data(key), number + i) for i in range(3)]
    stride, start, salt = (word ^ (word >> 15) for word in words)
    return jnp.stack([stride | 1, start, salt])


def uniform_pair(counter: Array, stream: Array) -> tuple[Array, Array]:
    """Return two uniforms on (-1, 1), ends excluded, for each place in a stream."""
    stride, start, salt = stream
    first = _mix(counter * stride + start)
    second = (first ^ (first >> 15) ^ salt) * np.uint32(0x9E3779B1)
    u, v = (lax.bitcast_convert_type(bits, jnp.int32).astype(jnp.float32) for bits in (first, second))
    scale = (1 - 2.0**-23) * 2.0**-31
    return u * scale, v * scale
