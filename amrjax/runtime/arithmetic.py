"""Arithmetic that both models' kernels use."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

from jax import Array


def horner(coefficients: Sequence[Any], x: Array) -> Array:
    """Evaluate a polynomial, even and odd powers apart, which halves the chain of dependent steps."""
    square = x * x
    even, odd = (reduce(lambda total, c: total * square + c, coefficients[i::2][::-1]) for i in (0, 1))
    return even + x * odd
