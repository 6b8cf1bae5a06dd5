"""The posterior of `pooled_model`, approximated by a Dirichlet and Betas with its means and variances."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from amrjax.coverage.counts.contingency import Imputed
from amrjax.coverage.counts.counting import Counts, side_by_side
from amrjax.coverage.counts.infections import Infections, by_unit
from amrjax.coverage.counts.outcomes import IsolateOutcomes
from amrjax.coverage.counts.pathogens import Pathogens, SortedIsolates
from amrjax.coverage.counts.rule_tables import Regimen, expected_to_resist
from amrjax.coverage.counts.tallies import OutcomeCounts
from amrjax.coverage.models import beta_prior
from amrjax.coverage.options import CountingOptions, WiscaOptions
from amrjax.coverage.posterior.base import mostly_unknown
from amrjax.coverage.posterior.conjugate import (
    BetaPosterior,
    concentration_for,
    conjugate_posterior,
    variance_of_beta,
)
from amrjax.coverage.posterior.doubts import find_doubts
from amrjax.coverage.posterior.propagation import Histogram, Rates, borrowed_mix, estimate_mix_sd, pool_rates
from amrjax.coverage.simulate.simulation import workload_of
from amrjax.errors import InputError
from amrjax.report import Decimal, note
from amrjax.runtime.chunks import run_all
from amrjax.runtime.devices import Device, choose_device, find_device

OTHERS = "(organisms of other strata)"
_MOST_CELLS = 20_000_000
_FEW_LOST = 0.002  # of all strata together


class AllStrata:
    """All the isolates as one stratum. Incomplete results are filled from it, as a stratum has too few."""

    def __init__(self, isolates: SortedIsolates, regimens: list[Regimen], options: CountingOptions) -> None:
        merged, rows = isolates.merged()
        self.outcomes = by_unit(IsolateOutcomes(merged, regimens, options))
        if isolates.culture is None:
            self._pathogen = isolates.pathogen[rows]
        else:
            self._pathogen = Infections(isolates).pathogen_by_isolate()[rows]

    def impute(
        self, regimens: list[Regimen], *, borrow: bool = False
    ) -> tuple[Imputed, np.ndarray, np.ndarray]:
        """Impute by organism. Also return each stratum's pathogens' successes by score, and their trials."""
        imputed, by_isolate, _ = self.outcomes.impute_each(regimens, borrow=borrow)
        successes = np.stack([np.bincount(self._pathogen, np.nan_to_num(values)) for values in by_isolate])
        # Rounding removes the last bits, which vary with the order of the rows.
        return imputed, successes.round(7), np.bincount(self._pathogen, ~np.isnan(by_isolate[0]))


class PooledMix:
    """The pooled incidence. Each stratum gains one pathogen, which stands for those only others have seen."""

    def __init__(self, seen: Pathogens, regimens: int, options: WiscaOptions) -> None:
        self.seen, self._options = seen, options
        self._workload = workload_of(len(seen.n), regimens, options.simulations)
        organisms, self.organism = np.unique(seen.organism, return_inverse=True)
        self.shape = len(seen.starts) - 1, len(organisms)
        if np.prod(self.shape) > _MOST_CELLS:
            raise InputError(
                f"Pooling takes up to {_MOST_CELLS:,} strata x organisms, "
                f"not {self.shape[0]:,} x {self.shape[1]:,}."
            )
        counts = self.dense(seen.n)
        self.mix_sd = estimate_mix_sd(counts, self._device)
        shapes = counts + borrowed_mix(counts, self.mix_sd.estimate)
        self._incidence, self._unseen = shapes / shapes.sum(axis=1, keepdims=True), shapes * (counts == 0)
        self._lacking = np.flatnonzero(self._unseen.any(axis=1))
        others = pd.Index([OTHERS] * len(self._lacking))
        self.pathogens, self.seen_index, self._others_index = seen.including(self._lacking, others)
        self.concentration = self._by_pathogen(shapes, self._unseen.sum(axis=1))

    @property
    def _device(self) -> Device:
        """The simulation's. It is found anew, since a result can be pickled and a device cannot."""
        return find_device(choose_device(self._options.device, self._workload))

    def dense(self, values: np.ndarray) -> np.ndarray:
        """From the pathogens that were seen to ``[strata, organisms]``."""
        table = np.zeros(self.shape)
        table[self.seen.stratum, self.organism] = values
        return table

    def _by_pathogen(self, dense: np.ndarray, others: np.ndarray) -> np.ndarray:
        values = np.empty(len(self.pathogens.n))
        values[self.seen_index] = dense[self.seen.stratum, self.organism]
        values[self._others_index] = others[self._lacking]
        return values

    def pool(
        self,
        successes: np.ndarray,
        trials: np.ndarray,
        fixed: np.ndarray,
        prior: tuple[np.ndarray, np.ndarray],
        shared_variance: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, Rates]:
        """Pool one rate, and return its mean and variance for each of `pathogens`.

        The organisms that are ``fixed`` keep their Beta ``prior``. The rest gain a ``shared_variance``.
        """
        free, pathogens = ~fixed, self.pathogens
        rates = pool_rates(
            self.dense(successes) * free, self.dense(trials) * free, self._incidence * free, self._device
        )
        mean = np.where(fixed, prior[0] / sum(prior), rates.mean)
        variance = np.where(fixed, variance_of_beta(*prior), rates.variance + shared_variance)

        # The organisms that a stratum lacks enter as one, with the moments of their average.
        size = self._unseen.sum(axis=1)
        mix = self._unseen / np.maximum(size, 1e-30)[:, None]
        others_mean = (mix * mean).sum(axis=1)
        of_one = (mix * (mean**2 + variance)).sum(axis=1) - others_mean**2
        others_variance = (of_one + size * (mix**2 * variance).sum(axis=1)) / (size + 1)
        mean, variance = self._by_pathogen(mean, others_mean), self._by_pathogen(variance, others_variance)

        # The simulation draws pathogens independently, so their variances carry what they share as well.
        incidence = self.concentration / pathogens.per_stratum(self.concentration)[pathogens.stratum]
        independent = pathogens.per_stratum(incidence**2 * variance).clip(1e-30)
        return mean, variance * (1 + rates.covariance / independent).clip(0.1)[pathogens.stratum], rates


