"""A file's cells, which are Arrow text: trimmed, made a sheet, and typed as numbers where they are that."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from amrjax.errors import Finding, InputError, counted
from amrjax.isolates.io.files.sheets import Sheet, rows_where

# Leading zeros and long runs of digits mark identifiers, which stay text.
_NUMBER = re.compile(r"-?((0|[1-9][0-9]{0,14})([.,][0-9]+)?|\.[0-9]+)([eE][-+][0-9]{2})?")
_GROUPED = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_MISSING = frozenset(["", "NA", "NaN", "nan", "NULL", "N/A", "#N/A"])


def _trimmed(column: pd.Series) -> Any:
    texts = pa.array(column).cast(pa.string())
    if pc.all(pc.string_is_ascii(texts)).as_py():
        return pc.ascii_trim_whitespace(texts)
    # Two ways to store one accent or space would split a ward into two strata.
    return pc.utf8_trim_whitespace(pc.replace_substring(pc.utf8_normalize(texts, "NFC"), "\u00a0", " "))


def _is_one_of(column: pd.Series, *texts: str) -> np.ndarray:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _is_one_of(column.cat.categories.to_series(), *texts).take(column.array.codes)
    return np.asarray(pc.is_in(_trimmed(column), pa.array(texts, pa.string())), bool)


def text_sheet(names: list[str], columns: Sequence[Any], start: int, notes: list[Finding]) -> Sheet:
    """A sheet of text columns that begin after row ``start``, less blank rows and repeated headers."""
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.index = pd.RangeIndex(start + 1, start + 1 + len(frame))
    like_header = rows_where(frame, lambda column: _is_one_of(column, "", *names))
    left_out = {}
    if like_header.size:
        same = rows_where(frame.iloc[like_header], lambda column: _is_one_of(column, "", names[column.name]))
        if len(other := np.delete(like_header, same)):
            raise InputError(
                f"row {frame.index[other[0]]} is a second header, with the columns in another order. "
                "Read each part by itself, and join them with pandas.concat."
            )
        blank = rows_where(frame.iloc[like_header], lambda column: _is_one_of(column, ""))
        left_out = {"Repeated header": len(like_header) - len(blank)}
        frame = frame.iloc[np.delete(np.arange(len(frame)), like_header)]
    frame.columns = names
    return Sheet(frame, True, notes, left_out=left_out)


def padded_sheet(names: list[str], rows: Iterable[list[str]], start: int) -> Sheet:
    """A sheet from rows of any length: short rows are padded, and overlong ones refused."""
    width, padded, short, lengths, longest = len(names), [], [], Counter[int](), (0, list[str]())

    def overlong(number: int, row: list[str]) -> InputError:
        return InputError(
            f"row {number} has {len(row)} cells and the header {width}, so its values may be under the "
            f"wrong names: {row[: width + 1]}. Put quotation marks round any value that holds the "
            "separator, such as a decimal comma."
        )

    for number, row in enumerate(rows, start + 1):
        if any(row[width:]):
            raise overlong(number, row)
        if any(row[1:]):
            lengths[len(row)] += 1
            longest = max(longest, (number, row), key=lambda pair: len(pair[1]))
        if len(row) < width and any(row[1:]) and any(names[len(row) :]):
            short.append(number)
        padded.append(row[:width] + [""] * (width - len(row)))
    # Spare separators may end every row. On a few rows, they show that an extra cell has shifted the rest.
    if len(longest[1]) > width and 2 * lengths[len(longest[1])] <= lengths.total():
        raise overlong(*longest)
    cells = zip(*padded, strict=True) if padded else [()] * width
    columns = [pd.arrays.ArrowExtensionArray(pa.array(texts, pa.string())) for texts in cells]
    notes = []
    if short:
        words = "{n} shorter than the header (first: row {first}). The missing cells were taken as empty."
        notes.append(Finding(words, n=counted(len(short), "row"), first=short[0]))
    return text_sheet(names, columns, start, notes)


def as_text(column: pd.Series) -> pd.Series:
    """A column of a text sheet as pandas text, without padding, and missing where empty."""
    coded = isinstance(column.dtype, pd.CategoricalDtype)
    texts = _trimmed(column.cat.categories.to_series() if coded else column)
    empty = pc.equal(texts, "")
    texts = pc.if_else(empty, None, texts) if pc.any(empty).as_py() else texts
    return (texts.take(column.array.codes) if coded else texts).to_pandas()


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
