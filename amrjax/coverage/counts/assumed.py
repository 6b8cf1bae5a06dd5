"""Blanks that a rule gives a prior for, shared out between covering and failing.

docs/wisca-methods.md, under "Priors from rules", derives this.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaln, expit

from amrjax.coverage.counts.results import COVERS, FAILS, UNTESTED, pattern_codes
from amrjax.coverage.counts.sets import IsolateSets, Outcome, Parts, parts_of
from amrjax.isolates.distinct import examples
from amrjax.isolates.strata import dense_codes

STRONGEST = 5  # the tested isolates that a rule is worth, at most
_SURE, _SURE_STRENGTH = 0.9, 50  # a rule this sure may be right though the few results released all fail
_SLIPS = 0.2  # the chance that such a laboratory releases a susceptible result, and then each further one


class Chance(NamedTuple):
    """A rule's probability of covering, after the like isolates that were tested."""

    mean: np.ndarray
    variance: np.ndarray
    owed: np.ndarray  # how far the rule moves it from what the tested say, or a half if there are none


def _strength(probability: np.ndarray) -> np.ndarray:
    """Return a rule's worth in isolates: one at a probability of a half, and more as it gets surer."""
    return np.minimum(0.25 / (probability * (1 - probability)), STRONGEST)


def updated(probability: np.ndarray, tested: np.ndarray, covered: np.ndarray, ignored: np.ndarray) -> Chance:
    """Update a rule's Beta prior by the tested isolates, which are ``ignored`` with some probability."""
    strength = _strength(probability)
    local, size = (strength * probability + covered) / (strength + tested), strength + tested
    variance = (1 - ignored) * local * (1 - local) / (size + 1)
    variance += ignored * (
        probability * (1 - probability) / (strength + 1) + (1 - ignored) * (probability - local) ** 2
    )
    mean = local + ignored * (probability - local)
    return Chance(mean, variance, np.where(tested > 0, np.abs(mean - (covered + 0.5) / (tested + 1)), 0.5))


def only_failures_released(
    probability: np.ndarray, tested: np.ndarray, covered: np.ndarray, blanks: np.ndarray
) -> np.ndarray:
    """Return the posterior probability that a laboratory does so, against the tested being a fair sample."""
    chance, doubt = np.zeros(len(tested)), np.flatnonzero((probability >= _SURE) & (covered < tested))
    if not len(doubt):
        return chance
    # Beta functions are slow, and the same few counts recur.
    kind, example = examples(
        pd.factorize(probability.take(doubt))[0], *(each.take(doubt) for each in (tested, covered, blanks))
    )
    probability, tested, covered, blanks = (
        each.take(doubt.take(example)) for each in (probability, tested, covered, blanks)
    )
    failed = tested - covered

    def log_beta_binomial(covered: np.ndarray, size: np.ndarray | int) -> np.ndarray:
        a, b = size * probability, size * (1 - probability)
        ways = -np.log(covered + failed + 1) - betaln(covered + 1, failed + 1)
        return ways + betaln(a + covered, b + failed) - betaln(a, b)

    fair = log_beta_binomial(covered, _strength(probability)) - np.log(tested * (tested + 1))
    selective = (
        log_beta_binomial(covered + blanks, _SURE_STRENGTH) + np.log(1 - _SLIPS) + covered * np.log(_SLIPS)
    )
    chance[doubt] = expit(selective - fair).take(kind)
    return chance


class Like(NamedTuple):
    """For each case, the like isolates that were tested: a set over the words of the case's pathogen."""

    cases: IsolateSets
    words: np.ndarray  # where those are in the sets of all the isolates
    tested: np.ndarray
    covered: np.ndarray