@dataclass(frozen=True, kw_only=True)
class PooledPosterior(BetaPosterior):
    mix: PooledMix
    outlying: np.ndarray  # [strata, regimens]: too unlike the other strata to be pooled
    lends: np.ndarray  # [seen pathogens, regimens]: False where so many results were lost as to bias the rest
    heterogeneity: pd.DataFrame

    def flags(self) -> dict[str, np.ndarray]:
        return {"note_not_pooled": self.outlying}


def pooled_posterior(counts: Counts, options: WiscaOptions) -> PooledPosterior:
    seen, doubts = counts.pathogens, find_doubts(counts)
    mix = PooledMix(seen, len(counts.regimens), options)
    if doubts is None:
        return _pooled(counts, mix, np.ones(counts.outcomes.covered.shape, bool), options)
    lends, readings = ~doubts.too_many_lost, {}
    # What a stratum borrows is in doubt too, if the lenders lost enough to matter.
    if (np.average(doubts.lost * lends, axis=0, weights=seen.per_stratum(seen.n)) >= _FEW_LOST).any():
        readings = {
            name: _pooled(counts.under(name), mix, lends[seen.stratum], options).moments()
            for name in ("lost_fail", "lost_cover")
        }
    return replace(_pooled(counts, mix, lends[seen.stratum], options), readings=readings)


