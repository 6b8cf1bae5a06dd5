"""The two tables of rules: expected resistance, and results inferred from a surrogate drug."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from amrjax.errors import InputError, suggest
from amrjax.reference.drugs import codes_in
from amrjax.reference.organisms import find_organism, listed_organisms, taxa
from amrjax.reference.store import Row, cached, items, require, rows

Category = Literal["S", "I", "R"]

_RESULTS = {"if_S": ("S",), "if_I": ("SDD", "I"), "if_R": ("R",)}
# Resistance comes first, so that it wins where the surrogates of one row disagree.
_OUTCOMES: tuple[Category, ...] = ("R", "I", "S")


@dataclass(frozen=True)
class Scope:
    """The taxa and drug codes that a rule applies to, the exceptions to them, and the rule's source."""

    organisms: frozenset[str]
    except_organisms: frozenset[str]
    drugs: frozenset[str]
    source: str

    def holds_for(self, organism: str) -> bool:
        """Return whether the organism is within the rule's taxa and outside its exceptions."""
        lineage = taxa(organism)
        return not self.organisms.isdisjoint(lineage) and self.except_organisms.isdisjoint(lineage)


def _taxon(term: str) -> str:
    organism = find_organism(term)
    # Only listed names will do: a misspelt species would make a rule that never applies.
    if organism is None or not organism.listed:
        raise InputError(
            f"A rule names {term!r}, which is not in the organisms table. "
            f"Correct it, or add it there first.{suggest(term, listed_organisms())}"
        )
    return organism.name


def _scope(table: str, row: Row) -> Scope:
    """Read the columns that both rule tables have."""
    require(table, row, "organisms", "drugs", "source")
    return Scope(
        organisms=frozenset(map(_taxon, items(row["organisms"]))),
        except_organisms=frozenset(map(_taxon, items(row["except_organisms"]))),
        drugs=frozenset(codes_in(row["drugs"])).difference(codes_in(row["except_drugs"])),
        source=row["source"],
    )


@cached
def resistance_rules() -> list[Scope]:
    """Return the rows of the expected_resistance table."""
    return [_scope("expected_resistance", row) for row in rows("expected_resistance")]


@cached
def _resisted(organism: str) -> dict[str, str]:
    rules = [rule for rule in resistance_rules() if rule.holds_for(organism)]
    return {drug: rule.source for rule in reversed(rules) for drug in rule.drugs}


def expected_resistance(organisms: Sequence[str], drugs: Sequence[str]) -> np.ndarray:
    """Return whether each organism is expected to resist each drug.

    Parameters
    ----------
    organisms : sequence of str
        Canonical names. An unknown organism is expected to resist nothing.
    drugs : sequence of str
        Canonical codes. No organism is expected to resist an unknown drug.

    Returns
    -------
    numpy.ndarray of bool, shape (organisms, drugs)

    Examples
    --------
    >>> expected_resistance(["Klebsiella pneumoniae", "Enterococcus"], ["AMP", "CRO"]).tolist()
    [[True, False], [False, True]]
    """
    cells = [drug in resisted for resisted in map(_resisted, organisms) for drug in drugs]
    return np.array(cells, dtype=bool).reshape(len(organisms), len(drugs))


def resistance_source(organism: str, drug: str) -> str | None:
    """Return the source for expecting an organism to resist a drug (a code), or None where none is expected.

    Examples
    --------
    >>> resistance_source("Escherichia coli", "VAN")
    'EUCAST Expected Resistant Phenotypes 1.2 table 1'
    """
    return _resisted(organism).get(drug)


@dataclass(frozen=True)
class InferenceRule:
    """A missing result is ``then`` where the reported result of ``surrogate`` (a code) is in ``when``.

    Examples
    --------
    >>> rule = inference_rules("Staphylococcus aureus", "TZP")[0]
    >>> rule.surrogate, set(rule.when), rule.then
    ('FOX', {'R'}, 'R')
    """

    surrogate: str
    when: frozenset[str]
    then: Category
    source: str


def _rules_of(row: Row) -> list[InferenceRule]:
    require("inference_rules", row, "surrogates")
    outcomes = {row[column] for column in _RESULTS} - {""}
    if not outcomes or not outcomes.issubset(_OUTCOMES):
        raise InputError(
            f"The inference rule for {row['drugs']!r} in {row['organisms']!r} has the outcomes "
            f"{sorted(outcomes)}. Put S, I or R in at least one of {', '.join(_RESULTS)}, and nothing else."
        )
    rules = []
    for then in _OUTCOMES:
        columns = [column for column in _RESULTS if row[column] == then]
        when = frozenset(result for column in columns for result in _RESULTS[column])
        if when:
            rules += [InferenceRule(code, when, then, row["source"]) for code in codes_in(row["surrogates"])]
    return rules


@cached
def scoped_rules() -> list[tuple[Scope, list[InferenceRule]]]:
    """Return the rows of the inference_rules table, the user's first."""
    table = "inference_rules"
    return [(_scope(table, row), _rules_of(row)) for row in rows(table, users_first=True)]


@cached
def inference_rules(organism: str, drug: str) -> tuple[InferenceRule, ...]:
    """Return the rules that can fill a missing result, in priority order.

    The first rule whose surrogate has a reported result in ``when`` decides. Inferred results are never
    surrogates themselves. A drug that the organism is expected to resist is neither filled nor a surrogate.

    Parameters
    ----------
    organism : str
        A canonical name.
    drug : str
        A canonical code.

    Examples
    --------
    >>> [(rule.surrogate, rule.then) for rule in inference_rules("Streptococcus pyogenes", "AZM")]
    [('ERY', 'R'), ('ERY', 'I'), ('ERY', 'S')]
    """
    if resistance_source(organism, drug):
        return ()
    return tuple(
        rule
        for scope, rules in scoped_rules()
        if drug in scope.drugs and scope.holds_for(organism)
        for rule in rules
        if rule.surrogate != drug and not resistance_source(organism, rule.surrogate)
    )
