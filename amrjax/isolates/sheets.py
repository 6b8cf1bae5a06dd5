"""A table as loaded: its header, its rows of data, and its text as numbers where that is what it is."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from amrjax.errors import InputError
from amrjax.isolates.findings import counted, some

Columns = dict[Hashable, pd.Series]
Score = Callable[[Sequence[str]], int]

HEADER_WITHIN = 50
_SUBHEADER = re.compile(
    r"\W*(mic|cmi|mhk|s\W?i\W?r|int|interp\w*|result|sign|zone|mm|mg/l|[µμu]g/ml)\W*", re.IGNORECASE
)
_TOTAL = re.compile(r"(grand |sub)?totals?\b.*|sum|summe|gesamt|count", re.IGNORECASE)
# Leading zeros and long runs of digits mark identifiers, which stay text.
_NUMBER = re.compile(r"-?((0|[1-9][0-9]{0,14})([.,][0-9]+)?|\.[0-9]+)([eE][-+][0-9]{2})?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_MISSING = frozenset(["", "NA", "NaN", "nan", "NULL", "N/A", "#N/A"])


@dataclass(frozen=True)
class Sheet:
    """A table as loaded. From a text file or workbook, cells are text and the index is the row number."""

    frame: pd.DataFrame
    is_text: bool = False
    notes: list[str] = field(default_factory=list)

    def place(self, position: int) -> str:
        """Name a row as its owner would find it."""
        return f"{'row' if self.is_text else 'index'} {self.frame.index[position]}"

    def columns(self) -> Columns:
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
                if _says(column, "").all():
                    continue
                name = f"Unnamed: {position}"
            if name in columns and not column.astype(object).equals(columns[name].astype(object)):
                raise InputError(
                    f"Two columns are named {name!r} (the second is number {position + 1}), and they "
                    "differ. Rename or remove one."
                )
            columns[name] = column
        return columns

    def without_footer(self, is_data: Callable[[str], object]) -> "Sheet":
        """Leave out totals, and lone remarks that ``is_data`` does not claim, from under the last row."""
        texts: list[str] = []
        for first, *rest in self.frame.iloc[:-21:-1].to_numpy(str) if self.is_text else ():
            first = str(first).strip()
            remark = rest and not "".join(rest).strip() and " " in first and not is_data(first)
            if not (remark or _TOTAL.fullmatch(first)):
                break
            texts.insert(0, repr(first))
        if not texts:
            return self
        note = f"{counted(len(texts), 'row')} under the table left out as a footer: {some(texts)}."
        return replace(self, frame=self.frame.iloc[: -len(texts)], notes=[*self.notes, note])


def find_header(rows: list[list[str]], score: Score) -> tuple[tuple[int, int], int]:
    """The likeliest header's merit and position: the most names recognised, then the most cells filled."""
    merits = [(score(row), sum(map(bool, row))) if any(row) else (-2, 0) for row in rows[:HEADER_WITHIN]]
    if not any(filled for _, filled in merits):
        raise InputError(f"it is empty, or has no header in its first {HEADER_WITHIN} rows.")
    return max(merits), merits.index(max(merits))


def header_names(rows: list[list[str]], at: int) -> tuple[list[str], int]:
    """The column names, and the position of the first row of data."""
    pairs = zip_longest(rows[at], rows[at + 1] if at + 1 < len(rows) else [], fillvalue="")
    levels = [(name, "" if part == name else part) for name, part in pairs]
    parts = [part for _, part in levels if part]
    if not parts or not all(map(_SUBHEADER.fullmatch, parts)):
        return [" ".join(name.split()) for name in rows[at]], at + 1
    # A second header row (MIC, SIR, mg/L) qualifies the name above it, which may span several columns.
    joined, above = [], ""
    for name, part in levels:
        above = name or above
        joined.append(f"{above} {part}" if part else name)
    return joined, at + 2


def rows_where(frame: pd.DataFrame, test: Callable[[pd.Series], Any], first: int = 0) -> np.ndarray:
    """Positions of the rows that pass ``test`` in every column, looking further only at those still in."""
    rows = np.flatnonzero(test(frame.iloc[:, first]))
    for at in range(frame.shape[1]):
        if not rows.size:
            break
        rows = rows[np.asarray(test(frame.iloc[:, at].iloc[rows]), bool)]
    return rows


def _says(column: pd.Series, text: str) -> np.ndarray:
    return pc.equal(pc.utf8_trim_whitespace(pa.array(column)), text).to_numpy(zero_copy_only=False)


def text_sheet(names: list[str], columns: Sequence[Any], start: int, notes: list[str]) -> Sheet:
    """A sheet of Arrow text columns that begin after row ``start``, less blank rows and repeated headers."""
    frame = pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, columns))), copy=False)
    frame.index = pd.RangeIndex(start + 1, start + 1 + len(frame))
    blank = rows_where(frame, lambda column: _says(column, ""))
    repeats = rows_where(frame, lambda column: _says(column, names[column.name]))
    if blank.size or repeats.size:
        frame = frame.iloc[np.delete(np.arange(len(frame)), np.concatenate([blank, repeats]))]
    frame.columns = names
    return Sheet(frame, True, notes)


def as_text(column: pd.Series) -> pd.Series:
    """A column of a text sheet as pandas text, without padding, and missing where empty."""
    texts = pc.utf8_trim_whitespace(pa.array(column))
    empty = pc.equal(texts, "")
    return (pc.if_else(empty, None, texts) if pc.any(empty).as_py() else texts).to_pandas()


def _values(texts: list[str]) -> np.ndarray | None:
    if all(text.lower() in ("true", "false") for text in texts):
        return np.array([text.lower() == "true" for text in texts])
    if not all(text in _MISSING or _NUMBER.fullmatch(text) for text in texts):
        return None
    commas = [text for text in texts if "," in text]
    if commas and all(map(_GROUPED.fullmatch, commas)):
        return None  # 1,234 may be a decimal or a thousand
    numbers = np.array([np.nan if text in _MISSING else float(text.replace(",", ".")) for text in texts])
    return numbers.astype(np.int64) if all(text.lstrip("-").isdigit() for text in texts) else numbers


def as_values(column: pd.Series) -> pd.Series:
    """A column of a text sheet as numbers or booleans if that loses nothing, else as text."""
    if _values([text.strip() for text in column.iloc[:100].tolist()]) is not None:
        codes, texts = pd.factorize(column)
        if (values := _values([text.strip() for text in texts.tolist()])) is not None:
            return pd.Series(values[codes], copy=False)
    return as_text(column)