def _pooled(counts: Counts, mix: PooledMix, lends: np.ndarray, options: WiscaOptions) -> PooledPosterior:
    seen, regimens = counts.pathogens, list(counts.regimens.values())
    overall = AllStrata(counts.isolates, regimens, options) if counts.isolates else None
    alone = conjugate_posterior(seen, counts.outcomes, True)
    outcomes, never_tested = _across_strata(mix, counts, overall)
    resistant = outcomes.expected_resistant[np.unique(mix.organism, return_index=True)[1]]
    a, b = np.empty((2, len(mix.concentration), len(regimens)))
    outlying = np.empty(alone.withheld.shape, bool)

    def fit(r: int) -> dict[str, Histogram]:
        covered, failed, shared_variance = (
            outcomes.covered[:, r].clip(0),
            outcomes.failed[:, r].clip(0),
            np.zeros(1),
        )
        tested = covered + failed
        if overall:
            imputed, (covered,), tested = overall.impute([regimens[r]])
            shared_variance = imputed.variance / np.maximum(imputed.n, 1) ** 2
        fixed, prior = resistant[:, r] | never_tested[:, r], beta_prior(resistant[:, r], 1.0)
        mean, variance, rates = mix.pool(
            covered * lends[:, r], tested * lends[:, r], fixed, prior, shared_variance
        )
        size = concentration_for(mean * (1 - mean), variance)
        a[:, r], b[:, r], outlying[:, r] = mean * size, (1 - mean) * size, rates.outlying
        apart = rates.outlying[seen.stratum]
        a[mix.seen_index[apart], r], b[mix.seen_index[apart], r] = alone.a[apart, r], alone.b[apart, r]
        return rates.heterogeneity

    fits = run_all(fit, range(len(regimens)), title="Pooling", progress=options.progress)
    sds = {"(all)": {"mix_sd": mix.mix_sd}, **dict(zip(counts.regimens, fits, strict=True))}
    rows = [
        (regimen, name, sd.estimate, *sd.interval((1 - options.conf_interval) / 2))
        for regimen in sds
        for name, sd in sds[regimen].items()
    ]
    heterogeneity = pd.DataFrame(rows, columns=["regimen", "parameter", "estimate", "lower", "upper"])
    largest = heterogeneity.groupby("parameter")["estimate"].max()
    remark = note(
        "remark_pooled",
        overall=Decimal(largest["stratum_sd"], ".2f"),
        by_pathogen=Decimal(largest["pathogen_sd"], ".2f"),
        n=round(largest["mix_sd"] ** -2),
    )
    unknown = never_tested[mix.organism] * seen.n[:, None] + outcomes.no_result
    outcomes = outcomes.widened(mix.seen_index, expected_to_resist(mix.pathogens, regimens, True))
    outcomes.never_tested[mix.pathogens.n == 0] = False
    return PooledPosterior(
        pathogens=mix.pathogens,
        outcomes=outcomes,
        withheld=mostly_unknown(seen, unknown) | (outlying & alone.withheld),
        remarks=(remark,),
        concentration=mix.concentration,
        a=a,
        b=b,
        mix=mix,
        outlying=outlying,
        lends=lends,
        heterogeneity=heterogeneity,
    )


def _across_strata(
    mix: PooledMix, counts: Counts, overall: AllStrata | None
) -> tuple[OutcomeCounts, np.ndarray]:
    """Return the counts with the gaps that all strata leave, and the organisms that none has tested."""
    outcomes, n = counts.outcomes, counts.pathogens.n
    if overall is None:
        never_tested = [np.bincount(mix.organism, ~never) == 0 for never in outcomes.never_tested.T]
        return outcomes, np.stack(never_tested, axis=1)
    whole = side_by_side([overall.outcomes.count(regimen).counts for regimen in counts.regimens.values()])
    share = (n / np.bincount(mix.organism, n)[mix.organism])[:, None]
    shared = outcomes._replace(
        undetermined=whole.undetermined[mix.organism] * share,
        no_result=whole.no_result[mix.organism] * share,
        cascade=np.where(outcomes.cascade >= 0, outcomes.cascade, whole.cascade[mix.organism]),
    )
    return shared, whole.never_tested


def pooled_model_arguments(counts: Counts, options: WiscaOptions) -> dict[str, np.ndarray]:
    """Return the data that `pooled_posterior` pools, as `pooled_model` takes them."""
    regimens = list(counts.regimens.values())
    if len(regimens) > 1 or not options.calibrated or counts.isolates is None:
        raise InputError(
            "With by=, the model is the pooled one. It takes one regimen, and the default method."
        )
    mix, overall = PooledMix(counts.pathogens, 1, options), AllStrata(counts.isolates, regimens, options)
    _, (covered,), tested = overall.impute(regimens)
    return {
        "isolates": mix.dense(counts.pathogens.n).astype(int),
        "tested": mix.dense(tested),
        "covered": mix.dense(covered),
        "expected_resistant": expected_to_resist(overall.outcomes.pathogens, regimens, True)[:, 0],
    }
