"""What the isolates say of each pathogen's susceptibility to each regimen, before any prior."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrjax.coverage.counts.missing import Imputed, Score, effective_sample_size, impute, prior_size
from amrjax.coverage.counts.pathogens import Pathogens, SortedIsolates, sort_isolates
from amrjax.coverage.counts.rules import COVERS, FAILS, UNTESTED, Regimen, apply_rules, outcome_of
from amrjax.coverage.counts.selective import find_cascades
from amrjax.coverage.options import CountingOptions
from amrjax.errors import InputError
from amrjax.isolates import resolve_regimen
from amrjax.isolates.strata import Strata, stratify
from amrjax.runtime.chunks import run_all

_MOST_AGENTS = 6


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


class OutcomeCounts(NamedTuple):
    """Arrays of ``[pathogens, regimens]``."""

    n_tested: np.ndarray  # isolates whose outcome is known
    n_covered: np.ndarray
    n_informative: np.ndarray  # those, and the ones with part of their results
    covered: np.ndarray  # effective counts: the complete results that would tell as much
    failed: np.ndarray
    expected_resistant: np.ndarray  # to every agent
    never_tested: np.ndarray
    undetermined: np.ndarray  # see `Imputed`
    no_result: np.ndarray
    cascade: np.ndarray  # [..., 2]: an agent and the drug that decides its testing in the stratum, or -1

    def write(self, index: Any, part: "OutcomeCounts") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[index] = values

    def widened(self, index: np.ndarray, expected_resistant: np.ndarray) -> "OutcomeCounts":
        """Return these counts at ``index`` among more pathogens, which have no isolates."""
        wider = no_results(expected_resistant)
        wider.write(index, self)
        return wider


def complete_results(
    tested: np.ndarray, covered: np.ndarray, expected_resistant: np.ndarray
) -> OutcomeCounts:
    """Return the counts of isolates that each have a known outcome, or no result at all."""
    return OutcomeCounts(
        n_tested=tested,
        n_covered=covered,
        n_informative=tested.copy(),
        covered=covered.astype(float),
        failed=(tested - covered).astype(float),
        expected_resistant=expected_resistant,
        never_tested=(tested == 0) & ~expected_resistant,
        undetermined=np.zeros(tested.shape, np.float32),
        no_result=np.zeros(tested.shape, np.float32),
        cascade=np.full((*tested.shape, 2), -1, np.int16),
    )


def no_results(expected_resistant: np.ndarray, dtype: type = np.int64) -> OutcomeCounts:
    tested, covered = np.zeros((2, *expected_resistant.shape), dtype)
    return complete_results(tested, covered, expected_resistant)


@dataclass(frozen=True)
class Counts:
    """All that the posteriors take, from isolates or from an aggregated table."""

    strata: Strata
    pathogens: Pathogens
    regimens: dict[str, Regimen]  # as typed, with their agents
    outcomes: OutcomeCounts
    inferred: dict[str, int]  # by drug, the results that surrogates filled
    overridden: dict[str, int]  # and those that expected resistance overrode
    drugs: tuple[str, ...] = ()  # that `OutcomeCounts.cascade` refers to
    isolates: SortedIsolates | None = None  # for pooling and for paired comparisons

    def without_isolates(self) -> "Counts":
        return replace(self, strata=replace(self.strata, codes=np.empty(0, np.intp)), isolates=None)


def count_isolates(
    source: Any, options: CountingOptions, reserved: tuple[str, ...], progress: bool | None
) -> Counts:
    """Read, stratify and count. ``reserved`` are the result's own columns."""
    table, strata = stratify(source, options.by, reserved=reserved)
    regimens = _resolve(table, options.regimens)
    agents = list(regimens.values())
    isolates = sort_isolates(table, strata, [drug for regimen in agents for drug in regimen])
    counts = no_results(np.zeros((len(isolates.pathogens.n), len(agents)), bool), np.int32)

    def count(chunk: tuple[slice, SortedIsolates]) -> dict[str, tuple[int, int]]:
        pathogens, part = chunk
        outcomes = IsolateOutcomes(part, agents, options)
        counts.write(pathogens, count_outcomes(outcomes, agents))
        return {drug: (agent.inferred, agent.overridden) for drug, agent in outcomes.agents.items()}

    inferred, overridden = Counter[str](), Counter[str]()
    for changes in run_all(count, isolates.chunks(), title="Counting", progress=progress):
        for drug, (n_inferred, n_overridden) in changes.items():
            inferred[drug] += n_inferred
            overridden[drug] += n_overridden
    drugs = tuple(isolates.results)
    return Counts(
        strata, isolates.pathogens, regimens, counts, dict(+inferred), dict(+overridden), drugs, isolates
    )


