"""Files as people save them, to a rectangle of text under one header."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as pa_csv

from amrjax.errors import InputError, suggest
from amrjax.isolates.cells import text_of

Source = str | os.PathLike[str] | pd.DataFrame
Score = Callable[[Sequence[str]], int]

HEADER_WITHIN = 50
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_SUBHEADER = re.compile(
    r"\W*(mic|cmi|mhk|s\W?i\W?r|int|interp\w*|result|sign|zone|mm|mg/l|[µμu]g/ml)\W*", re.I
)


@dataclass
class Sheet:
    """A table as loaded. From a text file or workbook, cells are text and the index is the row number."""

    frame: pd.DataFrame
    is_text: bool = False
    notes: list[str] = field(default_factory=list)

    def place(self, position: int) -> str:
        """Name a row as its owner would find it."""
        return f"{'row' if self.is_text else 'index'} {self.frame.index[position]}"


def load(source: Source, score: Score, sheet: str | None = None) -> Sheet:
    """Load a path or DataFrame. ``score`` says how much a row looks like the header."""
    if isinstance(source, pd.DataFrame):
        return Sheet(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a file's path or a pandas DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        data = path.read_bytes()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if data.startswith(b"PAR1"):
            return Sheet(pd.read_parquet(pa.BufferReader(data)))
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(data, score, sheet)
        encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1)["encoding"]
        if encoding is None:
            raise InputError("it is not CSV, TSV, gzip, Excel or Parquet. Save it as one of those.")
        if encoding not in ("ascii", "utf-8"):
            data = data.decode(encoding).encode()
        return _delimited(data, score)
    except FileNotFoundError:
        near = suggest(path.name, os.listdir(path.parent) if path.parent.is_dir() else ())
        raise InputError(f"There is no file {str(path)!r}.{near}") from None
    except (OSError, EOFError, ValueError, zlib.error, csv.Error, pa.ArrowException) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}") from None


def _find_header(rows: list[list[str]], score: Score) -> tuple[tuple[int, int], int]:
    """The likeliest header's merit and position: the most names recognised, then the most cells filled."""
    merits = [(score(row), sum(map(bool, row))) for row in rows[:HEADER_WITHIN]]
    if not any(filled for _, filled in merits):
        raise InputError(f"it is empty, or has no header in its first {HEADER_WITHIN} rows.")
    return max(merits), merits.index(max(merits))


def _header(rows: list[list[str]], at: int) -> tuple[list[str], int]:
    """The column names, and the position of the first row of data."""
    names, below = rows[at], rows[at + 1] if at + 1 < len(rows) else []
    below = ["" if part == name else part for part, name in zip_longest(below, names, fillvalue="")]
    if not (any(below) and all(_SUBHEADER.fullmatch(cell) for cell in below if cell)):
        return names, at + 1
    # A second header row (MIC, SIR, mg/L) qualifies the name above it, which may span several columns.
    joined, above = [], ""
    for name, part in zip_longest(names, below, fillvalue=""):
        above = name or above
        joined.append(f"{above} {part}" if part else name)
    return joined, at + 2


