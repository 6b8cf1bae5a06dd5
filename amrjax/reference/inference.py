"""Rules that fill a missing result from the result of a surrogate drug."""

from dataclasses import dataclass
from typing import Literal

from amrjax.errors import InputError
from amrjax.reference.drugs import codes_in
from amrjax.reference.resistance import resistance_source
from amrjax.reference.scope import Scope, scope_of
from amrjax.reference.store import Row, cached, require, rows

Category = Literal["S", "I", "R"]

_RESULTS = {"if_S": ("S",), "if_I": ("SDD", "I"), "if_R": ("R",)}
# Resistance comes first, so that it wins where the surrogates of one row disagree.
_OUTCOMES: tuple[Category, ...] = ("R", "I", "S")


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
        when = frozenset(
            each for column, results in _RESULTS.items() if row[column] == then for each in results
        )
        if when:
            rules += [InferenceRule(code, when, then, row["source"]) for code in codes_in(row["surrogates"])]
    return rules


@cached
def scoped_rules() -> list[tuple[Scope, list[InferenceRule]]]:
    """Return the rows of the inference_rules table, the user's first."""
    table = "inference_rules"
    return [(scope_of(table, row), _rules_of(row)) for row in rows(table, users_first=True)]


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
