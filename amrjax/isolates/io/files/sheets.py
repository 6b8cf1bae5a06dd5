"""A table as loaded: its header, and its rows of data."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import Finding, InputError, counted
from amrjax.isolates.distinct import distinct
from amrjax.isolates.io.instructions import Clash
from amrjax.isolates.values import CATEGORIES

Columns = dict[Hashable, pd.Series]
HeaderScore = Callable[[Sequence[str]], int]

HEADER_WITHIN = 50
_SUBHEADER = re.compile(
    r"\W*(mic|cmi|mhk|s\W?i\W?r|int|interp\w*|result|value|category|sign|zone|mm|mg/l|[µμu]g/ml)\W*",
    re.IGNORECASE,
)
_UNIT = re.compile(r"-+|%|years?|days?|weeks?|k?g|\([^\d()]+\)|\[[^\d\]]+\]", re.IGNORECASE)
TOTAL = re.compile(r"(grand |sub)?totals?\b.*|sum|summe|gesamt|count", re.IGNORECASE)
_SIGN_OFF = re.compile(
    r"(report|end of|generated|printed|exported|created|page|source|notes?|legend|run (by|on|date))\b.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sheet:
    """A table as loaded. From a text file or workbook, cells are text and the index is the row number."""

    frame: pd.DataFrame
    is_text: bool = False
    notes: list[Finding] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)  # headers of the columns that were passed over
    left_out: dict[str, int] = field(default_factory=dict)  # rows that are not data, by reason
    encoding: str = ""

    def place(self, position: int) -> Finding:
        """Name a row as its owner would find it."""
        return Finding("row {label}" if self.is_text else "index {label}", label=self.frame.index[position])

    def kept(self, column: pd.Series) -> pd.Series:
        """Return a column that is not parsed: a DataFrame's as it is, and a file's as pandas text."""
        if not self.is_text:
            return column
        from amrjax.isolates.io.files.cells import as_text

        return as_text(column)

    def columns(self, clashes: list[Clash]) -> Columns:
        """The columns by name, on a plain index, without empty nameless ones or exact repeats."""
        if self.frame.empty:
            raise InputError("The table is empty: it has no rows of data, or no columns.")
        if self.frame.columns.nlevels > 1:
            raise InputError("The table's columns have several levels. Flatten them to one name each.")
        plain = self.frame.reset_index(drop=True)
        plain.attrs = {}
        columns: Columns = {}
        for position, (name, column) in enumerate(plain.items()):
            if name == "" and self.is_text:
                if _is_empty(column):
                    continue
                name = f"Unnamed: {position}"
            if name in columns:
                if column.astype(object).equals(columns[name].astype(object)) or _is_empty(column):
                    continue
                if not _is_empty(columns[name]):
                    words = f"Two columns are named {name!r} (the second is number {position + 1})"
                    clashes.append(Clash(f"{words}, and they differ. Rename or remove one."))
                    continue
            columns[name] = column
        return columns

    def without_footer(self, is_data: Callable[[str], object]) -> "Sheet":
        """Leave out totals and remarks from under the last row, unless a cell of theirs ``is_data``."""
        texts: list[str] = []
        for row in self.frame.iloc[-20:].to_numpy(object)[::-1] if self.is_text else ():
            first, *rest = filter(None, map(str.strip, row))
            alone = len(row) > 1 and not rest and row[0].strip()
            remark = alone and (not re.search(r"\w", first) or " " in first)
            if not (remark or TOTAL.fullmatch(first) or _SIGN_OFF.fullmatch(first)):
                break
            if any(
                cell in CATEGORIES or (re.search(r"[^\W\d]", cell) and is_data(cell))
                for cell in (first, *rest)
            ):
                break
            texts.insert(0, first)
        if not texts:
            return self
        words = "{n} under the table left out as a footer: {texts}."
        note = Finding(words, n=counted(len(texts), "row"), texts=texts)
        left_out = self.left_out | {"Footer": len(texts)}
        return replace(
            self, frame=self.frame.iloc[: -len(texts)], notes=[*self.notes, note], left_out=left_out
        )


def _is_empty(column: pd.Series) -> bool:
    cells = distinct(column)
    return not any(cells.texts[index] for index in cells.present(range(len(cells.texts))))


def choose_table(titles: list[str], score: Callable[[str], int], asked: str | None) -> str:
    """Choose among a workbook's sheets or a database's tables, by how good a header each has."""
    if asked is not None and asked not in titles:
        raise InputError(f"it has no sheet {asked!r}, only {titles}.")
    if not titles:
        raise InputError("it holds no table.")
    scores = {title: score(title) for title in ([asked] if asked else titles)}
    best = max(scores, key=scores.__getitem__)
    tables = [title for title in scores if scores[title] >= min(2, scores[best]) > 0]
    if len(tables) > 1:
        raise InputError(
            f"its sheets {tables} each hold a table. Save one by itself or, if they hold isolates, choose "
            f"with sheet={tables[0]!r}."
        )
    return best


def _is_subheader(row: list[str]) -> bool:
    return all(_SUBHEADER.fullmatch(cell) or _UNIT.fullmatch(cell) for cell in row if cell)


def header_merits(rows: list[list[str]], score: HeaderScore) -> list[tuple[int, int]]:
    """How much each of the first rows is like a header: by names recognised, then by cells filled."""
    rows, merits = rows[:HEADER_WITHIN], []
    # A cell that recurs down its column, in rows that differ, is a value and not a name.
    recurring = Counter(cell for row in set(map(tuple, rows)) for cell in enumerate(row))
    for row in rows:
        names = [text if recurring[place, text] < 3 else "" for place, text in enumerate(row)]
        filled = sum(map(bool, row))
        is_data = 2 * sum(map(bool, names)) < filled - 2
        merits.append((0 if is_data or _is_subheader(row) else score(names), filled))
    if not any(filled for _, filled in merits):
        raise InputError(f"it is empty, or has no header in its first {HEADER_WITHIN} rows.")
    return merits


def header_names(rows: list[list[str]], score: HeaderScore) -> tuple[list[str], int]:
    """The column names in the likeliest header, and the position of the first row of data."""
    merits = header_merits(rows, score)
    top = merits.index(max(merits))
    for number, row in enumerate(rows[:top], 1):
        if sum(map(bool, row)) > sum(map(bool, rows[top])) / 2 and {*row} & {*CATEGORIES}:
            raise InputError(
                f"row {number} holds results, but is above the likeliest header, in row {top + 1}. "
                "Keep one table to a file."
            )
    pairs = zip_longest(rows[top], rows[top + 1] if top + 1 < len(rows) else [], fillvalue="")
    levels = [(name, "" if part == name else part) for name, part in pairs]
    if not any(part for _, part in levels) or not _is_subheader([part for _, part in levels]):
        return [" ".join(name.split()) for name in rows[top]], top + 1
    # A second header row (MIC, SIR, mg/L) qualifies the name above it, which may span several columns.
    joined, above = [], ""
    for name, part in levels:
        above = name or above
        joined.append(f"{above} {part}" if _SUBHEADER.fullmatch(part) else name)
    return joined, top + 2


def rows_where(frame: pd.DataFrame, test: Callable[[pd.Series], Any], first: int = 0) -> np.ndarray:
    """Positions of the rows that pass ``test`` in every column, looking further only at those still in."""
    rows = np.flatnonzero(test(frame.iloc[:, first]))
    for position in range(frame.shape[1]):
        if not rows.size:
            break
        rows = rows[np.asarray(test(frame.iloc[:, position].iloc[rows]), bool)]
    return rows