def _resolve(table: pd.DataFrame, regimens: Any) -> dict[str, Regimen]:
    """Map each regimen, as typed, to its agents."""
    typed = list(regimens) if pd.api.types.is_list_like(regimens) else [regimens]
    if not typed:
        raise InputError("No regimen was given. Name at least one, such as ['AMC', 'AMC + CIP'].")
    resolved: dict[str, Regimen] = {}
    for text in typed:
        agents, text = resolve_regimen(table, text), str(text)
        if text in resolved:
            raise InputError(f"The regimen {text!r} is listed twice.")
        if len(agents) > _MOST_AGENTS:
            raise InputError(
                f"A regimen may have up to {_MOST_AGENTS} agents, but {text!r} has {len(agents)}."
            )
        resolved[text] = agents
    return resolved


def count_outcomes(outcomes: IsolateOutcomes, regimens: list[Regimen]) -> OutcomeCounts:
    by_regimen = [_count_regimen(outcomes, regimen) for regimen in regimens]
    return OutcomeCounts(*(np.stack(arrays, axis=1) for arrays in zip(*by_regimen, strict=True)))


def _count_regimen(outcomes: IsolateOutcomes, regimen: Regimen) -> OutcomeCounts:
    """Return one regimen's counts, without the axis of regimens."""
    isolates, pathogens = outcomes.isolates, outcomes.isolates.pathogens
    by_agent, covers, known = outcomes.under(regimen)
    counts = complete_results(
        isolates.count(known), isolates.count(covers), outcomes.expected_resistant(regimen)
    )
    counts.cascade[:] = outcomes.cascade(regimen)[pathogens.stratum]
    if not outcomes.options.calibrated or known.all():
        return counts
    explanations = outcomes.explanations(regimen, ~known)
    if len(regimen) == 1 and not explanations:
        return counts

    any_tested, all_agents_seen = np.zeros(len(known), bool), np.ones(len(pathogens.n), bool)
    n_results, best_agent = np.zeros((2, len(pathogens.n)))
    for drug, outcome in zip(regimen, by_agent, strict=True):
        resistant = outcomes.agents[drug].expected_resistant
        tested = (outcome != UNTESTED) & isolates.per_isolate(~resistant)
        n = isolates.count(tested)
        any_tested |= tested
        all_agents_seen &= (n > 0) | resistant
        n_results += n
        prior = prior_size(pathogens.richness, 1 - n / pathogens.n)
        alone = (prior / 2 + isolates.count(outcome == COVERS)) / (prior + n)
        best_agent = np.maximum(best_agent, np.where(resistant, 0, alone))
    # Agents that all failed, though never on the same isolate, do tell something.
    counts.never_tested[all_agents_seen] = False
    explained = reduce(
        np.logical_or, (each.needed for each in explanations), np.zeros(len(pathogens.n), bool)
    )
    incomplete = (isolates.count(any_tested & ~known) > 0) | explained
    which = incomplete & ~counts.never_tested & ~counts.expected_resistant
    imputed, _ = outcomes.impute(regimen, by_agent, explanations, any_covers(regimen), which)
    # Where no isolate has two agents' results, each agent's own estimate is sound, and the best is a floor.
    floor = np.where(~explained & (isolates.count(any_tested) == n_results), best_agent, 0)

    # The effective counts give a Beta with the mean and variance of the posterior over all completions.
    rows = np.flatnonzero(which)
    n = imputed.n[rows]
    prior = prior_size(pathogens.richness[rows], 1 - n / pathogens.n[rows])
    mean = (prior / 2 + imputed.total[0, rows]) / (prior + n)
    size = effective_sample_size(prior + n, imputed.variance[rows], mean * (1 - mean))
    mean = np.maximum(mean, floor[rows])
    counts.covered[rows], counts.failed[rows] = mean * size - prior / 2, (1 - mean) * size - prior / 2
    counts.n_informative[rows] = n
    counts.undetermined[rows], counts.no_result[rows] = imputed.undetermined[rows], imputed.no_result[rows]
    return counts
