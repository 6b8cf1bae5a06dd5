"""The pooled mix of pathogens, and pooled rates laid out over it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from amrjax.coverage.outcomes import Rules
from amrjax.coverage.pooling.model import Marginal, borrowed_mix, mix_model, most_telling, refine
from amrjax.coverage.pooling.rates import Rates, pool_rates
from amrjax.coverage.posterior import variance_of_beta
from amrjax.coverage.slab import Regimen, Slab
from amrjax.coverage.tally import Pathogens, Tally
from amrjax.coverage.totals import Totals
from amrjax.errors import InputError

OTHERS = "(organisms of other strata)"
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Overall:
    """All the isolates as one stratum. Incomplete results are filled from it, as a stratum has too few."""

    slab: Slab
    source: np.ndarray  # each isolate's pathogen in its own stratum

    @classmethod
    def of(cls, tally: Tally, regimens: list[Regimen], rules: Rules) -> "Overall":
        merged, source = tally.merged()
        return cls(Slab(merged, regimens, rules), source)

    def counts(self, totals: Totals, score: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected successes, and the trials, of each stratum's pathogens."""
        values = totals.by_isolate[:, score]
        # Rounding removes the last bits, which vary with the order of the rows.
        successes = np.bincount(self.source, np.nan_to_num(values)).round(7)
        return successes, np.bincount(self.source, ~np.isnan(values))


def _mix_sd(counts: np.ndarray) -> Marginal:
    """Return the posterior of how much the mixes of ``[strata, organisms]`` differ."""
    cut = most_telling(counts)
    common = cut(counts)
    totals = cut(np.broadcast_to(counts.sum(axis=1, keepdims=True), counts.shape))[:, 0]
    common[:, -1] += totals - common.sum(axis=1)  # the last column stands for all the rarer ones too
    found = {"mix_sd": Marginal.wide()}
    for _ in range(8):
        found = refine(mix_model, (common,), found)
    return found["mix_sd"]


class Pool:
    """The pooled mix. Each stratum gains one pathogen, which stands for those that only others have seen."""

    def __init__(self, own: Pathogens) -> None:
        self.own = own
        self.organisms, self.column = np.unique(own.organism, return_inverse=True)
        self.shape = len(own.starts) - 1, len(self.organisms)
        if np.prod(self.shape) > _MOST_CELLS:
            raise InputError(
                f"Pooling takes up to {_MOST_CELLS:,} strata x organisms, "
                f"not {self.shape[0]:,} x {self.shape[1]:,}."
            )
        counts = self.dense(own.n)
        self.mix_sd = _mix_sd(counts)
        shapes = counts + borrowed_mix(counts, self.mix_sd.estimate)
        self.incidence, self._unseen = shapes / shapes.sum(axis=1, keepdims=True), shapes * (counts == 0)
        self._lacking = np.flatnonzero(self._unseen.any(axis=1))
        self.pathogens, self.old, self._new = own.including(
            self._lacking, pd.Index([OTHERS] * len(self._lacking))
        )
        self.isolates = self._placed(shapes, self._unseen.sum(axis=1))

    def dense(self, values: np.ndarray) -> np.ndarray:
        """From ``[pathogens]`` to ``[strata, organisms]``."""
        table = np.zeros(self.shape)
        table[self.own.stratum, self.column] = values
        return table

    def _placed(self, seen: np.ndarray, others: np.ndarray) -> np.ndarray:
        values = np.empty(len(self.pathogens.n))
        values[self.old], values[self._new] = seen[self.own.stratum, self.column], others[self._lacking]
        return values

    @cached_property
    def _shares(self) -> np.ndarray:
        return self.isolates / self.pathogens.per_stratum(self.isolates)[self.pathogens.stratum]

    def moments(
        self,
        successes: np.ndarray,
        trials: np.ndarray,
        fixed: np.ndarray,
        shapes: np.ndarray,
        doubt: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, Rates]:
        """Pool one rate, and return its mean and variance for each of `pathogens`.

        The organisms that are ``fixed`` keep the Beta of ``shapes``. All strata share the variance ``doubt``.
        """
        rates = pool_rates(
            self.dense(successes) * ~fixed, self.dense(trials) * ~fixed, self.incidence * ~fixed
        )
        mean = np.where(fixed, shapes[0] / shapes.sum(axis=0), rates.mean)
        variance = np.where(fixed, variance_of_beta(*shapes), rates.variance + doubt)

        others, scatter = self._of_unseen(mean, variance)
        mean, variance = self._placed(mean, others), self._placed(variance, scatter)
        # The simulation draws pathogens independently, so their variances carry what they share as well.
        alone = self.pathogens.per_stratum(self._shares**2 * variance).clip(1e-30)
        return mean, variance * (1 + rates.covariance / alone).clip(0.1)[self.pathogens.stratum], rates

    def _of_unseen(self, mean: np.ndarray, variance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of the rate averaged over the organisms that each stratum lacks."""
        size = self._unseen.sum(axis=1)
        mix = self._unseen / np.maximum(size, 1e-30)[:, None]
        average = (mix * mean).sum(axis=1)
        of_one = (mix * (mean**2 + variance)).sum(axis=1) - average**2
        return average, (of_one + size * (mix**2 * variance).sum(axis=1)) / (size + 1)
