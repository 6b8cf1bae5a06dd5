"""The regimens that a user typed, as their agents."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import pandas as pd

from amrjax.coverage.counts.rule_tables import Regimen
from amrjax.errors import InputError
from amrjax.isolates import resolve_regimen
from amrjax.isolates.annotations import marker_codes
from amrjax.isolates.drugs import find_stem
from amrjax.isolates.names import drug_code
from amrjax.isolates.table import reported_drugs
from amrjax.reference import all_drugs, drug_name, expected_susceptibility, inference_rules
from amrjax.reference.drugs import find_class

_MOST_AGENTS = 6
_MOST_FROM_CLASSES = 1000
_SCREENS = "high-level aminoglycoside tests"


def resolve_regimens(table: pd.DataFrame, regimens: Any, calibrated: bool) -> dict[str, Regimen]:
    """Map each regimen, as typed, to its agents. One that names a class stands for one of each member."""
    typed = list(regimens) if pd.api.types.is_list_like(regimens) else [regimens]
    if not typed:
        raise InputError("No regimen was given. Name at least one, such as ['AMC', 'AMC + CIP'].")
    resolved: dict[str, Regimen] = {}
    for index, given in enumerate(typed):
        if given in typed[:index]:
            raise InputError(f"The regimen {str(given)!r} is listed twice.")
        for text in _without_classes(table, given):
            agents = resolve_regimen(table, text, lambda code: calibrated and _rules_can_fill(table, code))
            if len(agents) > _MOST_AGENTS:
                raise InputError(
                    f"A regimen may have up to {_MOST_AGENTS} agents, but {text!r} has {len(agents)}."
                )
            resolved[str(text)] = agents
    return resolved


def _rules_can_fill(table: pd.DataFrame, drug: str) -> bool:
    """Whether a rule says anything of a drug in some isolate of the table."""
    organisms = table["organism"].unique().tolist() if "organism" in table else []
    columns = {*reported_drugs(table), *marker_codes(table)}
    return any(
        expected_susceptibility(organism, drug) is not None
        or any(rule.surrogate in columns for rule in inference_rules(organism, drug))
        for organism in organisms
    )


def _without_classes(table: pd.DataFrame, text: Any) -> list[Any]:
    """Return the regimen, or one for each choice of its classes' members that have results in the table."""
    parts = [part.strip() for part in text.split("+")] if isinstance(text, str) else []
    classes = [
        None if drug_code(part) or not (name := find_class(part)) or find_stem(table, part) else name
        for part in parts
    ]
    if not any(classes):
        return [text]
    tested = {drug for drug in reported_drugs(table) if table[drug].notna().any()}
    choices, size = [], 1
    for part, name in zip(parts, classes, strict=True):
        members = [drug for drug in all_drugs() if drug.code in tested and name in drug.classes]
        choices.append([drug.code for drug in members if _SCREENS not in drug.classes] if name else [part])
        size *= len(choices[-1])
        if not size:
            raise InputError(
                f"The table has no results for any of the {name}. It has {', '.join(sorted(tested))}."
            )
    if size > _MOST_FROM_CLASSES:
        raise InputError(f"{text!r} stands for {size:,} regimens, and {_MOST_FROM_CLASSES:,} is the most.")
    distinct: dict[frozenset[str], str] = {}
    for choice in product(*choices):
        if len(agents := frozenset(drug_code(part) or part for part in choice)) == len(choice):
            distinct.setdefault(agents, " + ".join(choice))
    if not distinct:
        raise InputError(f"{text!r} needs more drugs of its class than the table has.")
    return list(distinct.values())


def refuse_screens(regimens: Iterable[Regimen]) -> None:
    """Refuse a test for synergy as an agent."""
    screens = {drug.code for drug in all_drugs() if _SCREENS in drug.classes}
    if named := sorted(screens.intersection(drug for regimen in regimens for drug in regimen)):
        raise InputError(
            f"{drug_name(named[0])} ({named[0]}) is a screen for synergy, and not an agent: an S does not "
            "mean that the infection is covered. Name the drug itself, as in 'AMP + GEN'."
        )
