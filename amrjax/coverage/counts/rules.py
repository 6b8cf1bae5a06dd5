"""Whether each agent covers each isolate, after the clinical rules."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from amrjax.coverage.counts.assumed import Like, Priors
from amrjax.coverage.counts.phenotypes import RESULTS, Phenotypes
from amrjax.coverage.counts.results import R, last_covering
from amrjax.coverage.counts.rule_tables import NO_RULE, RuleTable, expected_to_resist, rule_table
from amrjax.coverage.counts.sets import Outcome, Parts
from amrjax.coverage.options import EstimateOptions
from amrjax.isolates.distinct import examples
from amrjax.isolates.strata import dense_codes
from amrjax.reference.markers import markers

_NO_CLAIM = 0.5  # a rule with this probability only stops those after it


@dataclass(frozen=True)
class Agent:
    """One drug's outcomes, as sets of isolates. Whatever no rule touches is None."""

    outcome: Outcome  # after the certain rules
    expected_resistant: np.ndarray  # [pathogens]
    surrogates: tuple[str, ...] = ()
    # In pathogens that the rules leave blanks in: untested with no surrogate result, else it covers if a rule
    # applies, and else it fails
    rule_applies: Outcome | None = None
    inferred: np.ndarray | None = None
    priors: Priors | None = None
    overruled: tuple[tuple[str, np.ndarray], ...] = ()  # surrogates, and the isolates that each made fail
    overridden: int = 0  # by those, by expected resistance, or because the drug does not treat the organism


def apply_rules(phenotypes: Phenotypes, drug: str, options: EstimateOptions) -> Agent:
    """Return a drug's outcomes. The published method takes the reported results as they are."""
    isolates, sets, pathogens = phenotypes.isolates, phenotypes.sets, phenotypes.isolates.pathogens
    reported = phenotypes.outcome(phenotypes.columns.index(drug))
    resistant = expected_to_resist(pathogens, [(drug,)], options.calibrated)[:, 0]
    if not options.calibrated:
        return Agent(reported, resistant)
    columns = tuple(name for name in isolates.results if isolates.linked or name in markers())
    rules = _Rules(phenotypes, rule_table(tuple(pathogens.names), drug, columns))
    covers, overruled = rules.override(sets.only(reported.covers, ~resistant))
    outcome = Outcome(covers, reported.tested & ~covers)
    overridden = int(np.bitwise_count(reported.covers & ~covers).sum())
    agent = Agent(
        outcome, resistant, tuple(rules.table.surrogates), overruled=overruled, overridden=overridden
    )
    blanks = sets.only(sets.every & ~outcome.tested, rules.telling.any(axis=0).take(pathogens.organism))
    if not blanks.any():
        return agent

    met = rules.first_met(blanks)
    is_certain = rules.table.probability.take(met.label) == 1
    certain, assumed = met.take(is_certain.nonzero()[0]), met.take((~is_certain).nonzero()[0])
    inferred = sets.joined(certain)
    priors = rules.priors(assumed, outcome, options) if len(assumed.word) else None
    left = blanks & ~(inferred | priors.blanks if priors else inferred)
    agent = replace(agent, priors=priors, rule_applies=rules.applying(left, met) if left.any() else None)
    if not len(certain.word):
        return agent
    failing = rules.table.implied.take(certain.label) > last_covering(options)
    fails = sets.joined(certain.take(failing.nonzero()[0]))
    return replace(
        agent, outcome=Outcome(covers | (inferred & ~fails), outcome.fails | fails), inferred=inferred
    )


