"""From each agent's outcomes to a regimen's, allowing for the results that are missing."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from amrjax.coverage.counts.assumed import Completions
from amrjax.coverage.counts.missing import Imputation, impute
from amrjax.coverage.counts.pathogens import Pathogens, SortedIsolates, pathogens_of
from amrjax.coverage.counts.phenotypes import Phenotypes
from amrjax.coverage.counts.rule_tables import Regimen, does_not_treat
from amrjax.coverage.counts.rules import apply_rules
from amrjax.coverage.counts.selective import Cascade, find_cascades
from amrjax.coverage.counts.sets import Outcome, Parts
from amrjax.coverage.counts.tallies import (
    Assumption,
    OutcomeCounts,
    Reliance,
    Tally,
    beta_of_total,
    calibrated_prior,
    complete_results,
    prior_assumption,
    reliance_on,
)
from amrjax.coverage.options import CountingOptions
from amrjax.isolates.strata import dense_codes


class RegimenOutcome(NamedTuple):
    """Sets of isolates."""

    agents: list[Outcome]
    covers: np.ndarray
    known: np.ndarray


class Explanation(NamedTuple):
    """A result, beyond the agents', that bears on which isolates went untested."""

    outcome: Outcome
    needed: np.ndarray  # [pathogens]
    is_trigger: bool


def agents_of(regimens: list[Regimen]) -> Regimen:
    return tuple(dict.fromkeys(drug for regimen in regimens for drug in regimen))


