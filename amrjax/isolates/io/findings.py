"""What reading a table turned up, and the little of it that the table carries with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from amrjax.errors import Finding, Name, counted
from amrjax.isolates.io.cells import Cells

_ALIASES = "Map names and values with aliases= (--alias); `amrjax check FILE` lists them all."
# Finding a first row or a suggestion is a search, so a column of free text gets them for its commonest only.
MOST_DETAILED = 30


class Unknown(NamedTuple):
    """A value or name that was not understood."""

    kind: str  # "value", "refused" (a value of an unusable column), "organism" or "drug"
    column: str
    value: str
    count: int  # type: ignore[assignment]
    first: Finding | str
    advice: str = ""


@dataclass
class Findings:
    """Filled in while reading. ``notes`` and ``unknown`` make the warning; the rest is for ``check``."""

    layout: str = ""
    rows: int = 0
    left_out: dict[str, int] = field(default_factory=dict)  # rows that are not isolates, by reason
    has_results: bool = False
    read_before: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    unknown: list[Unknown] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # Counting and suggesting cost a pass over the rows, which is made only for a report that shows them.
    unknown_names: list[Callable[[], list[Unknown]]] = field(default_factory=list)
    organisms: Callable[[], list[tuple[str, str, int]]] = list

    def unreadable(
        self, kind: str, column: str, cells: Cells, texts: Sequence[int], place: Callable[[int], Finding]
    ) -> None:
        """Record the texts of ``cells`` at these positions, the commonest with the row where they start."""
        for rank, at in enumerate(sorted(texts, key=lambda at: -cells.counts[at])):
            first = place(cells.first_row(at)) if rank < MOST_DETAILED else ""
            self.unknown.append(Unknown(kind, column, cells.texts[at], int(cells.counts[at]), first))

    def not_understood(self, *, names: bool) -> list[Unknown]:
        """Values, and names if asked for, the commonest first."""
        found = self.unknown + [each for find in (self.unknown_names if names else ()) for each in find()]
        return sorted(found, key=lambda each: -each.count)

    def summary(self, advice: str = _ALIASES) -> list[Finding]:
        """The lines of the warning, with ``advice`` if anything was not understood."""
        lines = list(self.notes)
        ranked = [each for each in self.not_understood(names=not self.read_before) if each.kind != "refused"]
        if values := [each for each in ranked if each.kind == "value"]:
            words = "{value} in {column!r} ({n:,}, first at {first})"
            cells = [
                Finding(words, value=e.value, column=Name(e.column), n=e.count, first=e.first) for e in values
            ]
            total = counted(sum(each.count for each in values), "cell")
            lines.append(Finding("{n} could not be read and became missing: {cells}.", n=total, cells=cells))
        for kind in ("organism", "drug"):
            if names := [each for each in ranked if each.kind == kind]:
                listed = [
                    Finding(
                        "{name!r} ({n:,}; {advice})" if e.advice else "{name!r} ({n:,})",
                        name=Name(e.value) if kind == "drug" else e.value,
                        n=e.count,
                        advice=Name(e.advice),
                    )
                    for e in names
                ]
                lines.append(
                    Finding(
                        "{n} not recognised, and kept as named: {names}.",
                        n=counted(len(names), kind),
                        names=listed,
                    )
                )
        if ranked:
            lines.append(Finding(advice))
        return lines
