"""Detect a drug that is tested depending on another drug's result, as in cascade testing."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from amrjax.coverage.counts.pathogens import SortedIsolates
from amrjax.coverage.counts.rules import FAILS, UNTESTED, Agent, outcome_of
from amrjax.coverage.options import EstimateOptions
from amrjax.reference import expected_resistance

_SMALLEST_SHIFT = 0.03  # in the other drug's failures, as a share of the stratum
_SMALLEST_Z = 4.0  # strict, since every drug is tried in every stratum


class Cascade(NamedTuple):
    """For each stratum, the drug that best predicts testing (its index in ``results``; -1 if none)."""

    trigger: np.ndarray
    z: np.ndarray


def find_cascades(
    isolates: SortedIsolates, agents: dict[str, Agent], options: EstimateOptions
) -> dict[str, Cascade]:
    """Test each agent against every drug, by Mantel-Haenszel over the stratum's pathogens."""
    pathogens = isolates.pathogens
    size = pathogens.per_stratum(pathogens.n)
    outcomes = np.stack([outcome_of(codes, options) for codes in isolates.results.values()], axis=1)
    indicators = [(outcomes != UNTESTED).astype(np.float32), (outcomes == FAILS).astype(np.float32)]
    # Where resistance is expected, a reported S shows a source's habits and triggers nothing.
    may_trigger = ~expected_resistance(pathogens.names, list(isolates.results))[pathogens.organism]

    def among(which: np.ndarray) -> list[np.ndarray]:
        """The tested and the failed, each ``[pathogens, drugs]``."""
        rows, starts = np.flatnonzero(which), np.append(0, np.cumsum(isolates.count(which)))
        shape = len(pathogens.n), len(which)
        members = sparse.csr_array((np.ones(len(rows), np.float32), rows, starts), shape=shape)
        return [(members @ indicator) * may_trigger for indicator in indicators]

    tested, failed = among(np.ones(len(outcomes), bool))
    rate = failed / np.maximum(tested, 1)
    spread = rate * (1 - rate) / np.maximum(tested - 1, 1)
    cascades = {}
    for drug, agent in agents.items():
        # Gaps that an inference rule leaves are accounted for already.
        gaps = (agent.outcome == UNTESTED) & (agent.rule_applies == UNTESTED)
        skipped, skipped_failed = among(gaps & isolates.per_isolate(~agent.expected_resistant))
        kept = tested - skipped
        excess = skipped * rate - skipped_failed  # failures among the tested, beyond their fair share
        variance = pathogens.per_stratum(skipped * kept * spread)
        z = np.abs(pathogens.per_stratum(excess)) / np.sqrt(np.maximum(variance, 1e-9))
        shift = np.abs(pathogens.per_stratum(excess * tested / np.maximum(kept, 1)))
        z[(z < _SMALLEST_Z) | (shift < _SMALLEST_SHIFT * size[:, None]) | (variance < 1e-9)] = 0
        cascades[drug] = Cascade(np.where(z.any(axis=1), z.argmax(axis=1), -1), z.max(axis=1))
    return cascades
