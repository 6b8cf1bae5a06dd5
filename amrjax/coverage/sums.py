"""Each stratum's running sums over its blocks of pathogens, kept on the host or on an accelerator."""

from typing import TypeVar

import jax.numpy as jnp
import numpy as np
from jax import Array

from amrjax.coverage.packing import Run
from amrjax.runtime.programs import jit

Values = TypeVar("Values", np.ndarray, Array)
Sums = tuple[Array, Array]  # weighted [rows, regimens, draws] and total [rows, 1, draws]


class HostSums:
    """For a CPU, whose memory is the host's, and where NumPy sorts far faster than XLA selects."""

    def __init__(self, strata: int, regimens: int, simulations: int) -> None:
        self._sums = [np.zeros((strata, n, simulations), np.float32) for n in (regimens, 1)]

    def add(self, step: Sums, runs: list[Run]) -> None:
        for sums, rows in zip(self._sums, map(np.asarray, step), strict=True):
            for row, stratum, length in runs:
                sums[stratum : stratum + length] += rows[row : row + length]

    def draws(self) -> np.ndarray:
        return _ratio(*self._sums)


class DeviceSums:
    """For an accelerator. Nothing here waits for it, or crosses to the host."""

    def __init__(self, strata: int, regimens: int, simulations: int) -> None:
        self._sums = _start(strata, regimens, simulations)

    def add(self, step: Sums, runs: list[Run]) -> None:
        for run in runs:
            self._sums = _add(self._sums, step, np.array(run, np.int32))

    def draws(self) -> Array:
        return _divide(*self._sums)


def _zeros(strata: int, regimens: int, simulations: int) -> Sums:
    return jnp.zeros((strata, regimens, simulations)), jnp.zeros((strata, 1, simulations))


def _with_run(sums: Sums, step: Sums, run: Array) -> Sums:
    """Gather each stratum's row, since a scatter-add is slow on a GPU and its order is not fixed."""
    row, stratum, length = run
    place = jnp.arange(len(sums[0])) - stratum
    within = ((place >= 0) & (place < length))[:, None, None]
    weighted, total = (
        jnp.where(within, old + jnp.take(new, row + place, axis=0, mode="clip"), old)
        for old, new in zip(sums, step, strict=True)
    )
    return weighted, total


def _ratio(weighted: Values, total: Values) -> Values:
    """Divide as XLA does, so that the host rounds alike. NumPy's array is overwritten."""
    weighted *= 1 / total
    return weighted


_start = jit(_zeros, static_argnums=(0, 1, 2))
_add = jit(_with_run, donate_argnums=0)
_divide = jit(_ratio, donate_argnums=0)