class _Rules:
    """A drug's rules, and the isolates that meet them. A *cell* is a flat index into the `RuleTable`."""

    def __init__(self, phenotypes: Phenotypes, table: RuleTable) -> None:
        self.phenotypes, self.sets, self.table = phenotypes, phenotypes.sets, table
        self.organism, self.telling = phenotypes.isolates.pathogens.organism, table.telling
        self.column = np.array([phenotypes.columns.index(name) for name in table.surrogates])
        # The surrogates' results that occur and meet a rule, and that rule's rank for each organism.
        self.surrogate, self.code = (
            phenotypes.occurs[self.column] & (table.rank < NO_RULE).any(axis=1)
        ).nonzero()
        self.rank = table.rank[self.surrogate, :, self.code]  # [results, organisms]

    def override(self, covers: np.ndarray) -> tuple[np.ndarray, tuple[tuple[str, np.ndarray], ...]]:
        """Return what ``covers`` that no rule contradicts, and `Agent.overruled`."""
        overruled: dict[str, np.ndarray] = {}
        overrides = self.table.overrides[self.surrogate, :, self.code]
        for result in np.flatnonzero(overrides.any(axis=1)).tolist():
            wrong = self.sets.only(covers & self._having(result), overrides[result].take(self.organism))
            if wrong.any():
                name = self.table.surrogates[self.surrogate[result]]
                covers, overruled[name] = covers & ~wrong, overruled.get(name, np.uint64(0)) | wrong
        return covers, tuple(overruled.items())

    def _having(self, result: int) -> np.ndarray:
        return self.phenotypes.with_code(self.column[self.surrogate[result]], self.code[result])

    def first_met(self, blanks: np.ndarray) -> Parts:
        """Return the blanks that meet a rule which makes a claim, labelled with the first one's cell."""
        # Each organism tries its own rules in order, as [turns, organisms].
        turns = int((self.rank < NO_RULE).sum(axis=0).max())
        result = self.rank.argsort(axis=0, kind="stable")[:turns]
        surrogate, code, organisms = self.surrogate[result], self.code[result], self.rank.shape[1]
        cells = (surrogate * organisms + np.arange(organisms)[None]) * len(RESULTS) + code
        claims = (self.table.rank.take(cells) < NO_RULE) & (self.table.probability.take(cells) != _NO_CLAIM)
        places = self.phenotypes.place(self.column[surrogate], code)

        word = (blanks != 0).nonzero()[0]
        left, organism = blanks.take(word), self.organism.take(self.sets.pathogen.take(word))
        hits = np.empty((turns, len(word)), np.uint64)
        for hit, place in zip(hits, places, strict=True):
            np.bitwise_and(left, self.phenotypes.words_at(place.take(organism) + word), out=hit)
            left ^= hit
        found = ((hits != 0) & claims.take(organism, axis=1)).ravel().nonzero()[0]
        turn = found // len(word)
        index = found - turn * len(word)
        return Parts(word.take(index), hits.take(found), cells.take(turn * organisms + organism.take(index)))

    def applying(self, left: np.ndarray, met: Parts) -> Outcome:
        """Return `Agent.rule_applies`, going by the surrogates that the blanks ``left`` mostly have."""
        n_left = self.sets.count(left)
        members = (n_left > 0).nonzero()[0]
        (some, words), organism, n_left = (
            self.sets.select(members),
            self.organism.take(members),
            n_left.take(members)[None],
        )
        tested, telling = (
            self.phenotypes.tested[self.column].take(words, axis=1),
            self.telling.take(organism, axis=1),
        )
        counts = some.count(tested & left.take(words)[None]) * telling
        apart = self._flagged_apart(met, members, n_left - counts)
        counts = np.maximum(counts, n_left * apart)
        usual = 2 * counts >= counts.max(axis=0, keepdims=True)

        with_result = np.bitwise_or.reduce(some.only(tested[:-1], (telling & usual)[:-1]), axis=0)
        with_result |= some.only(tested[-1], (apart & usual).any(axis=0))
        meets = (self.rank < NO_RULE).take(organism, axis=1) & usual[self.surrogate]
        stops = self.table.probability[self.surrogate, :, self.code] == _NO_CLAIM
        with_rule, stopped = np.zeros((2, some.words), np.uint64)
        for result in (self.surrogate < len(self.column) - 1).nonzero()[0]:
            having = some.only(self._having(result).take(words), meets[result])
            with_rule |= having
            if stops[result].any():
                stopped |= some.only(having, stops[result].take(organism))
        applies = Outcome(*np.zeros((2, self.sets.words), np.uint64))
        applies.covers[words], applies.fails[words] = (
            with_rule & ~stopped,
            with_result & (stopped | ~with_rule),
        )
        return applies

    def _flagged_apart(self, met: Parts, members: np.ndarray, lacking: np.ndarray) -> np.ndarray:
        """Mark the ``[surrogates, members]`` that are only ever R, like a flag, and most of what is known.

        The isolates that such a surrogate fills say nothing of the blanks that are ``lacking`` it.
        """
        n_flagged, only_flags = (each[self.column].take(members, axis=1) for each in self.phenotypes.flags)
        apart = only_flags & (lacking > 0) & (2 * lacking + n_flagged > self.sets.n.take(members)[None])
        if not apart.any():
            return np.asarray(apart)
        surrogate, _, code = self._cells
        flagged = met.take((code == R).take(met.label).nonzero()[0])
        fills = np.zeros((len(self.column), len(self.organism)), bool)
        fills[surrogate.take(flagged.label), self.sets.pathogen.take(flagged.word)] = True
        # A marker counts even if it fills nothing, since the drug may be reported only beside it.
        for index, name in enumerate(self.table.surrogates):
            if name in markers():
                fills[index] = (self.table.rank[index, :, R] < NO_RULE).take(self.organism)
        return np.asarray(apart & fills.take(members, axis=1))

    @cached_property
    def _cells(self) -> np.ndarray:
        """Each cell's surrogate, organism and code."""
        return np.indices(self.table.rank.shape).reshape(3, -1)

    def priors(self, blanks: Parts, reported: Outcome, options: EstimateOptions) -> Priors:
        """Gather into cases the ``blanks`` whose rule is a prior, and find each case's like isolates."""
        table, phenotypes, (surrogate, organism, code) = self.table, self.phenotypes, self._cells
        # A result that meets an earlier rule is unlike a blank's, if the blank has another of that surrogate.
        earlier = table.rank.min(axis=2).take(organism, axis=1) < table.rank.reshape(
            1, -1
        )  # [surrogates, cells]
        earlier &= (np.bincount(blanks.label, minlength=len(code)) > 0)[None]
        earlier[surrogate, np.arange(len(code))] = False  # every blank has its own rule's surrogate
        bearing = earlier.any(axis=1).nonzero()[0].tolist()
        tested = [phenotypes.tested[self.column[index]] for index in bearing]
        for index, own in zip(bearing, tested, strict=True):
            blanks = blanks.split(own, earlier[index].take(blanks.label))
        has = {
            index: blanks.within(own) & earlier[index].take(blanks.label)
            for index, own in zip(bearing, tested, strict=True)
        }

        # A part is a case, except in pathogens that fill several words.
        pathogen, first = self.sets.pathogen.take(blanks.word), np.arange(len(blanks.word))
        if len(several := self.sets.is_large.take(pathogen).nonzero()[0]):
            evidence = pathogen, blanks.label, *has.values()
            kind, example = examples(*(each.take(several) for each in evidence))
            first[several] = several.take(example).take(kind)
        case, lead = dense_codes(first, len(first))
        cell, pathogen = blanks.label.take(lead), pathogen.take(lead)

        cases, words = self.sets.select(pathogen)
        wanted = phenotypes.place(self.column.take(surrogate), code, any_i=True).take(cell)
        like = phenotypes.words_at(cases.spread(wanted) + words) & reported.tested.take(words)
        for index in bearing:
            own = has[index].take(lead)
            for result in (self.surrogate == index).nonzero()[0]:
                if (meets := self.rank[result].take(organism) < table.rank.ravel())[earlier[index]].any():
                    like &= ~cases.only(self._having(result).take(words), own & meets.take(cell))
        covering = np.where(table.implied <= last_covering(options), table.probability, 1 - table.probability)
        return Priors(
            self.sets.joined(blanks),
            blanks._replace(label=case),
            covering.take(cell),
            pathogen,
            surrogate.take(cell),
            Like(cases, words, like, like & reported.covers.take(words)),
        )
