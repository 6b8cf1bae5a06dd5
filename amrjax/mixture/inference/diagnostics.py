"""Summaries of chains, and whether they converged (Vehtari and others, 2021).

Draws are ``[rows, chains, room]``, of which each chain's first ``n`` count, so one program serves any ``n``.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from amrjax.runtime.xla_cpu import stored

COLUMNS = ("mean", "sd", "lower", "upper", "ess", "r_hat", "ess_tail")
_LEVELS = np.array([0.025, 0.975, 0.05, 0.95, 0.5])


def _centred(series: Array, n: Array) -> tuple[Array, Array]:
    """Return the first ``n`` along the last axis less their mean, followed by zeros, and that mean."""
    counts = lax.broadcast_to_rank(jnp.arange(series.shape[-1]) < n, series.ndim)
    mean = jnp.where(counts, series, 0).sum(-1) / n.astype(series.dtype)
    return jnp.where(counts, series - mean[..., None], 0), mean


def _ess_and_r_hat(series: Array, n: Array) -> tuple[Array, Array]:
    """Judge ``[..., chains, room]`` by the halves of its chains. Either is NaN if nothing varies."""
    room, half = series.shape[-1] // 2, n // 2
    halves = jnp.concatenate([series[..., :room], lax.dynamic_slice_in_dim(series, n - half, room, -1)], -2)
    centred, means = _centred(stored(halves), half)
    length = half.astype(series.dtype)
    spectrum = jnp.fft.rfft(centred, 2 * room)
    power = (spectrum.real**2 + spectrum.imag**2).mean(-2)
    autocovariance = jnp.fft.irfft(power)[..., :room] / length
    within = autocovariance[..., 0] * length / (length - 1)
    variance = autocovariance[..., 0] + means.var(-1, ddof=1)
    lag = lax.broadcast_to_rank(jnp.arange(room), within.ndim + 1)
    correlation = jnp.where(lag == 0, 1, 1 - (within[..., None] - autocovariance) / variance[..., None])
    # Geyer's rule: sums of two neighbours count while they are positive, and may only fall.
    pairs = jnp.where(lag < half, correlation, 0).reshape(*within.shape, -1, 2).sum(-1)
    time = 2 * jnp.maximum(lax.cummin(pairs, pairs.ndim - 1), 0).sum(-1) - 1
    total = length * means.shape[-1]
    ess = total / jnp.maximum(time, 1 / jnp.log10(total))
    return jnp.where(variance > 1e-9, ess, jnp.nan), jnp.where(
        variance > 1e-9, variance / within, jnp.nan
    ) ** 0.5


def summarise(draws: Array, n: Array) -> Array:
    """Return ``[rows, COLUMNS]``: the mean, the sd, the 95% interval, and the rank-normalised diagnostics."""
    rows, chains, room = draws.shape
    total = (chains * n).astype(float)
    centred, means = _centred(draws, n)
    mean = means.mean(-1)
    scatter = (centred**2).sum((1, 2)) + n * ((means - mean[:, None]) ** 2).sum(-1)

    ordered = jnp.sort(
        jnp.where(jnp.arange(room)[None, None] < n, draws, jnp.inf).reshape(rows, -1), stable=False
    )
    at = jnp.asarray(_LEVELS, float) * (total - 1)
    below, above = (ordered[:, at.astype(jnp.int32) + step] for step in (0, 1))
    lower, upper, low, high, median = (below + (at % 1)[None] * (above - below)).T

    # The draws that are nearer the median than this one lie between it and its mirror image.
    mirrored = jnp.stack([draws, 2 * median[:, None, None] - draws], axis=1)
    rank, of_mirror = jax.vmap(jnp.searchsorted, out_axes=1)(ordered, mirrored)
    ranks = jnp.stack([rank, jnp.minimum(jnp.abs(rank - of_mirror), chains * n - 1)])
    shares = ((ranks + 5 / 8) / (total + 1 / 4)).astype(jnp.float32)
    in_tails = jnp.stack([draws <= end[:, None, None] for end in (low, high)]).astype(jnp.float32)
    ess, r_hat = _ess_and_r_hat(stored(jnp.concatenate([stored(lax.erf_inv(2 * shares - 1)), in_tails])), n)
    sd = jnp.sqrt(scatter / (total - 1))
    return jnp.stack([mean, sd, lower, upper, ess[0], r_hat[:2].max(0), ess[2:].min(0)], axis=1)
