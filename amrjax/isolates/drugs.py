"""Drugs and regimens as users name them in a canonical table, and their results as arrays."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from amrjax.errors import InputError, suggest
from amrjax.isolates.names import ambiguity, drug_code
from amrjax.isolates.table import (
    category_drugs,
    is_usable,
    memo_of,
    mic_drugs,
    reported_drugs,
    why_biased,
    zone_columns,
)
from amrjax.isolates.values import interval, plain
from amrjax.reference import base_drug, drug_name, suggest_drugs


def find_stem(table: pd.DataFrame, name: str) -> str | None:
    """The usable drug that ``name`` stands for, if the table has it."""
    wanted = plain(name)
    stems = {stem for source, stem in memo_of(table).names.items() if plain(source) == wanted}
    if code := drug_code(name):
        stems.add(code)
    elif not stems:
        names = (str(column).removesuffix("_mic") for column in table.columns)
        stems = {stem for stem in names if plain(stem) == wanted}
    usable = sorted(stem for stem in stems if is_usable(table, stem, "") or is_usable(table, stem, "_mic"))
    if name in usable and code is None:
        usable = [name]
    if len(usable) > 1:
        raise InputError(
            f"{name!r} could be {' or '.join(map(drug_name, usable))} in this table. Write it in full."
        )
    return usable[0] if usable and not ambiguity(usable[0]) else None


def _zones_of(table: pd.DataFrame, stem: str) -> str | None:
    """The header of a drug's disk zones, if the table has them."""
    return next((zones.header for zones in zone_columns(table) if zones.drug == stem), None)


def _variants_of(table: pd.DataFrame, code: str) -> list[str]:
    """The stems that are a drug for one indication, or by one disk."""
    return [
        stem
        for stem in dict.fromkeys(reported_drugs(table) + mic_drugs(table))
        if base_drug(stem) == code != stem
    ]


def why_unusable(table: pd.DataFrame, name: str) -> InputError:
    memo = memo_of(table)
    stems = {plain(source): stem for source, stem in memo.names.items()}
    stem = stems.get(plain(name), drug_code(name) or name)
    for suffix in ("", "_mic", "_disk"):
        if stem + suffix in memo.unusable:
            return InputError(memo.unusable[stem + suffix])
    if error := ambiguity(stem):
        return error
    if header := _zones_of(table, stem):
        return InputError(
            f"{drug_name(stem)} has only disk zones (column {header!r}). Make S/I/R from your breakpoint "
            "table, with amrjax.interpret(isolates, breakpoints)."
        )
    present = list(dict.fromkeys(category_drugs(table) + mic_drugs(table)))
    if variants := _variants_of(table, stem):
        return InputError(
            f"{drug_name(stem)} has results only for {' and '.join(map(repr, variants))}. "
            "Name the one that you mean."
        )
    has = f"The table has {', '.join(present) or 'no usable drug'}."
    if drug_code(name):
        return InputError(f"The table has no results for {drug_name(stem)} ({name!r}). {has}")
    if name in table.columns:
        return InputError(
            f"Column {name!r} was not taken for a drug. If it is one, "
            f"read with columns={{{name!r}: {name!r}}}."
        )
    near = suggest(name, [*present, *map(drug_name, present)]) or suggest(name, suggest_drugs(name))
    if len(parts := re.split(r"\s*(?:[,;/&]|\band\b)\s*", name)) > 1 and all(map(drug_code, parts)):
        near = f" For a combination of agents, write {' + '.join(parts)!r}."
    return InputError(f"Unknown drug {name!r}.{near} {has}")


def drug_text(name: object, what: str) -> str:
    if not isinstance(name, str):
        raise InputError(f"A {what} is named by a string such as 'AMC', not {name!r}.")
    return name.strip()


def resolve_drug(table: pd.DataFrame, name: str) -> str:
    """Return the stem of a drug's columns: ``"AMC"`` for ``AMC`` and ``AMC_mic``.

    Parameters
    ----------
    table : DataFrame
        A table from `read`.
    name : str
        The drug's code, its full name, or its name in the source.

    Raises
    ------
    InputError
        If the drug is unknown, ambiguous, not in the table, or has no usable column.

    Examples
    --------
    >>> from amrjax.isolates import read
    >>> resolve_drug(read(pd.DataFrame({"AMC": ["S"]})), "amoxicillin/clavulanic acid")
    'AMC'
    """
    name = drug_text(name, "drug")
    stem = find_stem(table, name) or (find_stem(table, name[:-4]) if name.endswith("_mic") else None)
    if stem is None:
        raise why_unusable(table, name)
    return stem


