"""Each isolate's outcome under a regimen, with whatever explains the results that are missing."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from amrjax.coverage.counts.missing import Imputed, Score, impute
from amrjax.coverage.counts.pathogens import SortedIsolates
from amrjax.coverage.counts.rules import COVERS, FAILS, UNTESTED, Regimen, apply_rules, outcome_of
from amrjax.coverage.counts.selective import find_cascades
from amrjax.coverage.options import CountingOptions


class RegimenOutcome(NamedTuple):
    """Arrays by isolate."""

    agents: list[np.ndarray]  # each agent's outcome
    covers: np.ndarray
    known: np.ndarray


class Explanation(NamedTuple):
    """A result, beyond the agents', that bears on which isolates went untested."""

    outcome: np.ndarray  # [isolates]
    needed: np.ndarray  # [pathogens]


def any_covers(regimen: Regimen) -> Score:
    """Return the score of a regimen: 1 where any agent covers."""
    return lambda cells: np.asarray(cells[: len(regimen)].any(axis=0, keepdims=True))


class IsolateOutcomes:
    """Isolates, with the outcomes of the drugs that some regimens need."""

    def __init__(self, isolates: SortedIsolates, regimens: list[Regimen], options: CountingOptions) -> None:
        self.isolates, self.options = isolates, options
        drugs = dict.fromkeys(drug for regimen in regimens for drug in regimen)
        self.agents = {drug: apply_rules(isolates, drug, options) for drug in drugs}
        self._cascades = find_cascades(isolates, self.agents, options)

    def expected_resistant(self, drugs: Regimen) -> np.ndarray:
        """Return the pathogens that are expected to resist every one of ``drugs``."""
        everywhere = np.ones(len(self.isolates.pathogens.n), bool)
        return reduce(np.logical_and, (self.agents[drug].expected_resistant for drug in drugs), everywhere)

    def under(self, drugs: Regimen) -> RegimenOutcome:
        outcomes = [self.agents[drug].outcome for drug in drugs]
        gaps = [outcome == UNTESTED for outcome in outcomes]
        if self.options.calibrated and len(drugs) > 1:
            matters = (
                ~self.agents[drug].expected_resistant | self.expected_resistant(drugs) for drug in drugs
            )
            gaps = [gap & self.isolates.per_isolate(where) for gap, where in zip(gaps, matters, strict=True)]
        complete = ~reduce(np.logical_or, gaps)
        if self.options.only_all_tested:
            outcomes = [np.where(complete, outcome, UNTESTED) for outcome in outcomes]
        covers = reduce(np.logical_or, (outcome == COVERS for outcome in outcomes))
        return RegimenOutcome(outcomes, covers, covers | complete)

    def cascade(self, drugs: Regimen) -> np.ndarray:
        """Return ``[strata, 2]``: the agent most clearly tested depending on another drug, and that drug."""
        indices = np.array([list(self.isolates.results).index(drug) for drug in drugs])
        triggers = np.stack([self._cascades[drug].trigger for drug in drugs])
        outside = (triggers[..., None] != indices).all(axis=-1)  # the table allows for its own agents
        z = np.stack([self._cascades[drug].z for drug in drugs]) * outside
        best = z.argmax(axis=0)
        pairs = np.stack([indices[best], triggers[best, np.arange(len(best))]], axis=1)
        return np.where(z.any(axis=0)[:, None], pairs, -1)

    def explanations(self, drugs: Regimen, unknown: np.ndarray) -> list[Explanation]:
        """Return what explains the ``unknown`` isolates: whether a rule applies, and a cascade's trigger."""
        if not self.options.calibrated or (self.options.only_all_tested and len(drugs) > 1):
            return []
        isolates, rule = self.isolates, reduce(np.maximum, (self.agents[drug].rule_applies for drug in drugs))
        candidates = [(rule, unknown & (rule == FAILS))]
        if (triggers := self.cascade(drugs)[:, 1]).max() >= 0:
            trigger = isolates.per_isolate(triggers[isolates.pathogens.stratum])
            codes = np.full_like(rule, -1)
            for index in np.unique(triggers[triggers >= 0]):
                np.copyto(codes, list(isolates.results.values())[index], where=trigger == index)
            candidates.append((outcome_of(codes, self.options), unknown & (codes >= 0)))
        return [Explanation(outcome, isolates.count(rows) > 0) for outcome, rows in candidates if rows.any()]

    def impute(
        self,
        drugs: Regimen,
        outcomes: list[np.ndarray],
        explanations: list[Explanation],
        score: Score,
        which: np.ndarray,
        **how: bool,
    ) -> tuple[Imputed, np.ndarray]:
        """Impute ``score`` for the pathogens in ``which``, without the agents that each should resist."""
        variables = [*outcomes, *(explanation.outcome for explanation in explanations)]
        in_table = [~self.agents[drug].expected_resistant for drug in drugs]
        in_table += [explanation.needed for explanation in explanations]
        return impute(self.isolates, variables, np.stack(in_table, axis=1), len(drugs), score, which, **how)

    def impute_all(self, regimens: list[Regimen], score: Score, **how: bool) -> tuple[Imputed, np.ndarray]:
        """Impute a ``score`` of the regimens' distinct agents, for every pathogen that any might cover."""
        drugs = tuple(dict.fromkeys(drug for regimen in regimens for drug in regimen))
        unknown = ~reduce(np.logical_and, (self.under(regimen).known for regimen in regimens))
        outcomes, explanations = self.under(drugs).agents, self.explanations(drugs, unknown)
        return self.impute(drugs, outcomes, explanations, score, ~self.expected_resistant(drugs), **how)
