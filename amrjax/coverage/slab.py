"""Regimens' outcomes in a run of strata, with whatever explains the results that are missing."""

from functools import reduce

import numpy as np

from amrjax.coverage.outcomes import COVERS, FAILS, UNTESTED, Rules, agent_outcomes
from amrjax.coverage.selective import find_selection
from amrjax.coverage.tally import Tally
from amrjax.coverage.totals import Score, Totals, expected_totals

Regimen = tuple[str, ...]
Explanation = tuple[np.ndarray, np.ndarray]  # an outcome by isolate, and the pathogens that need it


def any_covers(agents: int, cells: np.ndarray) -> np.ndarray:
    """The `Score` of a regimen: 1 where any agent covers."""
    return np.asarray(cells[:agents].any(axis=0, keepdims=True))


class Slab:
    """A tally, with the outcomes of the drugs that its regimens need."""

    def __init__(self, tally: Tally, regimens: list[Regimen], rules: Rules) -> None:
        self.tally, self.rules = tally, rules
        drugs = dict.fromkeys(drug for regimen in regimens for drug in regimen)
        self.agents = {drug: agent_outcomes(tally, drug, rules) for drug in drugs}
        self._selection = find_selection(tally, self.agents, rules)

    def resisted(self, drugs: Regimen) -> np.ndarray:
        """Return the pathogens that are expected to resist every one of ``drugs``."""
        return reduce(
            np.logical_and,
            (self.agents[d].resisted for d in drugs),
            np.ones(len(self.tally.pathogens.n), bool),
        )

    def outcomes(self, drugs: Regimen) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
        """Return by isolate: the agents' outcomes, whether any covers, and whether that is known."""
        outcomes = [self.agents[drug].outcome for drug in drugs]
        gaps = [outcome == UNTESTED for outcome in outcomes]
        if self.rules.calibrated and len(drugs) > 1:
            matters = (~self.agents[drug].resisted | self.resisted(drugs) for drug in drugs)
            gaps = [gap & self.tally.per_isolate(where) for gap, where in zip(gaps, matters, strict=True)]
        complete = ~reduce(np.logical_or, gaps)
        if self.rules.only_all_tested:
            outcomes = [outcome * complete for outcome in outcomes]
        covers = reduce(np.logical_or, (outcome == COVERS for outcome in outcomes))
        return outcomes, covers, covers | complete

    def selective(self, drugs: Regimen) -> np.ndarray:
        """Return ``[strata, 2]``: the agent most clearly tested on cue from another drug, and that drug."""
        places = np.array([list(self.tally.results).index(drug) for drug in drugs])
        triggers = np.stack([self._selection[drug].trigger for drug in drugs])
        outside = (triggers[..., None] != places).all(axis=-1)  # the joint table allows for its own agents
        z = np.stack([self._selection[drug].z for drug in drugs]) * outside
        best = z.argmax(axis=0)
        found = np.stack([places[best], triggers[best, np.arange(len(best))]], axis=1)
        return np.where(z.any(axis=0)[:, None], found, -1)

    def explanations(self, drugs: Regimen, unknown: np.ndarray) -> list[Explanation]:
        """Return the results, beyond the agents', that bear on which isolates are ``unknown``.

        They are whether an inference rule applies, and the drug that cues selective testing.
        """
        if not self.rules.calibrated or (self.rules.only_all_tested and len(drugs) > 1):
            return []
        rule = reduce(np.maximum, (self.agents[drug].rule for drug in drugs))
        found = [(rule, unknown & (rule == FAILS))]
        if (triggers := self.selective(drugs)[:, 1]).max() >= 0:
            trigger = self.tally.per_isolate(triggers[self.tally.pathogens.stratum])
            cue = np.full_like(rule, -1)
            for place in np.unique(triggers[triggers >= 0]):
                np.copyto(cue, list(self.tally.results.values())[place], where=trigger == place)
            found.append((self.rules.outcome(cue), unknown & (cue >= 0)))
        return [(variable, self.tally.count(explains) > 0) for variable, explains in found if explains.any()]

    def totals(
        self,
        drugs: Regimen,
        outcomes: list[np.ndarray],
        explanations: list[Explanation],
        score: Score,
        which: np.ndarray,
        *,
        borrow: bool = False,
        detail: bool = False,
    ) -> Totals:
        """Estimate ``score`` for the pathogens in ``which``, without the agents that each should resist."""
        variables = [*outcomes, *(variable for variable, _ in explanations)]
        live = [*(~self.agents[drug].resisted for drug in drugs), *(where for _, where in explanations)]
        return expected_totals(
            self.tally,
            variables,
            np.stack(live, axis=1),
            len(drugs),
            score,
            which,
            borrow=borrow,
            detail=detail,
        )

    def scored(
        self, regimens: list[Regimen], score: Score, *, borrow: bool = False, detail: bool = False
    ) -> Totals:
        """Estimate a ``score`` of the regimens' distinct agents, for every pathogen that any might cover."""
        drugs = tuple(dict.fromkeys(drug for regimen in regimens for drug in regimen))
        unknown = ~reduce(np.logical_and, (self.outcomes(regimen)[2] for regimen in regimens))
        outcomes, explanations = self.outcomes(drugs)[0], self.explanations(drugs, unknown)
        return self.totals(
            drugs, outcomes, explanations, score, ~self.resisted(drugs), borrow=borrow, detail=detail
        )
