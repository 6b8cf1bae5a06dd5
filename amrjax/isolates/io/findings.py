"""What reading a table turned up: as the lines of a warning, and as the report of ``amrjax check``."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from amrjax.errors import Finding, Name, counted
from amrjax.isolates.distinct import Distinct
from amrjax.terminal import table_text, visible

# Finding a first row or a suggestion is a search, so a column of free text gets them for its commonest only.
_MOST_DETAILED = 30
_USE_ALIASES = "Say what they mean with aliases= (--alias). `amrjax check FILE` lists them all."
_TITLES = {
    "value": "Values not understood, which became missing",
    "refused": "Values not understood, in columns that cannot be used",
    "organism": "Organisms not recognised, kept under their own names",
    "drug": "Drugs not recognised, kept under their own names",
}


class Unknown(NamedTuple):
    """A value or name that was not understood. ``column`` and ``value`` are each a `Name` or a cell."""

    kind: str  # a key of _TITLES
    column: str
    value: str
    count: int  # type: ignore[assignment]
    first: Finding | str = ""
    advice: str = ""


@dataclass
class ReadingLog:
    """Filled in while reading. ``notes`` and ``unknown`` make the warning; most else is for ``check``."""

    for_check: bool = False
    read_before: bool = False
    layout: str = ""
    rows: int = 0
    left_out: dict[str, int] = field(default_factory=dict)  # rows that are not isolates, by reason
    roles: dict[str, str] = field(default_factory=dict)  # every header, with its role if it has one
    columns: dict[str, str] = field(default_factory=dict)  # what each was taken for, in words
    organisms: list[tuple[str, str, int]] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # not worth a warning

    @property
    def lists_names(self) -> bool:
        """Whether to look for unrecognised names, which were reported when the table was first read."""
        return self.for_check or not self.read_before

    def note(self, template: str, /, **values: object) -> None:
        self.notes.append(Finding(template, **values))

    def add_unknown(
        self,
        kind: str,
        column: str,
        cells: Distinct,
        indices: Sequence[int],
        row_name: Callable[[int], Finding],
        advise: Callable[[str], str] = lambda text: "",
    ) -> None:
        """Record the texts of ``cells`` at these indices, the commonest with their first row and advice."""
        for rank, index in enumerate(cells.commonest(indices)):
            text = cells.texts[index]
            details = (row_name(cells.first_row(index)), advise(text)) if rank < _MOST_DETAILED else ()
            self.unknown.append(Unknown(kind, column, text, int(cells.counts[index]), *details))

    def commonest_unknown(self, *kinds: str) -> list[Unknown]:
        chosen = [entry for entry in self.unknown if entry.kind in kinds]
        # Among equals, values come before names.
        return sorted(chosen, key=lambda entry: (-entry.count, entry.kind in ("organism", "drug")))

    def summary(self, advice: str = _USE_ALIASES) -> list[Finding]:
        """The lines of the warning, with ``advice`` if anything was not understood."""
        lines = []
        if values := self.commonest_unknown("value"):
            words = "{value} in {column!r} ({count:,}, first at {first})"
            cells = [Finding(words, **entry._asdict()) for entry in values]
            total = counted(sum(entry.count for entry in values), "cell")
            lines.append(Finding("{n} could not be read and became missing: {cells}.", n=total, cells=cells))
        for kind in ("organism", "drug"):
            if names := [_with_advice(entry) for entry in self.commonest_unknown(kind)]:
                words = "{n} not recognised, and kept as written: {names}."
                lines.append(Finding(words, n=counted(len(names), kind), names=names))
        return [*self.notes, *lines, Finding(advice)] if lines else self.notes


def _with_advice(entry: Unknown) -> Finding:
    words = "{name!r} ({n:,}; {advice})" if entry.advice else "{name!r} ({n:,})"
    return Finding(words, name=entry.value, n=entry.count, advice=Name(entry.advice))


@dataclass(frozen=True, repr=False, eq=False)
class CheckReport:
    """What `read` makes of a source. Print it.

    Attributes
    ----------
    layout : str
    rows, isolates : int
        Rows of data in the source, and isolates made of them.
    columns : dict
        What each column of the source was taken for.
    drugs : DataFrame
        For each usable drug, its name and its numbers of categories and MICs.
    organisms : DataFrame
        Each spelling in the source, the organism it was taken for, and its number of rows.
    not_understood : DataFrame
        Each value or name that was not understood: ``kind``, ``column``, ``value``, ``count``, where it
        occurs ``first``, and ``advice``.
    notes : tuple of str
    """

    layout: str
    rows: int
    isolates: int
    columns: Mapping[str, str]
    drugs: pd.DataFrame
    organisms: pd.DataFrame
    not_understood: pd.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        tables = {
            "Columns": pd.DataFrame(self.columns.items(), columns=["column", "taken for"]),
            "Results": self.drugs,
            "Organisms": self.organisms,
        }
        for kind, title in _TITLES.items():
            rows = self.not_understood[self.not_understood["kind"] == kind]
            tables[title] = rows.drop(columns="kind").assign(value=rows["value"].map(repr))
        size = f"{counted(self.isolates, 'isolate')} from {counted(self.rows, 'row')}"
        blocks = [f"{size} (layout: {self.layout})"]
        blocks += [_section(title, _lines(table)) for title, table in tables.items() if len(table)]
        if self.notes:
            blocks.append(_section("Notes", [visible(note) for note in self.notes]))
        if len(self.not_understood):
            blocks.append("Say what a name or value means with --alias 'NAME=MEANING' (aliases= in Python).")
        elif not self.notes:
            blocks.append("Everything was understood.")
        return "\n\n".join(blocks)


def _lines(table: pd.DataFrame) -> list[str]:
    texts = table.map(lambda cell: cell if isinstance(cell, str) else f"{cell:,}")
    return table_text(texts.loc[:, (texts != "").any()]).splitlines()


def _section(title: str, lines: list[str]) -> str:
    return "\n  ".join([title, *lines])
