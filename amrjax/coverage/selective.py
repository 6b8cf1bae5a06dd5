"""Detect a drug that is tested depending on another drug's result, as in cascade testing."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from amrjax.coverage.outcomes import FAILS, UNTESTED, Agent, Rules
from amrjax.coverage.tally import Tally
from amrjax.reference import expected_resistance

_SMALLEST_SHIFT = 0.03  # in the other drug's failures, as a share of the stratum
_SMALLEST_Z = 4.0  # strict, since every drug is tried in every stratum


@dataclass(frozen=True)
class Selection:
    """For each stratum, the drug that best predicts testing (its place in ``results``; -1 if none)."""

    trigger: np.ndarray
    z: np.ndarray


def find_selection(tally: Tally, agents: dict[str, Agent], rules: Rules) -> dict[str, Selection]:
    """Test each agent against every drug, by Mantel-Haenszel over the stratum's pathogens."""
    pathogens = tally.pathogens
    size = pathogens.per_stratum(pathogens.n)
    outcomes = np.stack([rules.outcome(codes) for codes in tally.results.values()], axis=1)
    marks = [(outcomes != UNTESTED).astype(np.float32), (outcomes == FAILS).astype(np.float32)]
    # Where resistance is expected, a reported S shows a source's habits and cues nothing.
    may_cue = ~expected_resistance(pathogens.names, list(tally.results))[pathogens.organism]

    def among(which: np.ndarray) -> list[np.ndarray]:
        """The tested and the failed, each ``[pathogens, drugs]``."""
        rows, starts = np.flatnonzero(which), np.append(0, np.cumsum(tally.count(which)))
        shape = len(pathogens.n), len(which)
        members = sparse.csr_array((np.ones(len(rows), np.float32), rows, starts), shape=shape)
        return [(members @ mark) * may_cue for mark in marks]

    tested, failed = among(np.ones(len(outcomes), bool))
    rate = failed / np.maximum(tested, 1)
    spread = rate * (1 - rate) / np.maximum(tested - 1, 1)
    found = {}
    for drug, agent in agents.items():
        # Gaps that an inference rule leaves are accounted for already.
        skipped = (agent.outcome == UNTESTED) & (agent.rule == UNTESTED) & tally.per_isolate(~agent.resisted)
        left, left_failed = among(skipped)
        kept = tested - left
        excess = left * rate - left_failed  # failures among the tested, beyond their fair share
        variance = pathogens.per_stratum(left * kept * spread)
        z = np.abs(pathogens.per_stratum(excess)) / np.sqrt(np.maximum(variance, 1e-9))
        shift = np.abs(pathogens.per_stratum(excess * tested / np.maximum(kept, 1)))
        z[(z < _SMALLEST_Z) | (shift < _SMALLEST_SHIFT * size[:, None]) | (variance < 1e-9)] = 0
        found[drug] = Selection(np.where(z.any(axis=1), z.argmax(axis=1), -1), z.max(axis=1))
    return found
