"""From pooled rates and mixes to the shapes of the simulation."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from amrjax.coverage.counts import Counted, expected_to_resist
from amrjax.coverage.evidence import slab_evidence
from amrjax.coverage.interval import Interval
from amrjax.coverage.totals import Totals
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.pooling.model import Marginal, borrowed_mix, mix_model, most_telling, refine
from amrjax.coverage.pooling.rates import Rates, pool_rates
from amrjax.coverage.posterior import (
    RESISTED,
    Posterior,
    concentration,
    conjugate,
    mostly_unknown,
    variance_of_beta,
)
from amrjax.coverage.slab import Regimen, Slab, any_covers
from amrjax.coverage.tally import Pathogens, Tally
from amrjax.errors import InputError
from amrjax.runtime.chunks import run_all

OTHERS = "(organisms of other strata)"
_MOST_CELLS = 20_000_000


@dataclass(frozen=True)
class Overall:
    """All the isolates as one stratum. Incomplete results are filled from it, since one stratum has too few."""

    slab: Slab
    source: np.ndarray  # each isolate's pathogen in its own stratum

    @classmethod
    def of(cls, tally: Tally, regimens: list[Regimen], rules: Rules) -> "Overall":
        merged, source = tally.merged()
        return cls(Slab(merged, regimens, rules), source)

    def counts(self, totals: Totals, score: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the expected successes, and the trials, of each stratum's pathogens."""
        values = totals.by_isolate[:, score]
        return np.bincount(self.source, np.nan_to_num(values)), np.bincount(self.source, ~np.isnan(values))


class Pool:
    """The pooled mix. Each stratum gains one pathogen, which stands for those that only others have seen."""

    def __init__(self, own: Pathogens) -> None:
        self.own = own
        self.organisms, self.column = np.unique(own.organism, return_inverse=True)
        self.shape = len(own.starts) - 1, len(self.organisms)
        if np.prod(self.shape) > _MOST_CELLS:
            raise InputError(
                f"Pooling takes up to {_MOST_CELLS:,} strata x organisms, not {self.shape[0]:,} x {self.shape[1]:,}."
            )
        counts = self.dense(own.n)
        cut = most_telling(counts)
        common, totals = (
            cut(counts),
            cut(np.broadcast_to(counts.sum(axis=1, keepdims=True), self.shape))[:, 0],
        )
        common[:, -1] += totals - common.sum(axis=1)  # the last column stands for all the rarer ones too
        found = {"mix_sd": Marginal.wide()}
        for _ in range(8):
            found = refine(mix_model, (common,), found)
        self.mix_sd = found["mix_sd"]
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

        By organism: those ``fixed`` keep the Beta of ``shapes``, and ``doubt`` is variance that all strata share.
        """
        rates = pool_rates(
            self.dense(successes) * ~fixed, self.dense(trials) * ~fixed, self.incidence * ~fixed
        )
        mean = np.where(fixed, shapes[0] / shapes.sum(axis=0), rates.mean)
        variance = np.where(fixed, variance_of_beta(*shapes), rates.variance + doubt)

        size = self._unseen.sum(axis=1)
        mix = self._unseen / np.maximum(size, 1e-30)[:, None]
        others = (mix * mean).sum(axis=1)
        scatter = (
            (mix * (mean**2 + variance)).sum(axis=1) - others**2 + size * (mix**2 * variance).sum(axis=1)
        ) / (size + 1)
        mean, variance = self._placed(mean, others), self._placed(variance, scatter)
        # The simulation draws pathogens independently, so their variances carry what they share as well.
        alone = self.pathogens.per_stratum(self._shares**2 * variance).clip(1e-30)
        return mean, variance * (1 + rates.covariance / alone).clip(0.1)[self.pathogens.stratum], rates


def pooled_posterior(
    pool: Pool, counted: Counted, overall: Overall | None, interval: Interval, progress: bool | None
) -> tuple[Posterior, pd.DataFrame]:
    """Return the posterior under partial pooling, and the table of heterogeneity."""
    own, evidence, regimens = counted.pathogens, counted.evidence, list(counted.regimens.values())
    alone = conjugate(own, evidence, True)
    resisted = evidence.resisted[np.unique(pool.column, return_index=True)[1]]
    untested = np.stack([np.bincount(pool.column, ~each) == 0 for each in evidence.untested.T], axis=1)
    if overall:
        whole, share = (
            slab_evidence(overall.slab, regimens),
            (own.n / np.bincount(pool.column, own.n)[pool.column])[:, None],
        )
        untested, selective = (
            whole.untested,
            np.where(evidence.selective >= 0, evidence.selective, whole.selective[pool.column]),
        )
        unresolved, blind = (counts[pool.column] * share for counts in (whole.unresolved, whole.blind))
        evidence = replace(evidence, unresolved=unresolved, blind=blind, selective=selective)

    def fit(r: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[str, Marginal]]:
        counts, doubt = (evidence.n_covered[:, r], evidence.n_tested[:, r]), np.zeros(1)
        if overall:
            totals = overall.slab.scored([regimens[r]], partial(any_covers, len(regimens[r])), detail=True)
            counts, doubt = overall.counts(totals, 0), totals.variance / np.maximum(totals.isolates, 1) ** 2
        fixed = np.stack([np.where(resisted[:, r], shape, 0.5) for shape in RESISTED])
        mean, variance, rates = pool.moments(*counts, resisted[:, r] | untested[:, r], fixed, doubt)
        size = concentration(mean * (1 - mean), variance)
        covered, failed, apart = mean * size, (1 - mean) * size, rates.outlying[own.stratum]
        covered[pool.old[apart]], failed[pool.old[apart]] = alone.covered[apart, r], alone.failed[apart, r]
        return covered, failed, rates.outlying, rates.heterogeneity

    *columns, heterogeneity = zip(
        *run_all(fit, range(len(regimens)), title="Pooling", progress=progress), strict=True
    )
    covered, failed, outlying = (np.stack(each, axis=1) for each in columns)
    withheld = mostly_unknown(own, untested[pool.column] * own.n[:, None] + evidence.blind) | (
        outlying & alone.withheld
    )
    evidence = evidence.placed(pool.old, expected_to_resist(pool.pathogens, regimens))
    evidence.untested[pool.pathogens.n == 0] = False
    found = {"(all)": {"mix_sd": pool.mix_sd}, **dict(zip(counted.regimens, heterogeneity, strict=True))}
    rows = [
        (regimen, name, marginal.estimate, *marginal.interval((1 - interval.mass) / 2))
        for regimen, marginals in found.items()
        for name, marginal in marginals.items()
    ]
    table = pd.DataFrame(rows, columns=["regimen", "parameter", "estimate", "lower", "upper"])
    return Posterior(pool.pathogens, evidence, pool.isolates, covered, failed, withheld, outlying), table
