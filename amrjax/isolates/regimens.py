"""The one parser of regimens, such as ``"amoxicillin + clavulanic acid + gentamicin"``."""

from collections.abc import Callable

import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates.drugs import drug_text, find_stem, resolve_drug
from amrjax.isolates.names import ambiguity, drug_code
from amrjax.isolates.values import plain


def _agent_names(text: str, is_one_agent: Callable[[str], bool]) -> list[str]:
    """Split a regimen at each ``+``, but keep together the longest run of parts that is one agent."""
    parts = [part.strip() for part in drug_text(text, "regimen").split("+")]
    if not all(map(plain, parts)):
        raise InputError(f"The regimen {text!r} has an empty part. Write it as 'AMC' or 'AMC + CIP'.")
    names = []
    while parts:
        size = len(parts)
        while size > 1 and not is_one_agent("+".join(parts[:size])):
            size -= 1
        names.append("+".join(parts[:size]))
        parts = parts[size:]
    return names


def resolve_regimen(table: pd.DataFrame, text: str) -> tuple[str, ...]:
    """Return the stems of a regimen's distinct agents, which ``+`` separates.

    Neighbouring parts are one agent where the table has it under that name, as with
    ``"amoxicillin + clavulanic acid"`` or a column named ``CRO+VAN``.

    Examples
    --------
    >>> from amrjax.isolates import read
    >>> table = read(pd.DataFrame({"AMC": ["S"], "CIP": ["R"]}))
    >>> resolve_regimen(table, "amoxicillin + clavulanic acid + ciprofloxacin")
    ('AMC', 'CIP')
    """

    def is_one_agent(name: str) -> bool:
        if find_stem(table, name):
            return True
        # A known combination that the table lacks is named as such, unless the table has all its parts.
        return bool(drug_code(name)) and not all(find_stem(table, part) for part in name.split("+"))

    return tuple(dict.fromkeys(resolve_drug(table, name) for name in _agent_names(text, is_one_agent)))


def regimen_agents(text: str) -> tuple[str, ...]:
    """Return the codes of a regimen's distinct agents, without a table. An unknown one keeps its name."""
    agents = []
    for name in _agent_names(text, lambda name: drug_code(name) is not None):
        if error := ambiguity(name):
            raise InputError(f"{name!r} can mean {' or '.join(error.candidates)}. Write the full name.")
        agents.append(drug_code(name) or name)
    return tuple(dict.fromkeys(agents))
