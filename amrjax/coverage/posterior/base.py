"""What every posterior gives: its mean, and joint draws of incidence and susceptibility."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from jax import Array

from amrjax.coverage.counts.pathogens import Pathogens
from amrjax.coverage.counts.tallies import OutcomeCounts
from amrjax.coverage.models import coverage
from amrjax.coverage.simulate.simulation import Sampler, Summary
from amrjax.report import Note
from amrjax.runtime.chunks import run_all
from amrjax.runtime.devices import Device, running_on
from amrjax.runtime.keys import as_key
from amrjax.runtime.storage import digest

MOST_UNKNOWN = 0.5  # with nothing known of more than this share of a stratum, the default gives no estimate


class Mean(NamedTuple):
    incidence: np.ndarray  # [pathogens]
    susceptibility: np.ndarray  # [pathogens, regimens]
    coverage: np.ndarray  # [strata, regimens]


@dataclass(frozen=True, kw_only=True)
class Posterior(ABC):
    """Each stratum's posterior. Its ``pathogens`` may include some that the stratum has not seen itself."""

    pathogens: Pathogens
    outcomes: OutcomeCounts  # the stratum's own, for its notes
    withheld: np.ndarray  # [strata, regimens]: too little is known for an estimate
    remarks: tuple[Note, ...] = ()  # for the caption

    @property
    @abstractmethod
    def mean(self) -> Mean: ...

    @abstractmethod
    def sample(self, key: Array, stratum: int, draws: int) -> tuple[Array, Array]:
        """Draw ``incidence[pathogens, draws]`` and ``susceptibility[pathogens, regimens, draws]`` jointly."""

    @cached_property
    def untested_share(self) -> np.ndarray:
        """``[strata, regimens]``: the incidence of the pathogens that were never tested."""
        return self.pathogens.total_where(self.outcomes.never_tested, self.mean.incidence)

    def flags(self) -> dict[str, np.ndarray]:
        """Return this posterior's own notes: their terms, and the ``[strata, regimens]`` that get each."""
        return {}

    def sampler(self, streams: np.ndarray) -> Sampler:
        """Return the way to draws of coverage. A faster one keys each regimen by its ``streams``."""
        return JointDraws(self, np.arange(len(self.withheld)))


@dataclass(frozen=True)
class JointDraws:
    """The `Sampler` of any posterior: coverage from its own draws, a stratum at a time."""

    posterior: Posterior
    strata: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.posterior.pathogens.starts)[self.strata]

    @property
    def n_regimens(self) -> int:
        return self.posterior.withheld.shape[1]

    def take(self, strata: np.ndarray) -> Self:
        return replace(self, strata=self.strata[strata])

    def inputs(self) -> tuple[Any, Iterable[Any]]:
        return digest(self.posterior), self.strata

    def simulate(
        self, keys: np.ndarray, draws: int, summary: Summary, devices: list[Device], progress: bool | None
    ) -> np.ndarray:
        def simulate(index: int) -> np.ndarray:
            with running_on(devices[index % len(devices)], float64=False):
                incidence, susceptibility = self.posterior.sample(
                    as_key(keys[index]), self.strata[index], draws
                )
                values = np.array(coverage(incidence[:, None], susceptibility))[None]
            return summary(values, np.zeros(values.shape[:2], bool))

        return np.concatenate(run_all(simulate, range(len(keys)), title="Simulating", progress=progress))


def mostly_unknown(pathogens: Pathogens, unknown: np.ndarray) -> np.ndarray:
    """Return the strata and regimens whose ``unknown`` isolates are too many for an estimate."""
    return pathogens.per_stratum(unknown) > MOST_UNKNOWN * pathogens.per_stratum(pathogens.n)[:, None]
