"""Exact summaries along the last axis of draws, which may be on the host or on an accelerator."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from amrjax.runtime.programs import jit

Draws: TypeAlias = np.ndarray | Array  # float32 [strata, regimens, draws]
Summary: TypeAlias = Callable[[Draws], np.ndarray]  # keeps the axis of strata

_SIGN = np.uint32(2**31)


def ranked(draws: Draws, ranks: Sequence[int]) -> np.ndarray:
    """Return the draws that would be at ``ranks`` if they were sorted. Those on the host get reordered."""
    if isinstance(draws, Array):
        return np.asarray(_select(draws, np.array(ranks, np.int32)))
    # Setting the two tails apart, and sorting only those, is up to three times faster than a whole sort.
    middle = draws.shape[-1] // 2
    low = max((rank for rank in ranks if rank < middle), default=0)
    high = min((rank for rank in ranks if rank >= middle), default=draws.shape[-1] - 1)
    draws.partition(low)
    draws[..., low + 1 :].partition(high - low - 1)
    draws[..., :low].sort()
    draws[..., high + 1 :].sort()
    return draws[..., ranks]


def share(draws: Draws, low: float = -np.inf, high: float = np.inf) -> np.ndarray:
    """Return the share of the draws from ``low`` to ``high``, inclusive."""
    count = _count_on_device if isinstance(draws, Array) else _count
    return np.asarray(count(draws, np.float32(low), np.float32(high))) / draws.shape[-1]


def _count(draws: Draws, low: np.float32, high: np.float32) -> Draws:
    return ((draws >= low) & (draws <= high)).sum(axis=-1)


def _bisect(draws: Array, ranks: Array) -> Array:
    """Find each order statistic a bit at a time. Counting streams through memory, as XLA's sort does not."""
    bits = lax.bitcast_convert_type(draws, jnp.uint32)

    def settle(place: Array, found: Array) -> Array:
        ordered = jnp.where(bits < _SIGN, bits | _SIGN, ~bits)  # these integers rank as the floats do
        tried = found | (_SIGN >> place.astype(jnp.uint32))
        below = jnp.stack([(ordered < each[..., None]).sum(axis=-1) for each in tried])
        return jnp.where(below <= ranks[:, None, None], tried, found)

    found = lax.fori_loop(0, 32, settle, jnp.zeros((len(ranks), *draws.shape[:-1]), jnp.uint32))
    values = lax.bitcast_convert_type(jnp.where(found < _SIGN, ~found, found ^ _SIGN), jnp.float32)
    return jnp.moveaxis(values, 0, -1)


_select, _count_on_device = jit(_bisect), jit(_count)
