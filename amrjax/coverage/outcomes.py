"""Whether each agent covers each isolate, after expected resistance and inference rules."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from amrjax import options
from amrjax.coverage.tally import Tally
from amrjax.isolates import CATEGORIES
from amrjax.reference import InferenceRule, expected_resistance, inference_rules

UNTESTED, COVERS, FAILS = 0, 1, 2


@dataclass(frozen=True)
class Rules:
    """The options that decide what counts as covered."""

    calibrated: bool
    combine_si: bool
    only_all_tested: bool

    def outcome(self, codes: np.ndarray) -> np.ndarray:
        """Turn category codes, -1 for untested, into UNTESTED, COVERS or FAILS."""
        last_covering = CATEGORIES.index("I" if self.combine_si else "S")
        return (codes >= 0).view(np.int8) + (codes > last_covering).view(np.int8)

    @classmethod
    def of(cls, method: str, combine_si: bool, only_all_tested: bool) -> "Rules":
        calibrated = options.choice("method", method, ("calibrated", "published")) == "calibrated"
        return cls(
            calibrated,
            options.flag("combine_si", combine_si),
            options.flag("only_all_tested", only_all_tested),
        )


@dataclass(frozen=True)
class Agent:
    """One drug's outcomes in a tally."""

    outcome: np.ndarray  # [isolates]
    # [isolates]: UNTESTED with no surrogate result, else COVERS if an inference rule applies, else FAILS
    rule: np.ndarray
    resisted: np.ndarray  # [pathogens]: expected resistance
    inferred: int = 0
    overridden: int = 0


def agent_outcomes(tally: Tally, drug: str, rules: Rules) -> Agent:
    """Return a drug's outcomes. The published method takes the reported results as they are."""
    pathogens, reported = tally.pathogens, tally.results[drug]
    resisted = expected_resistance(pathogens.names, [drug])[pathogens.organism, 0]
    if not rules.calibrated:
        return Agent(rules.outcome(reported), np.zeros_like(reported), resisted)
    codes, rule = _infer(tally, drug)
    outcome, futile = rules.outcome(codes), tally.per_isolate(resisted)
    overridden = int(np.count_nonzero(futile & (outcome == COVERS)))
    outcome[futile & (outcome == COVERS)] = FAILS
    return Agent(outcome, rule, resisted, int(np.count_nonzero(codes != reported)), overridden)


def _infer(tally: Tally, drug: str) -> tuple[np.ndarray, np.ndarray]:
    """Fill missing results from surrogates. Also return where the rules apply, missing or not."""
    pathogens, codes = tally.pathogens, tally.results[drug].copy()
    applies = np.zeros_like(codes)
    alike: dict[tuple[InferenceRule, ...], list[int]] = defaultdict(list)
    for organism in np.flatnonzero(np.bincount(pathogens.organism)):
        listed = inference_rules(pathogens.names[organism], drug)
        if usable := tuple(rule for rule in listed if rule.surrogate in tally.results):
            alike[usable].append(int(organism))
    for usable, organisms in alike.items():
        rows = np.flatnonzero(tally.per_isolate(np.isin(pathogens.organism, organisms)))
        implied, consulted = np.full(len(rows), -1, np.int8), np.zeros(len(rows), bool)
        for rule in reversed(usable):
            surrogate = tally.results[rule.surrogate][rows]
            consulted |= surrogate >= 0
            for category in rule.when:
                implied[surrogate == CATEGORIES.index(category)] = CATEGORIES.index(rule.then)
        codes[rows] = np.where(codes[rows] < 0, implied, codes[rows])
        applies[rows] = np.where(implied >= 0, COVERS, consulted * FAILS)
    return codes, applies
