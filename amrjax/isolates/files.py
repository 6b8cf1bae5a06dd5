"""Files as people save them, to a rectangle of text under one header."""

import csv
import gzip
import io
import os
import zlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pa_csv

from amrjax.errors import InputError, suggest
from amrjax.isolates.cells import text_of
from amrjax.isolates.findings import counted
from amrjax.isolates.sheets import HEADER_WITHIN, Score, Sheet, find_header, header_names, text_sheet

Source = str | os.PathLike[str] | pd.DataFrame

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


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
        # The only accent may be on the last line, but plain ASCII need not be searched for one.
        searched = 10_000 if data.isascii() else len(data)
        encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=searched)["encoding"]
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
    names, start = header_names(rows, find_header(rows, score)[1])
    return _squared(names, rows[start:], start)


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
    heads = {each: list(islice(_rows(data, each), HEADER_WITHIN + 1)) for each in ",;\t|"}
    found = {each: find_header(rows, score) for each, rows in heads.items()}
    separator = max(found, key=lambda each: found[each][0])
    head = heads[separator]
    names, start = header_names(head, found[separator][1])
    table = _regular(data, separator, len(names), head, start)
    if table is not None:
        return text_sheet(names, table.columns, start, [])
    rows = islice(_rows(data, separator, strict=data.count(b'"') % 2 == 1), start, None)
    return _squared(names, rows, start)


def _regular(data: bytes, separator: str, width: int, head: list[list[str]], start: int) -> pa.Table | None:
    """Parse a file whose rows all have the header's width, quickly. None for any other file."""
    quoted = b'"' in data
    if quoted and (data.count(b'"') % 2 or f'{separator} "'.encode() in data):
        return None
    if any(cell for row in head[:start] for cell in row if "\n" in cell or "\r" in cell):
        return None
    types = {str(at): pa.string() for at in range(width)}
    try:
        return pa_csv.read_csv(
            pa.BufferReader(data),
            pa_csv.ReadOptions(skip_rows=start, column_names=list(types)),
            pa_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, ignore_empty_lines=False),
            pa_csv.ConvertOptions(column_types=types),
        )
    except pa.ArrowInvalid:
        return None


def _squared(names: list[str], rows: Iterable[list[str]], start: int) -> Sheet:
    """A sheet from rows of any length: short rows are padded, and overlong ones refused."""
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
    notes = [
        f"{counted(len(short), 'row')} shorter than the header (first: row {first}), "
        "with the last cells taken as empty."
        for first in short[:1]
    ]
    return text_sheet(names, [pa.array(each, pa.string()) for each in cells], start, notes)
