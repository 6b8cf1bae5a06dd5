"""The reference tables' clinical rules, laid out as arrays for a table's organisms and columns."""

from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from amrjax.coverage.counts.pathogens import Pathogens
from amrjax.coverage.counts.phenotypes import RESULTS
from amrjax.coverage.counts.results import BLANK, COVERING_I, FAILING_I, PLAIN_I, R, S
from amrjax.reference import expected_resistance, expected_susceptibility, ineffective_source, inference_rules
from amrjax.reference.store import cached

Regimen: TypeAlias = tuple[str, ...]

NO_RULE = np.iinfo(np.int16).max
_CATEGORY = {S: "S", COVERING_I: "I", PLAIN_I: "I", FAILING_I: "I", R: "R"}


@partial(cached, size=256)
def _resisted(names: tuple[str, ...], drug: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the organisms that are expected to resist a drug, and those that it does not treat."""
    ineffective = [ineffective_source(name, drug) is not None for name in names]
    return expected_resistance(names, [drug])[:, 0], np.array(ineffective, bool)


def expected_to_resist(pathogens: Pathogens, regimens: list[Regimen], calibrated: bool) -> np.ndarray:
    """Return ``[pathogens, regimens]``: where every agent fails, whatever its test says."""
    names, by_name = tuple(pathogens.names), np.ones((len(pathogens.names), len(regimens)), bool)
    for index, regimen in enumerate(regimens):
        for expected, ineffective in (_resisted(names, drug) for drug in regimen):
            by_name[:, index] &= expected | (ineffective & calibrated)
    return by_name.T.take(pathogens.organism, axis=1).T


def does_not_treat(pathogens: Pathogens, drug: str) -> np.ndarray:
    """Return the pathogens for which a drug fails by a rule of treatment, and not by expected resistance."""
    return _resisted(tuple(pathogens.names), drug)[1].take(pathogens.organism)


class RuleTable(NamedTuple):
    """The first rule that each result of a surrogate meets, as ``[surrogates, organisms, codes]``."""

    surrogates: list[str]  # the last is "", which always has a result: expected susceptibility
    rank: np.ndarray  # among the organism's rules
    implied: np.ndarray  # a code
    probability: np.ndarray
    overrides: np.ndarray

    @property
    def telling(self) -> np.ndarray:
        """``[surrogates, organisms]``: where some result meets a rule."""
        return np.asarray((self.rank < NO_RULE).any(axis=2))


@partial(cached, size=256)
def rule_table(names: tuple[str, ...], drug: str, columns: tuple[str, ...]) -> RuleTable:
    """Lay out a drug's rules for these organisms, as far as their surrogates are among the ``columns``."""
    rules = [[rule for rule in inference_rules(name, drug) if rule.surrogate in columns] for name in names]
    surrogates = [*sorted({rule.surrogate for own in rules for rule in own}), ""]
    shape = len(surrogates), len(names), len(RESULTS)
    rank, implied = np.full(shape, NO_RULE, np.int16), np.full(shape, BLANK, np.int8)
    table = RuleTable(surrogates, rank, implied, np.ones(shape), np.zeros(shape, bool))
    for organism, (name, own) in enumerate(zip(names, rules, strict=True)):
        for place, rule in reversed(list(enumerate(own))):
            for code in (code for code, category in _CATEGORY.items() if category in rule.when):
                cell = surrogates.index(rule.surrogate), organism, code
                # A surrogate's own I keeps its meaning. An I that only the rule gives never fails.
                implied[cell] = R if rule.then == "R" else code if rule.then == _CATEGORY[code] else S
                rank[cell], table.probability[cell] = place, rule.probability
                table.overrides[cell] |= rule.overrides
        if (probability := expected_susceptibility(name, drug)) is not None:
            rank[-1, organism], implied[-1, organism], table.probability[-1, organism] = (
                len(own),
                S,
                probability,
            )
    return table
