"""Detect a drug that is tested depending on another drug's result, as in cascade testing."""

from typing import NamedTuple

import numpy as np

from amrjax.coverage.counts.phenotypes import Phenotypes
from amrjax.coverage.counts.rule_tables import expected_to_resist
from amrjax.coverage.counts.rules import Agent

_IN_CACHE = 2**16  # words of all the drugs that are tried at once
_SMALLEST_SHIFT = 0.03  # in the other drug's failures, as a share of the stratum
_SMALLEST_Z = 4.0  # strict, since every drug is tried in every stratum


class Cascade(NamedTuple):
    """For each stratum, the drug that best predicts testing (its index in ``results``; -1 if none)."""

    trigger: np.ndarray
    z: np.ndarray


def find_cascades(phenotypes: Phenotypes, agents: dict[str, Agent]) -> dict[str, Cascade]:
    """Test each agent against every drug, by Mantel-Haenszel over the stratum's pathogens."""
    sets, tests, cascades = phenotypes.sets, _Tests(phenotypes), {}
    for drug, agent in agents.items():
        # A pathogen whose gaps were all filled by a certain rule has nothing left to explain.
        blank = sets.every & ~agent.outcome.tested
        gapped = sets.only(sets.every, (sets.count(blank) > 0) & ~agent.expected_resistant)
        cascades[drug] = tests.strongest(gapped & ~phenotypes.tested[phenotypes.columns.index(drug)])
        if agent.rule_applies is not None:
            # The surrogates may be tested selectively too, which matters more: no rule covers for that.
            without_any = blank & gapped & ~agent.rule_applies.tested
            first = tests.strongest(without_any & ~agent.priors.blanks if agent.priors else without_any)
            cascades[drug] = Cascade(
                *(np.where(first.z > 0, *pair) for pair in zip(first, cascades[drug], strict=True))
            )
    return cascades


class _Tests:
    """Whether some isolates' results differ from the others' of their pathogens."""

    def __init__(self, phenotypes: Phenotypes) -> None:
        self.sets, self.isolates = phenotypes.sets, phenotypes.isolates
        self.pathogens = pathogens = phenotypes.isolates.pathogens
        self.size = pathogens.per_stratum(pathogens.n)
        # Where resistance is expected, a reported S shows a source's habits and triggers nothing.
        may_trigger = ~expected_to_resist(pathogens, [(drug,) for drug in self.isolates.results], False).T
        self.tested = self.sets.only(phenotypes.tested[:-1], may_trigger)
        self.failed = phenotypes.failed[:-1] & self.tested
        self.n_tested = self.sets.count(self.tested, np.float32)  # [drugs, pathogens]
        self.rate = self.sets.count(self.failed, np.float32) / np.maximum(self.n_tested, 1)
        self.unit_variance = self.rate * (1 - self.rate) / np.maximum(self.n_tested - 1, 1)

    def strongest(self, gaps: np.ndarray) -> Cascade:
        pathogens, size = self.pathogens, self.size
        found = Cascade(np.full(len(size), -1), np.zeros(len(size), np.float32))
        n_gaps = self.sets.count(gaps)
        # No gap shifts the failures by more than one.
        enough = pathogens.per_stratum(n_gaps) >= _SMALLEST_SHIFT * size
        if not enough.any() or not self.isolates.linked:
            return found
        which = ((n_gaps > 0) & enough.take(pathogens.stratum)).nonzero()[0]
        (some, words), strata = self.sets.select(which), enough.nonzero()[0]
        starts, gaps = which.searchsorted(pathogens.starts.take(strata)), gaps.take(words)[None]

        def per_stratum(values: np.ndarray) -> np.ndarray:
            return np.add.reduceat(values, starts, axis=1)

        step = max(1, _IN_CACHE // some.words)
        for first in range(0, len(self.tested), step):
            drugs = slice(first, first + step)
            skipped, skipped_failed = (
                some.count(each[drugs].take(words, axis=1) & gaps, np.float32)
                for each in (self.tested, self.failed)
            )
            tested = self.n_tested[drugs].take(which, axis=1)
            kept = tested - skipped
            # The failures among the tested, beyond their fair share.
            excess = skipped * self.rate[drugs].take(which, axis=1) - skipped_failed
            variance = per_stratum(skipped * kept * self.unit_variance[drugs].take(which, axis=1))
            z = np.abs(per_stratum(excess)) / np.sqrt(np.maximum(variance, 1e-9))
            if not (clear := (z >= _SMALLEST_Z) & (variance >= 1e-9)).any():
                continue
            shift = np.abs(per_stratum(excess * tested / np.maximum(kept, 1)))
            z *= clear & (shift >= _SMALLEST_SHIFT * size[None, strata])
            stronger = z.max(axis=0) > found.z[strata]
            found.trigger[strata[stronger]] = first + z[:, stronger].argmax(axis=0)
            found.z[strata[stronger]] = z[:, stronger].max(axis=0)
        return found
