"""Other counts, such as last year's or the nation's, as a prior."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from amrjax.coverage.counts.counting import Counts
from amrjax.coverage.counts.pathogens import pathogens_of
from amrjax.coverage.counts.rules import expected_to_resist
from amrjax.coverage.posterior.base import mostly_unknown
from amrjax.coverage.posterior.conjugate import BetaPosterior, conjugate_posterior
from amrjax.errors import Finding, InputError, warn
from amrjax.isolates.strata import Strata, find_column
from amrjax.report import Decimal, note


def posterior_with_prior(counts: Counts, prior: Counts, weight: float, calibrated: bool) -> BetaPosterior:
    """Count each of the prior's isolates as ``weight`` of one, in the strata whose labels it shares."""
    source = _matching_strata(counts.strata, prior.strata)
    matched = np.flatnonzero(source >= 0)
    rows, starts = pathogens_of(prior.pathogens.starts, source[matched])
    wanted, offered = ([*map(frozenset, side.regimens.values())] for side in (counts, prior))
    regimen = _match(Finding("regimens"), wanted, offered, list(counts.regimens))
    stratum = np.repeat(matched, np.diff(starts))
    pathogens, old, new = counts.pathogens.including(stratum, prior.pathogens.named(rows))
    outcomes = counts.outcomes.widened(old, expected_to_resist(pathogens, list(counts.regimens.values())))

    def weighted(values: np.ndarray) -> np.ndarray:
        added = np.zeros(outcomes.covered.shape)
        added[new] = np.where(regimen >= 0, weight * values[rows][:, regimen].clip(0), 0)
        return added

    n = pathogens.n.astype(float)
    n[new] += weight * prior.pathogens.n[rows]
    informative, no_result = weighted(prior.outcomes.n_informative), weighted(prior.outcomes.no_result)
    # The prior fills the stratum's gaps only as far as it has none itself.
    unfilled = np.divide(no_result, informative, out=np.ones(no_result.shape), where=informative > 0)
    combined = outcomes._replace(
        covered=outcomes.covered.clip(0) + weighted(prior.outcomes.covered),
        failed=outcomes.failed.clip(0) + weighted(prior.outcomes.failed),
        n_informative=outcomes.n_informative + informative,
        never_tested=outcomes.never_tested & (informative == 0),
        no_result=outcomes.no_result * unfilled + no_result,
    )
    both = conjugate_posterior(replace(pathogens, n=n), combined, calibrated)
    # A large prior on other pathogens must not hide that the stratum's own are unknown.
    unknown = (outcomes.never_tested * pathogens.n[:, None] + outcomes.no_result) * unfilled
    withheld = both.withheld | (mostly_unknown(pathogens, unknown) & calibrated)
    remark = note("remark_prior", weight=Decimal(weight, "g"))
    return replace(both, pathogens=pathogens, outcomes=outcomes, withheld=withheld, remarks=(remark,))


def _matching_strata(strata: Strata, prior: Strata) -> np.ndarray:
    """Return the prior's stratum for each of ``strata``, or -1."""
    columns = [find_column(strata.labels, name) for name in prior.labels]
    if None in columns:
        extra = prior.labels.columns[columns.index(None)]
        raise InputError(f"The prior is stratified by {extra!r}, and this analysis is not.")
    if not columns:
        return np.zeros(len(strata.labels), np.intp)
    shared = replace(strata, labels=strata.labels[columns])
    return _match(Finding("strata"), shared.texts(), prior.texts(), shared.names())


def _match(
    kind: Finding, wanted: Sequence[Hashable], offered: Sequence[Hashable], names: list[str]
) -> np.ndarray:
    known = {key: index for index, key in enumerate(offered)}
    indices = np.array([known.get(key, -1) for key in wanted])
    if (absent := indices < 0).any():
        finding = Finding(
            "The prior has no counts for {n:,} of {total:,} {kind}, such as {first}.",
            n=int(absent.sum()),
            total=len(indices),
            kind=kind,
            first=names[absent.argmax()],
        )
        if absent.all():
            raise InputError(str(finding))
        warn([finding])
    return indices
