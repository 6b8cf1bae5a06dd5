"""WISCA's units of work: a stratum each, drawn with its own key and reduced at once to a few figures."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from amrjax.runtime.devices import Device
from amrjax.runtime.programs import jit

# An estimate from the compiled counts: see docs/performance.md.
WORTH_AN_ACCELERATOR = 2**22  # variates
_CPU_SHARD, _ACCELERATOR_SHARD = 10**7, 8 * 10**7  # draws of coverage: on a CPU, a second or so of work
SET_UP = 256  # fewer draws than this take as long
Draws: TypeAlias = np.ndarray | Array  # float32 [strata, regimens, draws]
# Takes draws, and the [strata, regimens] whose draws are of 1 - coverage. Gives [strata, regimens, figures].
Summary: TypeAlias = Callable[[Draws, np.ndarray], np.ndarray]

_SORTED_WHOLE = 1024  # up to this many draws, sorting them all is the fastest way to their tails
_SIGN = np.uint32(2**31)


def workload_of(pathogens: int, regimens: int, draws: int) -> float:
    """Return the size of a simulation, where 1 is the least that pays for an accelerator."""
    return pathogens * (regimens + 1) * max(draws, SET_UP) / WORTH_AN_ACCELERATOR


class Sampler(Protocol):
    """A way from a posterior to summaries of each stratum's draws of coverage."""

    @property
    def sizes(self) -> np.ndarray:
        """The number of pathogens in each stratum."""

    @property
    def n_regimens(self) -> int: ...

    def take(self, strata: np.ndarray) -> Self: ...

    def inputs(self) -> tuple[Any, Iterable[Any]]: ...

    def simulate(
        self, keys: np.ndarray, draws: int, summary: Summary, devices: list[Device], progress: bool | None
    ) -> np.ndarray: ...


@dataclass(frozen=True)
class Simulation:
    """The `Units` of WISCA and of a comparison. Their results are ``[strata, regimens, figures]``."""

    sampler: Sampler
    keys: np.ndarray
    draws: int
    summary: Summary

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def workload(self) -> float:
        return workload_of(int(self.sampler.sizes.sum()), self.sampler.n_regimens, self.draws)

    def shard_size(self, accelerator: bool) -> int:
        draws = _ACCELERATOR_SHARD if accelerator else _CPU_SHARD
        return max(1, draws // (self.sampler.n_regimens * max(self.draws, SET_UP)))

    def take(self, indices: Sequence[int]) -> Self:
        strata = np.array(indices, np.intp)
        return replace(self, sampler=self.sampler.take(strata), keys=self.keys[strata])

    def inputs(self) -> tuple[Any, Iterable[Any]]:
        shared, by_stratum = self.sampler.inputs()
        return vars(self) | {"sampler": shared, "keys": None}, zip(self.keys, by_stratum, strict=True)

    def compute(self, devices: list[Device], progress: bool | None) -> np.ndarray:
        return self.sampler.simulate(self.keys, self.draws, self.summary, devices, progress)

    def to_bytes(self, result: np.ndarray) -> bytes:
        return result.astype("<f8").tobytes()

    def from_bytes(self, contents: Sequence[bytes]) -> np.ndarray:
        return np.frombuffer(b"".join(contents), "<f8").reshape(len(self), self.sampler.n_regimens, -1)


def summarise(
    draws: Draws, complement: np.ndarray, *, tail: float | None = None, thresholds: Sequence[float] = ()
) -> np.ndarray:
    """Return the quantiles at ``tail`` and 1 - ``tail``, if given, and the share from each threshold up."""
    strata, figures = len(complement), []  # a device's draws are padded with more strata
    if tail is not None:
        last = draws.shape[-1] - 1
        below, fraction = np.divmod(np.array([tail, 1 - tail]) * last, 1)
        ranks = [min(int(rank), last) for rank in (*below, *below + 1)]
        neighbours = order_statistics(draws, ranks)[:strata].astype(float)
        low, high = np.moveaxis(
            neighbours[..., :2] + fraction * (neighbours[..., 2:] - neighbours[..., :2]), -1, 0
        )
        figures += [np.where(complement, 1 - high, low), np.where(complement, 1 - low, high)]
    for threshold in thresholds:
        reached = share(draws, low=threshold)[:strata]
        if complement.any():
            reached = np.where(complement, share(draws, high=1 - threshold)[:strata], reached)
        figures.append(reached)
    return np.stack(figures, axis=-1)


def all_draws(draws: Draws, complement: np.ndarray) -> np.ndarray:
    values = np.asarray(draws)[: len(complement)].astype(float)
    return np.subtract(1, values, out=values, where=complement[..., None])


def interval_ends(
    tails: np.ndarray, side: str, lowest: float, highest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the lower and upper ends. A one-sided interval runs to the limit of the scale."""
    lower, upper = np.moveaxis(tails.clip(lowest, highest), -1, 0)
    return np.where(side == "right", lowest, lower), np.where(side == "left", highest, upper)


def order_statistics(draws: Draws, ranks: Sequence[int]) -> np.ndarray:
    """Return the draws that would be at ``ranks`` if they were sorted. Those on the host get reordered."""
    if isinstance(draws, Array):
        return np.asarray(_select(draws, np.array(ranks, np.int32)))
    if draws.shape[-1] <= _SORTED_WHOLE:
        draws.sort()
        return draws[..., ranks]
    # Setting the two tails apart, and sorting only those, is up to twice as fast as a whole sort.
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

    def settle(bit: Array, prefix: Array) -> Array:
        ordered = jnp.where(bits < _SIGN, bits | _SIGN, ~bits)  # these integers rank as the floats do
        tried = prefix | (_SIGN >> bit.astype(jnp.uint32))
        below = jnp.stack([(ordered < value[..., None]).sum(axis=-1) for value in tried])
        return jnp.where(below <= ranks[:, None, None], tried, prefix)

    prefix = lax.fori_loop(0, 32, settle, jnp.zeros((len(ranks), *draws.shape[:-1]), jnp.uint32))
    values = lax.bitcast_convert_type(jnp.where(prefix < _SIGN, ~prefix, prefix ^ _SIGN), jnp.float32)
    return jnp.moveaxis(values, 0, -1)


_select, _count_on_device = jit(_bisect), jit(_count)