def _column(table: pd.DataFrame, drug: str, suffix: str) -> pd.Series | None:
    is_stem = is_usable(table, drug_text(drug, "drug"), suffix) and not ambiguity(drug)
    stem = drug if is_stem else resolve_drug(table, drug)
    if is_usable(table, stem, suffix):
        return table[stem + suffix]
    if problem := memo_of(table).unusable.get(stem + suffix):
        raise InputError(problem)
    return None


def category_codes(table: pd.DataFrame, drug: str) -> np.ndarray:
    """Return a drug's results as read-only int8 indices into ``CATEGORIES``, -1 where untested.

    Examples
    --------
    >>> from amrjax.isolates import read
    >>> category_codes(read(pd.DataFrame({"AMC": ["S", "R", None]})), "AMC").tolist()
    [0, 3, -1]
    """
    column = _column(table, drug, "")
    if column is None:
        raise InputError(
            f"{drug!r} has MICs but no S/I/R results. Make them from your breakpoint table, with "
            "amrjax.interpret(isolates, breakpoints)."
        )
    if problem := why_biased(table, str(column.name)):
        raise InputError(problem)
    return column.array.codes


def mic_intervals(table: pd.DataFrame, drug: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a drug's MICs as intervals on the log2 scale.

    Returns
    -------
    codes : ndarray of int, shape (rows,)
        Indices into ``bounds``, -1 where untested.
    bounds : ndarray of float, shape (intervals, 2)
        Distinct (lower, upper] bounds in rising order, infinite where censored. After filtering, some may
        have no row.

    Examples
    --------
    >>> from amrjax.isolates import read
    >>> codes, bounds = mic_intervals(read(pd.DataFrame({"CIP": ["<=0.12", "1.5", ">4"]})), "CIP")
    >>> bounds[codes].tolist()
    [[-inf, -3.0], [0.0, 1.0], [2.0, inf]]
    """
    column = _column(table, drug, "_mic")
    if column is None or not len(column.cat.categories):
        others = [stem for stem in mic_drugs(table) if len(table[f"{stem}_mic"].cat.categories)]
        raise InputError(
            f"{drug!r} has no MICs in this table. Those with MICs: {', '.join(others) or 'none'}."
        )
    intervals = [interval(label) for label in column.cat.categories]
    bounds, index = np.unique(intervals, axis=0, return_inverse=True)
    codes = column.array.codes
    return np.append(index, -1).astype(codes.dtype).take(codes), bounds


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


def resolve_regimen(
    table: pd.DataFrame, text: str, fillable: Callable[[str], bool] | None = None
) -> tuple[str, ...]:
    """Return the stems of a regimen's distinct agents, which ``+`` separates.

    Neighbouring parts are one agent where the table has it under that name, as with
    ``"amoxicillin + clavulanic acid"`` or a column named ``CRO+VAN``. A drug whose code is ``fillable``
    needs no column.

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

    def resolve(name: str) -> str:
        if stem := find_stem(table, name):
            return stem
        if fillable and (code := drug_code(name)):
            # Results that the table has and cannot use are better mended than replaced by a rule.
            unusable = {code, f"{code}_mic"} & {*memo_of(table).unusable, *table} or _zones_of(table, code)
            if not (unusable or _variants_of(table, code)) and fillable(code):
                return code
        return resolve_drug(table, name)

    return tuple(dict.fromkeys(map(resolve, _agent_names(text, is_one_agent))))


def regimen_agents(text: str) -> tuple[str, ...]:
    """Return the codes of a regimen's distinct agents, without a table. An unknown one keeps its name."""
    agents = []
    for name in _agent_names(text, lambda name: drug_code(name) is not None):
        if error := ambiguity(name):
            raise InputError(f"{name!r} can mean {' or '.join(error.candidates)}. Write the full name.")
        agents.append(drug_code(name) or name)
    return tuple(dict.fromkeys(agents))
