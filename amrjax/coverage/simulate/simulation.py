"""WISCA's units of work: a stratum each, drawn with its own key and reduced at once to a few figures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np

from amrjax.coverage.simulate.summaries import Summary
from amrjax.runtime.devices import Device

# An estimate: eight CPU cores draw this many variates in the 5 ms that a GPU's launches and copies take.
WORTH_AN_ACCELERATOR = 2**23
_CPU_SHARD, _ACCELERATOR_SHARD = 10**7, 8 * 10**7  # draws of coverage: on a CPU, a second or so of work
SET_UP = 256  # fewer draws than this take as long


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
        variates = int(self.sampler.sizes.sum()) * (self.sampler.n_regimens + 1) * max(self.draws, SET_UP)
        return variates / WORTH_AN_ACCELERATOR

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
