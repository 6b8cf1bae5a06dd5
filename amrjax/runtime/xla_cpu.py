"""Workarounds for XLA's CPU compiler. Other devices get the plain form of all but `horner` and `inverse`.

A gain is the CPU time of a whole warm call without the workaround, over that with it, on JAX 0.10.
``python -m benchmarks workarounds`` measures them. One stays only if it, or its group, gains 1.2 or more.
The *inner loop* group (`exp2`, `unrolled`, `single_threaded` and `horner`) gains 1.45 for WISCA.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.polynomial import Chebyshev, Polynomial

from amrjax.runtime.devices import find_device


def single_threaded(platform: str) -> dict[str, Any] | None:
    """Return compiler options for a program that runs once on each core, and in AVX-512 where there is that.

    Gains for WISCA: 1.1, and 1.2.
    """
    options = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner", "xla_cpu_prefer_vector_width": 512}
    return options if platform == "cpu" else None


def small_kernels(platform: str) -> dict[str, Any] | None:
    """Return compiler options for a loop of many small kernels that runs once on each core.

    They keep `stored` values apart, keep small sums out of a vector library, and halve the time to compile.
    """
    options: dict[str, Any] = {
        "xla_disable_hlo_passes": "cse_barrier_expander,cpu-parallel-task-assigner",
        "xla_cpu_experimental_ynn_fusion_type": "",
        "xla_backend_optimization_level": 1,
        "xla_cpu_parallel_codegen_split_count": 2,
    }
    if jax.__version_info__ < (0, 11):  # later versions have only the new emitters
        options["xla_cpu_use_fusion_emitters"] = False
    return options if platform == "cpu" else None


def inverse(matrix: Array) -> tuple[Array, Array]:
    """Return a small positive definite matrix's inverse and determinant with no call to a library."""
    determinant = jnp.ones(())
    for d, unit in enumerate(np.eye(len(matrix))):
        pivot = matrix[d, d]
        column = matrix[d] - unit
        matrix = matrix - column[:, None] * column[None] / pivot - 2 * np.diag(unit)
        determinant *= pivot
    return -matrix, determinant


def stored(x: Any) -> Array:
    """Return ``x``, computed once and not again for each use, in a program compiled as `small_kernels`."""
    return lax.optimization_barrier(x) if _on_cpu() else x


def sum_by_index(values: Array, index: Array, size: int) -> Array:
    """Sum the ``values`` that have each ``index`` up to ``size``."""
    if _on_cpu():
        return jnp.zeros(size, values.dtype).at[index].add(values, mode="drop", wrap_negative_indices=False)
    # A GPU would scatter them in no fixed order, and two runs would then differ.
    return jnp.where(index.reshape(1, -1) == jnp.arange(size)[:, None], values.reshape(1, -1), 0).sum(1)


def _on_cpu() -> bool:
    return find_device(None).platform == "cpu"


def unrolled(function: Callable[..., Array], *arrays: Array) -> Array:
    """Map ``function`` over a short second axis, side by side, to fill the pipeline. Gain: 1.1 for WISCA."""
    if not _on_cpu():
        return jax.vmap(function, in_axes=1)(*arrays)
    return jnp.stack([function(*(x[:, i] for x in arrays)) for i in range(arrays[0].shape[1])])


def horner(coefficients: Sequence[Any], x: Array) -> Array:
    """Evaluate a polynomial, even and odd powers apart. Gain: 1.04 for WISCA."""
    square = x * x
    even, odd = (reduce(lambda total, c: total * square + c, coefficients[i::2][::-1]) for i in (0, 1))
    return even + x * odd


@cache
def interpolant(function: Callable[[Any], Any], degree: int, low: float = -1, high: float = 1) -> list[Any]:
    """Return the coefficients of a polynomial close to ``function`` from ``low`` to ``high``."""
    return Chebyshev.interpolate(function, degree, domain=[low, high]).convert(kind=Polynomial).coef.tolist()


def exp2(x: Array, degree: int) -> Array:
    """Return a power of two, which must be a normal float. Gain: 1.1 for WISCA.

    The relative error is 3e-7 at ``degree`` 5, and 1e-13 at 9. It has no derivative.
    """
    return _exp2_by_bits(x, degree) if _on_cpu() else jnp.exp2(x)


def _exp2_by_bits(x: Array, degree: int) -> Array:
    info, whole = jnp.finfo(x.dtype), jnp.round(x)
    integers = f"int{info.bits}"
    # Adding the constant leaves the whole number in the low bits, without a slow conversion.
    exponent = lax.bitcast_convert_type(whole + 1.5 * 2.0**info.nmant, integers) << info.nmant
    fraction = horner(interpolant(np.exp2, degree, -0.5, 0.5), x - whole)
    return lax.bitcast_convert_type(lax.bitcast_convert_type(fraction, integers) + exponent, x.dtype)


def log2(x: Array) -> Array:
    """Return the log of a float32 between 0 and 1, to a relative 1e-5. Gain: 1.3 for WISCA."""
    # A device's own log may round to 0 near 1, which a Beta's shape of 0 would multiply by infinity.
    return _log2_by_bits(x) if _on_cpu() else jnp.minimum(jnp.log2(x), -1e-30)


_LOG2_RATIO = interpolant(lambda x: np.log2(1 + x) / x, 5, 0.5**0.5 - 1, 2**0.5 - 1)


def _log2_by_bits(x: Array) -> Array:
    bits = lax.bitcast_convert_type(x, jnp.int32)
    exponent = (bits - np.float32(0.5**0.5).view(np.int32)) >> 23
    fraction = lax.bitcast_convert_type(bits - (exponent << 23), jnp.float32) - 1
    return fraction * horner(_LOG2_RATIO, fraction) + exponent.astype(jnp.float32)
