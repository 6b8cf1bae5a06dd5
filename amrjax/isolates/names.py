"""The user's aliases, and drug and organism names through them to the reference tables."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrjax import reference
from amrjax.errors import InputError
from amrjax.isolates.cells import Cells, text_of
from amrjax.isolates.files import Sheet
from amrjax.isolates.findings import Findings, Unknown, counted, some
from amrjax.isolates.values import fold, is_blank, understand
from amrjax.reference import UNKNOWN_ORGANISM, AmbiguousName

# Each suggestion searches the whole table, so a column of free text gets them for its commonest names only.
_MOST_ADVISED = 30


class DrugName(NamedTuple):
    """A drug as the source names it, and the stem of its columns in the canonical table."""

    source: str
    stem: str
    known: bool
    aliased: bool = False


def drug_code(name: str, system: str | None = None) -> str | None:
    """The canonical code for a name; None if it is unknown or ambiguous."""
    try:
        drug = reference.find_drug(name, system=system)
    except AmbiguousName:
        return None
    return drug.code if drug else None


def known_organism(name: str) -> reference.Organism | None:
    """The organism that a name stands for; None if it is unknown or ambiguous."""
    try:
        return reference.find_organism(name)
    except AmbiguousName:
        return None


def organism_name(name: str) -> str | None:
    """The canonical name of an organism; None if it is unknown or ambiguous."""
    organism = known_organism(name)
    return organism.name if organism else None


def ambiguity(name: str) -> AmbiguousName | None:
    """The error to raise if ``name`` means several drugs."""
    try:
        reference.find_drug(name)
    except AmbiguousName as error:
        return error
    return None


def _advice(candidates: list[str] | tuple[str, ...], lead: str = "did you mean") -> str:
    return f"{lead} {' or '.join(candidates)}?" if candidates else ""


def drug_advice(name: str) -> str:
    """What an unrecognised drug might be."""
    if error := ambiguity(name):
        return _advice(error.candidates, "unusable until you say which:")
    return _advice(reference.suggest_drugs(name))


def _organism_advice(name: str) -> str:
    try:
        reference.find_organism(name)
    except AmbiguousName as error:
        return _advice(error.candidates, "which of")
    return _advice(reference.suggest_organisms(name))


@dataclass
class Aliases:
    """One mapping from the user, sorted by what each target is: ``CFR`` is a drug and an organism code."""

    values: dict[str, str] = field(default_factory=dict)
    drugs: dict[str, str] = field(default_factory=dict)
    organisms: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, aliases: Mapping[str, str | None] | None) -> "Aliases":
        if not isinstance(aliases, Mapping | None):
            raise InputError(f"aliases= takes a dict such as {{'CFZ': 'cefazolin'}}, not {aliases!r}.")
        sorted_ = cls()
        for name, meaning in (aliases or {}).items():
            key, target = fold(text_of(name)), text_of(meaning)
            is_value = understand(target) is not None
            is_drug = not is_value and drug_code(target) is not None
            is_organism = organism_name(target) is not None or reference.is_no_growth(target)
            if is_value:
                sorted_.values[key] = target
            if is_drug or not (is_value or is_organism):
                sorted_.drugs[key] = target
            if is_blank(target) or not (is_value or is_drug):
                sorted_.organisms[key] = target
        return sorted_

    def drug(self, name: str, system: str | None = None) -> DrugName:
        """Resolve a drug. One that is unknown or ambiguous keeps its name."""
        alias = self.drugs.get(fold(name))
        code = drug_code(name, system) if alias is None else drug_code(alias)
        parts = name.split("+")
        known = code is not None or (alias is not None and not ambiguity(alias)) or all(map(drug_code, parts))
        return DrugName(name, code or alias or name, known, alias is not None)


def read_organisms(
    cells: Cells, column: str, aliases: Aliases, sheet: Sheet, findings: Findings, *, quiet: bool
) -> tuple[list[str | None], np.ndarray | None]:
    """Return the canonical name for each text (None for no growth), and the rows to keep, or None for all."""
    names: list[str | None] = []
    spellings: dict[str, str] = {}
    unknown = []
    for index, text in enumerate(cells.texts):
        alias = aliases.organisms.get(fold(text)) if aliases.organisms else None
        text = text if alias is None else alias
        if reference.is_no_growth(text):
            names.append(None)
            continue
        name = UNKNOWN_ORGANISM if is_blank(text) else organism_name(text)
        if name is None and alias is None:
            unknown.append(index)
        names.append(name or spellings.setdefault(fold(text), " ".join(text.split())))
    findings.organisms = lambda: [
        (text, name or "no growth", count)
        for text, name, count in zip(cells.texts, names, cells.counts.tolist(), strict=True)
        if count
    ]
    if not quiet:
        used = sorted((each for each in unknown if cells.counts[each]), key=lambda each: -cells.counts[each])
        for rank, index in enumerate(used):
            text, advised = cells.texts[index], rank < _MOST_ADVISED
            first, advice = (
                (sheet.place(cells.first_row(index)), _organism_advice(text)) if advised else ("", "")
            )
            findings.unknown.append(
                Unknown("organism", column, text, int(cells.counts[index]), first, advice)
            )
    sterile = [index for index, name in enumerate(names) if name is None and cells.counts[index]]
    if not sterile:
        return names, None
    rows, spelled = int(cells.counts[sterile].sum()), some([repr(cells.texts[each]) for each in sterile])
    findings.notes.append(f"{counted(rows, 'row')} with no growth left out: {spelled}.")
    return names, cells.spread([name is not None for name in names])


def organism_column(column: pd.Series, cells: Cells, names: list[str | None]) -> pd.Series | pd.Categorical:
    """The canonical organism column, which is ``column`` itself if that is canonical already."""
    blanks = cells.codes.min() < 0
    categories = column.dtype.categories.tolist() if isinstance(column.dtype, pd.CategoricalDtype) else None
    if not blanks and names[:-1] == categories:
        return column
    used = {name for name in (names if blanks else names[:-1]) if name is not None}
    return cells.relabel(names, pd.CategoricalDtype(sorted(used)))
