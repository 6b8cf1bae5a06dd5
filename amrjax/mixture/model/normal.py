"""Normal tail probabilities that keep their relative accuracy, in one branch-free formula."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from amrjax.runtime.arithmetic import horner

ROOT_2PI = (2 * np.pi) ** 0.5
_BEND = 5.0


def _smooth_ratio(t: np.ndarray) -> np.ndarray:
    x = _BEND * (1 + t) / (1 - t)
    return erfcx(x / 2**0.5) / 2 * (x + _BEND)


_RATIO = Chebyshev.interpolate(_smooth_ratio, 17).convert(kind=Polynomial).coef.tolist()
_EXP2 = Chebyshev.interpolate(np.exp2, 9, domain=[-0.5, 0.5]).convert(kind=Polynomial).coef.tolist()


def exp(x: Array) -> Array:
    """Return exp(x) to a relative 1e-13, at a third of XLA's cost. It levels off short of underflow."""
    info = jnp.finfo(x.dtype)
    x = jnp.clip(x / np.log(2).item(), info.minexp * 3 // 4, info.maxexp // 2)
    whole = jnp.round(x)
    integers = f"int{info.bits}"
    # Adding the constant leaves the whole number in the low bits, without a slow conversion.
    shifted = lax.bitcast_convert_type(whole + 1.5 * 2.0**info.nmant, integers) << info.nmant
    return lax.bitcast_convert_type(
        lax.bitcast_convert_type(horner(_EXP2, x - whole), integers) + shifted, x.dtype
    )


def signed_tail(x: Array, gaussian: Array) -> Array:
    """Return the smaller tail at ``x``, negative if it is the left, given ``gaussian`` = exp(-x^2 / 2).

    A multiple of ``gaussian`` gives that multiple of the tail, so nothing need underflow.
    """
    far = jnp.abs(x) + _BEND
    return jnp.where(x < 0, -gaussian, gaussian) * horner(_RATIO, 1 - 2 * _BEND / far) / far
