"""Normal tail probabilities that keep their relative accuracy, in one branch-free formula."""

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.special import erfcx

from amrjax.runtime import xla_cpu

ROOT_2PI = (2 * np.pi) ** 0.5
_BEND = 5.0


def _smooth_ratio(t: np.ndarray) -> np.ndarray:
    x = _BEND * (1 + t) / (1 - t)
    return erfcx(x / 2**0.5) / 2 * (x + _BEND)


_RATIO = xla_cpu.interpolant(_smooth_ratio, 17)


def exp(x: Array) -> Array:
    """Return exp(x) to a relative 1e-13. It levels off short of underflow and overflow."""
    info = jnp.finfo(x.dtype)
    return xla_cpu.exp2(jnp.clip(x / np.log(2).item(), info.minexp * 3 // 4, info.maxexp // 2), degree=9)


def signed_tail(x: Array, gaussian: Array) -> Array:
    """Return the smaller tail at ``x``, negative if it is the left, given ``gaussian`` = exp(-x^2 / 2).

    A multiple of ``gaussian`` gives that multiple of the tail, so nothing need underflow.
    """
    far = jnp.abs(x) + _BEND
    return jnp.where(x < 0, -gaussian, gaussian) * xla_cpu.horner(_RATIO, 1 - 2 * _BEND / far) / far
