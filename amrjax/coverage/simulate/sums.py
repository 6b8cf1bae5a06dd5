"""Each stratum's running sums over its blocks of pathogens, kept on the host or on an accelerator."""

from typing import NamedTuple, TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from amrjax.coverage.simulate.kernels import Sums
from amrjax.runtime.programs import jit

Values = TypeVar("Values", np.ndarray, Array)


class Span(NamedTuple):
    """Consecutive rows of a step, which belong to as many consecutive strata of a chunk."""

    row: int
    stratum: int
    length: int


class HostSums:
    """For a CPU, whose memory is the host's, and where NumPy sorts far faster than XLA selects."""

    def __init__(self, strata: int, regimens: int, draws: int) -> None:
        self._sums = [np.zeros((strata, n, draws), np.float32) for n in (regimens, 1)]

    def add(self, step: Sums, spans: list[Span]) -> None:
        for sums, rows in zip(self._sums, map(np.asarray, step), strict=True):
            for row, stratum, length in spans:
                sums[stratum : stratum + length] += rows[row : row + length]

    def draws(self) -> np.ndarray:
        return _ratio(*self._sums)


class DeviceSums:
    """For an accelerator. Nothing here waits for it, or crosses to the host."""

    def __init__(self, strata: int, regimens: int, draws: int) -> None:
        self._sums = jnp.zeros((strata, regimens, draws)), jnp.zeros((strata, 1, draws))

    def add(self, step: Sums, spans: list[Span]) -> None:
        for span in spans:
            self._sums = _add(self._sums, step, np.array(span, np.int32))

    def draws(self) -> Array:
        return _divide(*self._sums)


def _with_span(sums: Sums, step: Sums, span: Array) -> Sums:
    """Gather each stratum's row, since a scatter-add is slow on a GPU and its order is not fixed."""
    row, stratum, length = span
    offset = jnp.arange(len(sums[0])) - stratum
    within = ((offset >= 0) & (offset < length))[:, None, None]
    weighted, total = (
        jnp.where(within, old + jnp.take(new, row + offset, axis=0, mode="clip"), old)
        for old, new in zip(sums, step, strict=True)
    )
    return weighted, total


def _ratio(weighted: Values, total: Values) -> Values:
    """Divide as XLA does, so that the host rounds alike. NumPy's array is overwritten."""
    weighted *= 1 / total
    return weighted


_add = jit(_with_span, donate_argnums=0)
_divide = jit(_ratio, donate_argnums=0)
