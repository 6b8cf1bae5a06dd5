"""Whether each agent covers each isolate, after expected resistance and inference rules."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from amrjax.coverage.counts.pathogens import Pathogens, SortedIsolates
from amrjax.coverage.options import EstimateOptions
from amrjax.isolates import CATEGORIES
from amrjax.reference import InferenceRule, expected_resistance, inference_rules

Regimen = tuple[str, ...]
UNTESTED, COVERS, FAILS = 0, 1, 2


def outcome_of(codes: np.ndarray, options: EstimateOptions) -> np.ndarray:
    """Turn category codes, -1 for untested, into UNTESTED, COVERS or FAILS."""
    last_covering = CATEGORIES.index("I" if options.combine_si else "S")
    return (codes >= 0).view(np.int8) + (codes > last_covering).view(np.int8)


def expected_to_resist(pathogens: Pathogens, regimens: list[Regimen]) -> np.ndarray:
    """Return ``[pathogens, regimens]``: where resistance to every agent is expected."""
    by_name = [expected_resistance(pathogens.names, regimen).all(axis=1) for regimen in regimens]
    return np.stack(by_name, axis=1)[pathogens.organism]


@dataclass(frozen=True)
class Agent:
    """One drug's outcomes."""

    outcome: np.ndarray  # [isolates]
    # [isolates]: UNTESTED with no surrogate result, else COVERS if an inference rule applies, else FAILS
    rule_applies: np.ndarray
    expected_resistant: np.ndarray  # [pathogens]
    inferred: int = 0
    overridden: int = 0


def apply_rules(isolates: SortedIsolates, drug: str, options: EstimateOptions) -> Agent:
    """Return a drug's outcomes. The published method takes the reported results as they are."""
    reported, resistant = isolates.results[drug], expected_to_resist(isolates.pathogens, [(drug,)])[:, 0]
    if not options.calibrated:
        return Agent(outcome_of(reported, options), np.zeros_like(reported), resistant)
    codes, rule_applies = _infer(isolates, drug)
    outcome = outcome_of(codes, options)
    overridden = isolates.per_isolate(resistant) & (outcome == COVERS)
    outcome[overridden] = FAILS
    inferred = int(np.count_nonzero(codes != reported))
    return Agent(outcome, rule_applies, resistant, inferred, int(np.count_nonzero(overridden)))


def _infer(isolates: SortedIsolates, drug: str) -> tuple[np.ndarray, np.ndarray]:
    """Fill missing results from surrogates. Also return where the rules apply, missing or not."""
    pathogens, codes = isolates.pathogens, isolates.results[drug].copy()
    applies = np.zeros_like(codes)
    organisms_by_rules: dict[tuple[InferenceRule, ...], list[int]] = defaultdict(list)
    for organism in np.flatnonzero(np.bincount(pathogens.organism)):
        listed = inference_rules(pathogens.names[organism], drug)
        if rules := tuple(rule for rule in listed if rule.surrogate in isolates.results):
            organisms_by_rules[rules].append(int(organism))
    for rules, organisms in organisms_by_rules.items():
        rows = np.flatnonzero(isolates.per_isolate(np.isin(pathogens.organism, organisms)))
        implied, has_surrogate = np.full(len(rows), -1, np.int8), np.zeros(len(rows), bool)
        for rule in reversed(rules):
            surrogate = isolates.results[rule.surrogate][rows]
            has_surrogate |= surrogate >= 0
            for category in rule.when:
                implied[surrogate == CATEGORIES.index(category)] = CATEGORIES.index(rule.then)
        codes[rows] = np.where(codes[rows] < 0, implied, codes[rows])
        applies[rows] = np.where(implied >= 0, COVERS, np.where(has_surrogate, FAILS, UNTESTED))
    return codes, applies
