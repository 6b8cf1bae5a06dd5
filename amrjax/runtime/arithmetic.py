"""Arithmetic that both models' kernels use."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array


def horner(coefficients: Sequence[Any], x: Array) -> Array:
    """Evaluate a polynomial, even and odd powers apart, which halves the chain of dependent steps."""
    square = x * x
    even, odd = (reduce(lambda total, c: total * square + c, coefficients[i::2][::-1]) for i in (0, 1))
    return even + x * odd


def stored(x: Array) -> Array:
    """Return ``x``, computed once. XLA repeats cheap work for each use, but never repeats a division."""
    return x / jnp.where(jnp.isnan(x), 2, 1).astype(x.dtype)


def total(x: Array) -> Array:
    """Sum over a short first axis. This fuses with its neighbours, unlike XLA's reduction on CPU."""
    return reduce(jnp.add, list(x))


def inverse(matrix: Array) -> tuple[Array, Array]:
    """Return a small positive definite matrix's inverse and determinant, without a call into LAPACK."""
    determinant = jnp.ones(())
    for d, unit in enumerate(np.eye(len(matrix))):
        pivot = matrix[d, d]
        column = matrix[d] - unit
        matrix = matrix - column[:, None] * column[None] / pivot - 2 * np.diag(unit)
        determinant *= pivot
    return -matrix, determinant
