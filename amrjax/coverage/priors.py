"""Other counts, such as last year's or the nation's, as a prior."""

from dataclasses import replace

import numpy as np
import pandas as pd

from amrjax.coverage.counts import Counted, expected_to_resist
from amrjax.coverage.posterior import Posterior, conjugate, mostly_unknown
from amrjax.errors import InputError
from amrjax.isolates.findings import warn


def with_prior(own: Counted, prior: Counted, weight: float, calibrated: bool) -> Posterior:
    """Count each of the prior's isolates as ``weight`` of one, in the strata whose labels it shares."""
    columns = list(prior.strata.labels.columns)
    if extra := [name for name in columns if name not in own.strata.labels]:
        raise InputError(f"The prior is stratified by {extra[0]!r}, and this analysis is not.")
    places = {label: place for place, label in enumerate(prior.strata.texts())}
    labels = replace(own.strata, labels=own.strata.labels[columns]).texts()
    source = np.resize([places.get(label, -1) for label in labels], len(own.strata.labels))
    known = {frozenset(agents): place for place, agents in enumerate(prior.regimens.values())}
    regimen = np.array([known.get(frozenset(agents), -1) for agents in own.regimens.values()])
    for kind, found, names in (
        ("stratum", source, [", ".join(x) for x in labels]),
        ("regimen", regimen, list(own.regimens)),
    ):
        if (absent := found < 0).any():
            message = f"The prior has no counts for {absent.sum():,} of {len(found):,} {kind} labels, such as {names[absent.argmax()]!r}."
            if absent.all():
                raise InputError(message)
            warn(message)

    sizes = np.diff(prior.pathogens.starts)[source] * (source >= 0)
    stratum = np.repeat(np.arange(len(source)), sizes)
    rows = (
        prior.pathogens.starts[source[stratum]]
        + np.arange(len(stratum))
        - (np.cumsum(sizes) - sizes)[stratum]
    )
    pathogens, old, new = own.pathogens.including(
        stratum, pd.Index(prior.pathogens.names).take(prior.pathogens.organism[rows])
    )
    evidence = own.evidence.placed(old, expected_to_resist(pathogens, list(own.regimens.values())))

    n = pathogens.n.astype(float)
    n[new] += weight * prior.pathogens.n[rows]
    sums = {}
    for name in ("covered", "failed", "n_informative"):
        added = np.zeros(evidence.covered.shape)
        added[new] = weight * getattr(prior.evidence, name)[rows][:, regimen] * (regimen >= 0)
        sums[name] = getattr(evidence, name).clip(0) + added.clip(0)
    both = conjugate(
        replace(pathogens, n=n),
        replace(evidence, untested=evidence.untested & (added == 0), **sums),
        calibrated,
    )
    unknown = both.evidence.untested * pathogens.n[:, None] + evidence.blind * (added == 0)
    withheld = both.withheld | (mostly_unknown(pathogens, unknown) & calibrated)
    return replace(both, pathogens=pathogens, evidence=evidence, withheld=withheld)
