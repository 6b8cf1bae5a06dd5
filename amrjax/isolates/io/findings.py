"""What reading a table turned up, and the little of it that the table carries with it."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import pandas as pd

from amrjax.errors import counted, some
from amrjax.isolates.io.cells import Cells

_ALIASES = "Map names and values with aliases= (--alias); `amrjax check FILE` lists them all."
# Finding a first row or a suggestion is a search, so a column of free text gets them for its commonest only.
MOST_DETAILED = 30


class Memo(NamedTuple):
    """What cannot be worked out again from the canonical table, and must outlast filtering it."""

    names: dict[str, str]  # a drug as the source named it -> its stem
    unusable: dict[str, str]  # a drug's column that could not be made -> why
    not_drugs: list[str]  # columns whose content was looked at already
    untouched: list[str]  # columns that the user said to leave alone
    undecided: dict[str, list[str]]  # a drug -> its MICs that span one of the user's breakpoints

    def attach(self, table: pd.DataFrame) -> None:
        # One string: pandas deep-copies attrs at every operation, and writes them to Parquet as JSON.
        table.attrs["amrjax"] = json.dumps(self, sort_keys=True)


@lru_cache(maxsize=64)
def _decoded(text: str | None) -> Memo:
    return Memo(*json.loads(text)) if text else Memo({}, {}, [], [], {})


def memo_of(table: pd.DataFrame) -> Memo:
    """The memo that ``read`` left on ``table``, or an empty one. Do not change it: it is shared."""
    return _decoded(table.attrs.get("amrjax"))


class Unknown(NamedTuple):
    """A value or name that was not understood."""

    kind: str  # "value", "refused" (a value of an unusable column), "organism" or "drug"
    column: str
    value: str
    count: int  # type: ignore[assignment]
    first: str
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
    notes: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    # Counting and suggesting cost a pass over the rows, which is made only for a report that shows them.
    unknown_names: list[Callable[[], list[Unknown]]] = field(default_factory=list)
    organisms: Callable[[], list[tuple[str, str, int]]] = list

    def unreadable(
        self, kind: str, column: str, cells: Cells, texts: Sequence[int], place: Callable[[int], str]
    ) -> None:
        """Record the texts of ``cells`` at these positions, the commonest with the row where they start."""
        for rank, at in enumerate(sorted(texts, key=lambda at: -cells.counts[at])):
            first = place(cells.first_row(at)) if rank < MOST_DETAILED else ""
            self.unknown.append(Unknown(kind, column, cells.texts[at], int(cells.counts[at]), first))

    def not_understood(self, *, names: bool) -> list[Unknown]:
        """Values, and names if asked for, the commonest first."""
        found = self.unknown + [each for find in (self.unknown_names if names else ()) for each in find()]
        return sorted(found, key=lambda each: -each.count)

    def summary(self, advice: str = _ALIASES) -> list[str]:
        """The lines of the warning, with ``advice`` if anything was not understood."""
        lines = list(self.notes)
        ranked = [each for each in self.not_understood(names=not self.read_before) if each.kind != "refused"]
        if values := [each for each in ranked if each.kind == "value"]:
            cells = some([f"{e.value!r} in {e.column!r} ({e.count:,}, first at {e.first})" for e in values])
            total = counted(sum(each.count for each in values), "cell")
            lines.append(f"{total} could not be read and became missing: {cells}.")
        for kind in ("organism", "drug"):
            if names := [each for each in ranked if each.kind == kind]:
                listed = some([f"{e.value!r} ({e.count:,}{'; ' * bool(e.advice)}{e.advice})" for e in names])
                lines.append(f"{counted(len(names), kind)} not recognised, and kept as named: {listed}.")
        if ranked:
            lines.append(advice)
        return lines
