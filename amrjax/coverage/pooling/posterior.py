"""From pooled rates and mixes to the shapes of the simulation."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from amrjax.coverage.counts import Counted, expected_to_resist
from amrjax.coverage.evidence import Evidence, slab_evidence
from amrjax.coverage.interval import Interval
from amrjax.coverage.pooling.model import Marginal
from amrjax.coverage.pooling.pool import Overall, Pool
from amrjax.coverage.posterior import RESISTED, Posterior, concentration, conjugate, mostly_unknown
from amrjax.coverage.slab import any_covers
from amrjax.runtime.chunks import run_all


def pooled_posterior(
    pool: Pool, counted: Counted, overall: Overall | None, interval: Interval, progress: bool | None
) -> tuple[Posterior, pd.DataFrame]:
    """Return the posterior under partial pooling, and the table of heterogeneity."""
    own, regimens = counted.pathogens, list(counted.regimens.values())
    alone = conjugate(own, counted.evidence, True)
    evidence, untested = _across_strata(pool, counted, overall)
    resisted = evidence.resisted[np.unique(pool.column, return_index=True)[1]]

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

    fits = run_all(fit, range(len(regimens)), title="Pooling", progress=progress)
    *columns, sds = zip(*fits, strict=True)
    covered, failed, outlying = (np.stack(each, axis=1) for each in columns)
    unknown = untested[pool.column] * own.n[:, None] + evidence.blind
    withheld = mostly_unknown(own, unknown) | (outlying & alone.withheld)
    evidence = evidence.placed(pool.old, expected_to_resist(pool.pathogens, regimens))
    evidence.untested[pool.pathogens.n == 0] = False
    posterior = Posterior(pool.pathogens, evidence, pool.isolates, covered, failed, withheld, outlying)
    found = {"(all)": {"mix_sd": pool.mix_sd}, **dict(zip(counted.regimens, sds, strict=True))}
    return posterior, _heterogeneity(found, interval)


def describe(heterogeneity: pd.DataFrame) -> str:
    """Sum up the table of heterogeneity for a caption."""
    largest = heterogeneity.groupby("parameter")["estimate"].max()
    return (
        f"Strata differ in susceptibility by a logit sd of up to {largest['stratum_sd']:.2f} overall and "
        f"{largest['pathogen_sd']:.2f} by pathogen. Their shared mix is worth "
        f"{largest['mix_sd'] ** -2:,.0f} isolates."
    )


def _across_strata(pool: Pool, counted: Counted, overall: Overall | None) -> tuple[Evidence, np.ndarray]:
    """Return the evidence with the gaps that all strata leave, and the organisms that none has tested."""
    evidence, n = counted.evidence, counted.pathogens.n
    if overall is None:
        untested = [np.bincount(pool.column, ~each) == 0 for each in evidence.untested.T]
        return evidence, np.stack(untested, axis=1)
    whole = slab_evidence(overall.slab, list(counted.regimens.values()))
    share = (n / np.bincount(pool.column, n)[pool.column])[:, None]
    shared = replace(
        evidence,
        unresolved=whole.unresolved[pool.column] * share,
        blind=whole.blind[pool.column] * share,
        selective=np.where(evidence.selective >= 0, evidence.selective, whole.selective[pool.column]),
    )
    return shared, whole.untested


def _heterogeneity(found: dict[str, dict[str, Marginal]], interval: Interval) -> pd.DataFrame:
    rows = [
        (regimen, name, marginal.estimate, *marginal.interval((1 - interval.mass) / 2))
        for regimen, marginals in found.items()
        for name, marginal in marginals.items()
    ]
    return pd.DataFrame(rows, columns=["regimen", "parameter", "estimate", "lower", "upper"])
