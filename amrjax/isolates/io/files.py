"""Files as people save them, by their content and not their extension, to a sheet."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import chardet
import pandas as pd
import pyarrow as pa

from amrjax.errors import InputError, suggest
from amrjax.isolates.io.delimited import read_delimited
from amrjax.isolates.io.sheets import HEADER_WITHIN, Score, Sheet, find_header, header_names, squared
from amrjax.isolates.values import text_of

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def load(
    source: Source,
    score: Score,
    sheet: str | None = None,
    parquet: Callable[[Any], pd.DataFrame] = pd.read_parquet,
) -> Sheet:
    """Load a path or DataFrame. ``score`` says how much a row looks like the header."""
    if isinstance(source, pd.DataFrame):
        return Sheet(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a file's path or a pandas DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            # Parquet is read from the file itself, so that columns can be passed over.
            if file.peek(4).startswith(b"PAR1") and file.seekable():
                return Sheet(parquet(file))
            data = file.read()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if data.startswith(b"PAR1"):
            return Sheet(parquet(pa.BufferReader(data)))
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return _workbook(data, score, sheet)
        # The first accent may be on the last line, but there is no need to look far beyond it.
        accent = None if data.isascii() else re.search(rb"[\x80-\xff]", data)
        searched = (accent.start() if accent else 0) + 10_000
        encoding = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=searched)["encoding"]
        if encoding is None:
            raise InputError("it is not CSV, TSV, gzip, Excel or Parquet. Save it as one of those.")
        if encoding not in ("ascii", "utf-8"):
            data = data.decode(encoding).encode()
        return read_delimited(data, score)
    except FileNotFoundError:
        near = suggest(path.name, os.listdir(path.parent) if path.parent.is_dir() else ())
        raise InputError(f"There is no file {str(path)!r}.{near}") from None
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException) as error:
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
        raise InputError(
            f"its sheets {tables} each hold a table. Save one by itself or, if they hold isolates, choose "
            f"with sheet={tables[0]!r}."
        )
    rows = pages[best]
    names, start = header_names(rows, find_header(rows, score)[1])
    return squared(names, rows[start:], start)