class IsolateOutcomes:
    """Isolates, with the outcomes of the drugs that some regimens need."""

    def __init__(
        self,
        isolates: SortedIsolates,
        regimens: list[Regimen],
        options: CountingOptions,
        cascades: dict[str, Cascade] | None = None,
    ) -> None:
        self.isolates, self.sets, self.options = isolates, isolates.sets, options
        self.phenotypes = phenotypes = Phenotypes(isolates, options)
        self.agents = {drug: apply_rules(phenotypes, drug, options) for drug in agents_of(regimens)}
        self.cascades = cascades or find_cascades(phenotypes, self.agents)

    @property
    def pathogens(self) -> Pathogens:
        return self.isolates.pathogens

    def expected_resistant(self, drugs: Regimen) -> np.ndarray:
        """Return the pathogens that are expected to resist every one of ``drugs``."""
        return reduce(np.logical_and, (self.agents[drug].expected_resistant for drug in drugs))

    def under(self, drugs: Regimen, outcomes: list[Outcome] | None = None) -> RegimenOutcome:
        """Return what the agents' outcomes, or these in their place, say of the regimen."""
        outcomes, complete = outcomes or [self.agents[drug].outcome for drug in drugs], self.sets.every
        for drug, outcome in zip(drugs, outcomes, strict=True):
            gap = complete & ~outcome.tested
            if self.options.calibrated and len(drugs) > 1:
                gap = self.sets.only(
                    gap, ~self.agents[drug].expected_resistant | self.expected_resistant(drugs)
                )
            complete = complete & ~gap
        if self.options.only_all_tested:
            outcomes = [outcome.among(complete) for outcome in outcomes]
        covers = reduce(np.bitwise_or, (outcome.covers for outcome in outcomes))
        return RegimenOutcome(outcomes, covers, covers | complete)

    def _fills_gaps(self, drugs: Regimen) -> bool:
        return self.options.calibrated and not (self.options.only_all_tested and len(drugs) > 1)

    def inferred(self, drugs: Regimen, known: np.ndarray) -> np.ndarray | None:
        """Return the isolates that are ``known`` only by a certain rule, if there are any."""
        agents = [self.agents[drug] for drug in drugs]
        if all(agent.inferred is None for agent in agents):
            return None
        reported = [
            each.outcome if each.inferred is None else each.outcome.among(~each.inferred) for each in agents
        ]
        return known & ~self.under(drugs, reported).known

    def assumed(self, drugs: Regimen) -> np.ndarray | None:
        """Return the isolates that have a prior for some agent, if there are any."""
        priors = [own for drug in drugs if (own := self.agents[drug].priors)]
        if not priors or not self._fills_gaps(drugs):
            return None
        return reduce(np.bitwise_or, (own.blanks for own in priors))

    def cascade(self, drugs: Regimen) -> np.ndarray:
        """Return ``[strata, 2]``: the agent most clearly tested depending on another drug, and that drug."""
        if not any(self.cascades[drug].z.any() for drug in drugs):
            return np.full((len(self.pathogens.starts) - 1, 2), -1)
        indices = np.array([self.phenotypes.columns.index(drug) for drug in drugs])
        triggers = np.stack([self.cascades[drug].trigger for drug in drugs])
        outside = (triggers[None] != indices[:, None, None]).all(
            axis=0
        )  # the table allows for its own agents
        z = np.stack([self.cascades[drug].z for drug in drugs]) * outside
        best = z.argmax(axis=0)
        pairs = np.stack([indices[best], triggers[best, np.arange(len(best))]], axis=1)
        return np.where(z.any(axis=0)[:, None], pairs, -1)

    def _explanations(self, drugs: Regimen, unknown: np.ndarray) -> list[Explanation]:
        """Return what explains the ``unknown`` isolates: whether a rule applies, and a cascade's trigger."""
        if not self._fills_gaps(drugs):
            return []
        sets, candidates = self.sets, []
        if ruled := [own for drug in drugs if (own := self.agents[drug].rule_applies) is not None]:
            covers, fails = (reduce(np.bitwise_or, each) for each in zip(*ruled, strict=True))
            candidates.append((Outcome(covers & ~fails, fails), unknown & fails, False))
        if (triggers := self.cascade(drugs)[:, 1]).max() >= 0:
            column = sets.spread(triggers.take(self.pathogens.stratum))
            word = (column >= 0).nonzero()[0]
            tested, failed = np.zeros((2, sets.words), np.uint64)
            tested[word], failed[word] = (
                self.phenotypes.tested[column[word], word],
                self.phenotypes.failed[column[word], word],
            )
            candidates.append((Outcome(tested & ~failed, failed), unknown & tested, True))
        return [Explanation(x, sets.count(own) > 0, kind) for x, own, kind in candidates if own.any()]

    def _impute(
        self,
        regimens: list[Regimen],
        outcomes: list[Outcome],
        explanations: list[Explanation],
        assumed: np.ndarray | None,
        which: np.ndarray,
        *,
        borrow: bool = False,
        asked: Parts | None = None,
    ) -> tuple[Imputation, list[Reliance]]:
        """Impute the pathogens in ``which``, without the agents that each should resist."""
        drugs, completions = agents_of(regimens), None
        agents = [self.agents[drug] for drug in drugs]
        variables = [*outcomes, *(explanation.outcome for explanation in explanations)]
        in_table = np.array(
            [*(~each.expected_resistant for each in agents), *(x.needed for x in explanations)]
        )
        priors = {index: agent.priors for index, agent in enumerate(agents) if agent.priors}
        if assumed is not None and (assumed := self.sets.only(assumed, which)).any():
            bears = np.array([True] * len(drugs) + [x.is_trigger for x in explanations])
            completions = Completions(self.sets, assumed, variables, priors, in_table & bears[:, None])
        scored = tuple(tuple(map(drugs.index, regimen)) for regimen in regimens)
        found = impute(
            self.isolates, variables, in_table, scored, which, completions, borrow=borrow, asked=asked
        )
        if completions is None:
            return found, []

        score, reliance = found.by_completion, []
        scatter = (completions.mean(score**2) - completions.mean(score) ** 2) * completions.parts.sizes
        variance = np.bincount(completions.pathogen, scatter, len(which))
        for draw in completions.draws:
            own, slope = priors[draw.agent], completions.slope(draw, score)
            pathogen, surrogate, decided = (
                own.pathogen.take(draw.case),
                own.surrogate.take(draw.case),
                np.abs(slope),
            )
            variance += np.bincount(pathogen, slope**2 * draw.chance.variance, len(which))
            for index in np.bincount(surrogate).nonzero()[0]:
                groups = (surrogate == index).nonzero()[0]
                place, owing = dense_codes(pathogen.take(groups), len(which))
                isolates = decided.take(groups)
                sums = (
                    np.bincount(place, x).round(7)
                    for x in (isolates, isolates * draw.chance.owed.take(groups))
                )
                assumption = prior_assumption(drugs[draw.agent], agents[draw.agent].surrogates[index])
                reliance += [
                    each._replace(pathogen=owing.take(each.pathogen))
                    for each in reliance_on(assumption, *sums)
                ]
        found.imputed.variance[:] += variance.round(7)
        return found, reliance

    def impute_all(self, regimens: list[Regimen], *, borrow: bool, asked: Parts | None = None) -> Imputation:
        """`impute` one regimen or two, for every pathogen that any of their agents might cover."""
        drugs = agents_of(regimens)
        unknown = self.sets.every & ~self.known(regimens)
        outcomes, explanations = self.under(drugs).agents, self._explanations(drugs, unknown)
        which = ~self.expected_resistant(drugs)
        return self._impute(
            regimens, outcomes, explanations, self.assumed(drugs), which, borrow=borrow, asked=asked
        )[0]

    def impute_each(self, regimens: list[Regimen], *, borrow: bool) -> Imputation:
        """As `impute_all`, with every isolate's own scores."""
        return self.impute_all(regimens, borrow=borrow, asked=self.isolates.each)

    def known(self, regimens: list[Regimen]) -> np.ndarray:
        """Return the isolates whose outcome is known under all of the ``regimens``."""
        return reduce(np.bitwise_and, (self.under(regimen).known for regimen in regimens))

    def count(self, regimen: Regimen, *, asked: Parts | None = None) -> Tally:
        """Count one regimen. The isolates ``asked`` for get their own chances of being covered."""
        sets, pathogens, outcome = self.sets, self.pathogens, self.under(regimen)
        counts = complete_results(
            sets.count(outcome.known), sets.count(outcome.covers), self.expected_resistant(regimen)
        )
        if len(noted := ((cascade := self.cascade(regimen))[:, 0] >= 0).nonzero()[0]):
            rows = pathogens_of(pathogens.starts, noted)[0]
            counts.cascade[rows] = cascade[pathogens.stratum[rows]]
        counts.n_assumed[:] = (pathogens.n - counts.n_tested) * counts.expected_resistant
        if not self.options.calibrated:
            return Tally(counts, [])
        if (inferred := self.inferred(regimen, outcome.known)) is not None:
            counts.n_inferred[:] = sets.count(inferred)
        reliance, unknown = (
            self._ruled_out(regimen, sets.every & ~outcome.covers),
            sets.every & ~outcome.known,
        )
        if not unknown.any():
            return Tally(counts, reliance)
        explanations, assumed = self._explanations(regimen, unknown), self.assumed(regimen)
        if len(regimen) == 1 and not explanations and assumed is None:
            return Tally(counts, reliance)
        allowed = self._allow_for_gaps(regimen, outcome, explanations, assumed, counts, asked)
        return allowed._replace(reliance=reliance + allowed.reliance)

    def _ruled_out(self, regimen: Regimen, uncovered: np.ndarray) -> list[Reliance]:
        """Return the isolates left ``uncovered`` by an override, or by a drug's not treating the organism."""
        sets, phenotypes, reliance = self.sets, self.phenotypes, []
        for drug in regimen:
            if (futile := does_not_treat(self.pathogens, drug)).any():
                column = phenotypes.columns.index(drug)
                doubted, blank = (
                    sets.count(uncovered & ~reported[column]) * futile
                    for reported in (phenotypes.failed, phenotypes.tested)
                )
                reliance += reliance_on(Assumption("note_ineffective", drug), doubted, doubted - blank / 2)
            for surrogate, overruled in self.agents[drug].overruled:
                n = sets.count(overruled & uncovered)
                reliance += reliance_on(Assumption("note_overruled", drug, surrogate), n, n)
        return reliance

    def _allow_for_gaps(
        self,
        regimen: Regimen,
        outcome: RegimenOutcome,
        explanations: list[Explanation],
        assumed: np.ndarray | None,
        counts: OutcomeCounts,
        asked: Parts | None,
    ) -> Tally:
        """Give ``counts`` the effective ones, where the isolates with a known outcome are no fair sample."""
        pathogens = self.pathogens
        explained = reduce(np.logical_or, (x.needed for x in explanations), np.zeros(len(pathogens.n), bool))
        if assumed is not None:
            assumed = assumed & ~outcome.known
            left_to_priors = self.sets.count(assumed)
            counts.n_assumed[:] += left_to_priors
            counts.never_tested[:] &= left_to_priors == 0
            explained |= left_to_priors > 0
        which, floor = explained, np.zeros(len(explained))
        if len(regimen) > 1:
            partly_tested, floor = self._agents_alone(regimen, outcome, counts, explained)
            which = explained | partly_tested
        which = which & ~counts.never_tested & ~counts.expected_resistant
        found, reliance = self._impute([regimen], outcome.agents, explanations, assumed, which, asked=asked)
        rows, imputed = np.flatnonzero(which), found.imputed
        n = imputed.n[rows].round()
        prior = calibrated_prior(pathogens, n, rows)
        mean, size = beta_of_total(n, imputed.total[0, rows], imputed.variance[rows], prior)
        counts.set_beta(rows, np.maximum(mean, floor[rows]), size, prior)
        counts.n_informative[rows] = n
        counts.undetermined[rows], counts.no_result[rows] = (
            imputed.undetermined[rows],
            imputed.no_result[rows],
        )
        # The isolates with no result follow the others, and so rest on the same assumptions.
        reach = pathogens.n / imputed.n.clip(1)
        reliance = [Reliance(kind, own, n * reach[own], owed * reach[own]) for kind, own, n, owed in reliance]
        return Tally(counts, reliance, found.by_isolate[0] if asked else None)

    def _agents_alone(
        self, regimen: Regimen, outcome: RegimenOutcome, counts: OutcomeCounts, explained: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the pathogens with an isolate that is tested but not known, and a floor for each's mean."""
        sets, pathogens = self.sets, self.pathogens
        resistant = np.array([self.agents[drug].expected_resistant for drug in regimen])
        tested = sets.only(np.array([own.tested for own in outcome.agents]), ~resistant)
        n, any_tested = sets.count(tested), np.bitwise_or.reduce(tested, axis=0)
        # Agents that all failed, though never on the same isolate, do tell something.
        counts.never_tested[:] &= ((n == 0) & ~resistant).any(axis=0)
        partly_tested, floor = sets.count(any_tested & ~outcome.known) > 0, np.zeros(len(pathogens.n))
        # Where no isolate has two agents' results, each one's estimate is sound, and the best is a floor.
        rows = (partly_tested & ~explained & (sets.count(any_tested) == n.sum(axis=0))).nonzero()[0]
        for own, n_own, resists in (
            zip(outcome.agents, n[:, rows], resistant[:, rows], strict=True) if len(rows) else ()
        ):
            prior = calibrated_prior(pathogens, n_own, rows)
            alone = (prior / 2 + sets.count(own.covers)[rows]) / (prior + n_own)
            floor[rows] = np.maximum(floor[rows], alone * ~resists)
        return partly_tested, floor