def _page(page: Any) -> list[list[str]]:
    rows = [[*map(text_of, row)] for row in page.to_python(skip_empty_area=False)]
    # A cell merged down several rows, such as a ward's name, belongs to each of them.
    for (top, left), (bottom, _) in page.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _workbook(data: bytes, score: Score, sheet: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if sheet is not None and sheet not in titles:
            raise InputError(f"it has no sheet {sheet!r}, only {titles}.")
        pages = {
            title: _page(book.get_sheet_by_name(title, load_merged_cells=True))
            for title in ([sheet] if sheet else titles)
        }
    except CalamineError as error:
        raise InputError(f"it is not an Excel workbook that can be opened ({error}).") from None
    scores = {title: max(map(score, rows[:HEADER_WITHIN]), default=0) for title, rows in pages.items()}
    best = max(scores, key=scores.__getitem__)
    tables = [title for title in scores if scores[title] >= min(2, scores[best]) > 0]
    if len(tables) > 1:
        raise InputError(f"its sheets {tables} each hold a table. Choose one with sheet={tables[0]!r}.")
    rows = pages[best]
    names, start = _header(rows, _find_header(rows, score)[1])
    return _sheet(*_square(names, rows[start:], start), rows[:start])


def _rows(data: bytes, separator: str, *, strict: bool = False) -> Iterable[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            line = reader.line_num
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        if strict:
            raise InputError(f"line {line + 1} has an unmatched quotation mark ({error}).") from None


def _delimited(data: bytes, score: Score) -> Sheet:
    heads = {each: list(islice(_rows(data, each), 2 * HEADER_WITHIN)) for each in ",;\t|"}
    found = {each: _find_header(rows, score) for each, rows in heads.items() if any(map(any, rows))}
    if "," not in found or len(found) < len(heads):
        raise InputError("it is empty.")
    separator = max(found, key=lambda each: found[each][0])
    head = heads[separator]
    names, start = _header(head, found[separator][1])
    table = _regular(data, separator, len(names), head, start)
    if table is not None:
        return _sheet(names, table.columns, [], head[:start])
    rows = islice(_rows(data, separator, strict=data.count(b'"') % 2 == 1), start, None)
    return _sheet(*_square(names, rows, start), head[:start])


def _regular(data: bytes, separator: str, width: int, head: list[list[str]], start: int) -> pa.Table | None:
    """Parse a file whose rows all have the header's width, quickly. None for any other file."""
    quoted = b'"' in data
    if quoted and (data.count(b'"') % 2 or f'{separator} "'.encode() in data):
        return None
    if any(cell for row in head[:start] for cell in row if "\n" in cell or "\r" in cell):
        return None
    # Columns of few values are decoded straight to codes; identifiers would gain nothing.
    varied = [len(set(cells)) > HEADER_WITHIN / 2 for cells in zip_longest(*head[start:])] + [False] * width
    types = {
        str(at): pa.string() if varied[at] else pa.dictionary(pa.int32(), pa.string()) for at in range(width)
    }
    try:
        return pa_csv.read_csv(
            pa.BufferReader(data),
            pa_csv.ReadOptions(skip_rows=start, column_names=list(types)),
            pa_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            pa_csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
        )
    except pa.ArrowInvalid:
        return None


def _square(
    names: list[str], rows: Iterable[list[str]], start: int
) -> tuple[list[str], list[Any], list[str]]:
    """Columns from rows of any length: short rows are padded, and overlong ones refused."""
    width, squared, short = len(names), [], []
    for number, row in enumerate(rows, start + 1):
        if any(row[width:]):
            raise InputError(
                f"row {number} has {len(row)} cells and the header {width}, so its values may be under the "
                f"wrong names: {row[: width + 1]}. Put quotation marks round any value that holds the "
                "separator, such as a decimal comma."
            )
        if len(row) < width and any(row[1:]) and any(names[len(row) :]):
            short.append(number)
        squared.append(row[:width] + [""] * (width - len(row)))
    cells = zip(*squared, strict=True) if squared else [()] * width
    columns = [pa.chunked_array([[cell or None for cell in each]], pa.string()) for each in cells]
    note = f"{len(short):,} rows are shorter than the header (first: row {min(short, default=0)})"
    return names, columns, [f"{note}; their last cells were taken as empty."] if short else []


def _trimmed(column: pa.ChunkedArray) -> pd.Series:
    texts = column
    if pa.types.is_dictionary(column.type):
        texts = pa.chunked_array([chunk.dictionary for chunk in column.chunks], pa.string())
    if pc.any(pc.not_equal(texts, pc.utf8_trim_whitespace(texts))).as_py():
        column = pc.utf8_trim_whitespace(column.cast(pa.string()))
        column = pc.if_else(pc.equal(column, ""), None, column)
    return column.to_pandas()


def rows_where(frame: pd.DataFrame, test: Callable[[pd.Series], pd.Series], first: int = 0) -> np.ndarray:
    """Positions of the rows that pass ``test`` in every column, looking further only at those still in."""
    rows = np.flatnonzero(test(frame.iloc[:, first]))
    for at in range(frame.shape[1]):
        if not rows.size:
            break
        rows = rows[test(frame.iloc[:, at].iloc[rows]).to_numpy(bool)]
    return rows


def _sheet(names: list[str], columns: list[Any], notes: list[str], above: list[list[str]]) -> Sheet:
    frame = pd.DataFrame(dict(enumerate(map(_trimmed, columns))), copy=False)
    frame.index = pd.RangeIndex(len(above) + 1, len(above) + 1 + len(frame))
    blank = rows_where(frame, pd.isna)
    repeats = rows_where(
        frame,
        lambda column: column == names[column.name] if names[column.name] else column.isna(),
        first=next(at for at, name in enumerate(names) if name),
    )
    if blank.size or repeats.size:
        frame = frame.iloc[np.delete(np.arange(len(frame)), np.concatenate([blank, repeats]))]
    frame.columns = names
    return Sheet(frame, True, notes)


def typed(column: pd.Series, *, numbers: bool = True) -> pd.Series:
    """A column of a file's text as numbers or booleans if that loses nothing, else as text."""
    texts = pa.array(column, from_pandas=True)
    texts = texts.cast(pa.large_string())
    # Leading zeros and long runs of digits mark identifiers, which stay text.
    number = r"-?((0|[1-9]\d{0,14})([.,]\d+)?|\.\d+)([eE][-+]\d\d)?"
    kinds = {pa.float64(): rf"^({number}|NA|NaN|nan|NULL|#?N/A)$", pa.bool_(): "^(?i:true|false)$"}
    for kind, pattern in kinds.items() if numbers else ():
        if not all(_all_match(part, pattern) for part in (texts[:100], texts)):
            continue
        if kind == pa.bool_():
            return texts.cast(kind).to_pandas()
        with_comma = texts.filter(pc.match_substring(texts, ","))
        if len(with_comma) and _all_match(with_comma, r"^-?[1-9]\d{0,2},\d{3}$"):
            break  # 1,234 may be a decimal or a thousand
        texts = pc.if_else(pc.match_substring_regex(texts, r"\d"), texts, None)
        whole = texts.null_count == 0 and _all_match(texts, r"^-?\d+$")
        return pc.replace_substring(texts, ",", ".").cast(pa.int64() if whole else kind).to_pandas()
    return texts.to_pandas()


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(pc.unique(texts), pattern), min_count=0).as_py()
