"""Other counts, such as last year's or the nation's, as a prior."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from amrjax.coverage.counts import Counted, expected_to_resist
from amrjax.coverage.posterior import Posterior, conjugate, mostly_unknown
from amrjax.coverage.tally import Pathogens
from amrjax.errors import InputError, warn
from amrjax.isolates.strata import Strata, find_column


def with_prior(own: Counted, prior: Counted, weight: float, calibrated: bool) -> Posterior:
    """Count each of the prior's isolates as ``weight`` of one, in the strata whose labels it shares."""
    rows, stratum = _rows_for(prior.pathogens, _matching_strata(own.strata, prior.strata))
    regimen = _matching_regimens(own, prior)
    names = pd.Index(prior.pathogens.names).take(prior.pathogens.organism[rows])
    pathogens, old, new = own.pathogens.including(stratum, names)
    evidence = own.evidence.placed(old, expected_to_resist(pathogens, list(own.regimens.values())))

    def lent(values: np.ndarray) -> np.ndarray:
        added = np.zeros(evidence.covered.shape)
        added[new] = weight * values[rows][:, regimen].clip(0) * (regimen >= 0)
        return added

    n = pathogens.n.astype(float)
    n[new] += weight * prior.pathogens.n[rows]
    informative, blind = lent(prior.evidence.n_informative), lent(prior.evidence.blind)
    # The prior fills the stratum's gaps only as far as it has none itself.
    unfilled = np.divide(blind, informative, out=np.ones(blind.shape), where=informative > 0)
    combined = replace(
        evidence,
        covered=evidence.covered.clip(0) + lent(prior.evidence.covered),
        failed=evidence.failed.clip(0) + lent(prior.evidence.failed),
        n_informative=evidence.n_informative + informative,
        untested=evidence.untested & (informative == 0),
        blind=evidence.blind * unfilled + blind,
    )
    both = conjugate(replace(pathogens, n=n), combined, calibrated)
    # A large prior on other pathogens must not hide that the stratum's own are unknown.
    unknown = (evidence.untested * pathogens.n[:, None] + evidence.blind) * unfilled
    withheld = both.withheld | (mostly_unknown(pathogens, unknown) & calibrated)
    return replace(both, pathogens=pathogens, evidence=evidence, withheld=withheld)


def _matching_strata(own: Strata, prior: Strata) -> np.ndarray:
    """Return the prior's stratum for each of ``own``, or -1."""
    columns = [find_column(own.labels, name) for name in prior.labels]
    if None in columns:
        extra = prior.labels.columns[columns.index(None)]
        raise InputError(f"The prior is stratified by {extra!r}, and this analysis is not.")
    if not columns:
        return np.zeros(len(own.labels), np.intp)
    shared = replace(own, labels=own.labels[columns])
    return _places("strata", shared.texts(), prior.texts(), shared.names())


def _matching_regimens(own: Counted, prior: Counted) -> np.ndarray:
    """Return the prior's regimen for each of ``own``, or -1."""
    wanted, offered = ([*map(frozenset, each.regimens.values())] for each in (own, prior))
    return _places("regimens", wanted, offered, list(own.regimens))


def _places(
    kind: str, wanted: Sequence[Hashable], offered: Sequence[Hashable], names: list[str]
) -> np.ndarray:
    known = {key: place for place, key in enumerate(offered)}
    places = np.array([known.get(key, -1) for key in wanted])
    if (absent := places < 0).any():
        message = (
            f"The prior has no counts for {absent.sum():,} of {len(places):,} {kind}, "
            f"such as {names[absent.argmax()]!r}."
        )
        if absent.all():
            raise InputError(message)
        warn([message])
    return places


def _rows_for(prior: Pathogens, source: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the prior's pathogens once for each stratum that has them as its ``source``, and that stratum."""
    sizes = np.diff(prior.starts)[source] * (source >= 0)
    stratum = np.repeat(np.arange(len(source)), sizes)
    within = np.arange(len(stratum)) - (np.cumsum(sizes) - sizes)[stratum]
    return prior.starts[source[stratum]] + within, stratum