@dataclass(frozen=True)
class Priors:
    """The blanks that a rule gives a prior for. A case is a pathogen's blanks that have the same evidence."""

    blanks: np.ndarray  # a set
    parts: Parts  # the same, labelled with their cases
    probability: np.ndarray  # [cases]: of covering
    pathogen: np.ndarray
    surrogate: np.ndarray  # into `Agent.surrogates`
    like: Like

    @cached_property
    def evidence(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each case's like isolates that were tested, those covered, and the chance that they are ignored."""
        tested, covered = self.like.cases.count(self.like.tested), self.like.cases.count(self.like.covered)
        blanks = np.bincount(self.parts.label, self.parts.sizes).astype(np.intp)
        return tested, covered, only_failures_released(self.probability, tested, covered, blanks)

    def chances(self, cases: np.ndarray, others: np.ndarray, variables: list[Outcome]) -> Chance:
        """Update some cases by the like isolates that have the outcomes ``others[variables, cases]``."""
        tested, covered, ignored = (each.take(cases) for each in self.evidence)
        if len(narrowed := np.flatnonzero(others.any(axis=0))):
            some, own = self.like.cases.select(cases.take(narrowed))
            words, like = self.like.words.take(own), self.like.tested.take(own)
            for needed, (covers, fails) in zip(
                some.spread(others.take(narrowed, axis=1)), variables, strict=True
            ):
                if needed.any():
                    same = np.where(needed == COVERS, covers.take(words), fails.take(words))
                    like = np.where(needed == UNTESTED, like, like & same)
            tested[narrowed], covered[narrowed] = (
                some.count(like),
                some.count(like & self.like.covered.take(own)),
            )
        return updated(self.probability.take(cases), tested, covered, ignored)


class Draw(NamedTuple):
    """One agent's part in the `Completions`. A group is one case's blanks with the same other results."""

    agent: int
    group: np.ndarray  # [completions], or -1
    case: np.ndarray  # [groups]
    chance: Chance


class Completions:
    """Each way to fill some isolates' assumed results, with its probability.

    Isolates that have the same results and cases are completed together, as one of the ``parts``.
    """

    def __init__(
        self,
        sets: IsolateSets,
        isolates: np.ndarray,
        variables: list[Outcome],
        priors: dict[int, Priors],
        relevant: np.ndarray,
    ) -> None:
        """Complete ``isolates``, an agent at a time, given what is ``relevant[variables, pathogens]``."""
        self.isolates = isolates
        parts, cases = _by_case(isolates, list(priors.values()))
        self.parts = parts = parts.split_by(variables)
        self.pathogen, self.values = sets.pathogen.take(parts.word), parts.outcomes(variables)
        self.origin, self.weight = np.arange(len(parts.word)), np.ones(len(parts.word))
        self.draws: list[Draw] = []
        relevant = relevant.take(self.pathogen, axis=1)
        for (agent, own), by_label in zip(priors.items(), cases, strict=True):
            case = by_label.take(parts.label).take(self.origin)
            if len(blank := (case >= 0).nonzero()[0]):
                others = self.values.take(blank, axis=1) * relevant.take(self.origin.take(blank), axis=1)
                case = case.take(blank)
                if others.any():
                    group, example = examples(case, pattern_codes(others))
                    case, others = case.take(example), others.take(example, axis=1)
                else:
                    group, case = dense_codes(case, len(own.pathogen))
                    others = others[:, : len(case)]
                self._split(agent, blank, group, case, own.chances(case, others, variables))
        self.isolates_each = self.weight * parts.sizes.take(self.origin)  # [completions]

    def _split(
        self, agent: int, blank: np.ndarray, group: np.ndarray, case: np.ndarray, chance: Chance
    ) -> None:
        """Make the ``blank`` completions cover, and add a copy of each that fails."""
        size, covering = len(self.origin), chance.mean.take(group)
        both = np.concatenate([np.arange(size), blank])
        self.origin, self.weight, self.values = (
            self.origin.take(both),
            self.weight.take(both),
            self.values.take(both, axis=1),
        )
        self.values[agent][blank], self.values[agent, size:] = COVERS, FAILS
        self.weight[blank] *= covering
        self.weight[size:] *= 1 - covering
        groups = np.full(size, -1)
        groups[blank] = group
        self.draws = [
            each._replace(group=each.group.take(both))
            for each in (*self.draws, Draw(agent, groups, case, chance))
        ]

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average ``[completions]`` to ``[parts]``."""
        return np.bincount(self.origin, self.weight * values, len(self.pathogen))

    def slope(self, draw: Draw, score: np.ndarray) -> np.ndarray:
        """Return how much the total of ``score`` gains from each group's covering rather than failing."""
        # Each group has a bin for covering and one for failing. The first two take those of no group.
        index = 2 * draw.group + 2 + (self.values[draw.agent] == FAILS)
        totals = np.bincount(index, self.isolates_each * score, 2 * len(draw.case) + 2)
        return np.asarray(totals[2::2] / draw.chance.mean - totals[3::2] / (1 - draw.chance.mean))


def _by_case(isolates: np.ndarray, priors: list[Priors]) -> tuple[Parts, list[np.ndarray]]:
    """Cut ``isolates`` by each agent's cases. Also return those, or -1, by the parts' labels."""
    first, *others = priors
    bits = first.parts.bits & isolates.take(first.parts.word)
    kept = first.parts._replace(bits=bits).take((bits != 0).nonzero()[0])
    if not others:
        return kept, [np.arange(len(first.pathogen))]
    rest = parts_of(isolates & ~first.blanks)
    word, bits = np.append(kept.word, rest.word), np.append(kept.bits, rest.bits)
    cases = [np.append(kept.label, np.full(len(rest.word), -1))]
    for own in others:
        index, other, shared = Parts(word, bits, word).overlaps(own.parts, len(isolates))
        unshared = bits & ~own.blanks.take(word)
        alone = (unshared != 0).nonzero()[0]
        index, bits = np.append(index, alone), np.append(shared, unshared.take(alone))
        word, cases = word.take(index), [case.take(index) for case in cases]
        cases.append(np.append(own.parts.label.take(other), np.full(len(alone), -1)))
    return Parts(word, bits, np.arange(len(word))), cases
