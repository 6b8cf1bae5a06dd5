"""Files as people save them, by their content and not their extension, to a sheet."""

import csv
import gzip
import io
import os
import re
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pa_csv

from amrjax.errors import InputError, suggest
from amrjax.isolates.distinct import LETTERS, letter_codes, letters_of
from amrjax.isolates.io.sheets import (
    HEADER_WITHIN,
    HeaderScore,
    Sheet,
    header_merits,
    header_names,
    padded_sheet,
    rows_where,
    text_sheet,
)
from amrjax.isolates.values import text_of

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
# Takes a file's first rows, and returns the headers of the columns to read, and of the drugs among them.
ChooseColumns: TypeAlias = Callable[[pa.RecordBatch], tuple[list[str], list[str]]]

# Small enough for each block to reuse the memory of the last: fresh pages cost as much as parsing.
BLOCK_BYTES = 1 << 21
_HEAD = 10_000  # rows that show what a column of a Parquet file holds
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def load(
    source: Source, score: HeaderScore, sheet: str | None = None, choose: ChooseColumns | None = None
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
                return _parquet(file, choose)
            data = file.read()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        if data.startswith(b"PAR1"):
            return _parquet(pa.BufferReader(data), choose)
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
        return _delimited(data, score)
    except FileNotFoundError:
        near = suggest(path.name, os.listdir(path.parent) if path.parent.is_dir() else ())
        raise InputError(f"There is no file {str(path)!r}.{near}") from None
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}") from None


def _parquet(source: Any, choose: ChooseColumns | None) -> Sheet:
    if choose is None:
        return Sheet(pd.read_parquet(source))
    import pyarrow.parquet as pq

    for head in islice(pq.ParquetFile(source).iter_batches(_HEAD), 1):
        headers, drugs = choose(head)
        texts = [name for name in drugs if head[name].type in (pa.string(), pa.large_string())]
        frame = pd.read_parquet(source, columns=headers, read_dictionary=texts).reset_index(drop=True)
        # A row that looks empty here is an isolate if any other column is filled.
        if not frame.empty and not rows_where(frame, pd.isna).size:
            return Sheet(frame, unread=[name for name in head.schema.names if name not in headers])
    # Warnings name a row by its position, since an index may identify patients.
    return Sheet(pd.read_parquet(source).reset_index(drop=True))


def _page(page: Any) -> list[list[str]]:
    rows = [[*map(text_of, row)] for row in page.to_python(skip_empty_area=False)]
    # A cell merged down several rows, such as a ward's name, belongs to each of them.
    for (top, left), (bottom, _) in page.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _workbook(data: bytes, score: HeaderScore, sheet: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [page.name for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]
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
    names, start = header_names(rows, score)
    return padded_sheet(names, rows[start:], start)


def _delimited(data: bytes, score: HeaderScore) -> Sheet:
    """Find the separator and the header, which are those that ``score`` likes best, and parse the rest."""
    sample = data[: 1 << 20]
    separators = [mark for mark in ",;\t|" if mark.encode() in sample] or [","]
    heads = {mark: list(islice(_rows(data, mark), HEADER_WITHIN + 1)) for mark in separators}
    separator = max(heads, key=lambda mark: max(header_merits(heads[mark], score)))
    head = heads[separator]
    names, start = header_names(head, score)
    quoted = b'"' in data
    unmatched = quoted and _odd_quotes(data, 0, len(data))
    # Arrow takes a quotation mark after a space for text, and skips lines rather than rows.
    padded = quoted and f'{separator} "'.encode() in sample
    wrapped = any("\n" in cell or "\r" in cell for row in head[:start] for cell in row)
    if not (unmatched or padded or wrapped):
        try:
            return text_sheet(names, _columns(data, separator, len(names), start, quoted), start, [])
        except pa.ArrowInvalid:
            pass  # Its rows differ in length.
    return padded_sheet(names, islice(_rows(data, separator, strict=unmatched), start, None), start)


def _rows(data: bytes, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            line = reader.line_num
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(
            f"line {line + 1} has an unmatched quotation mark or an endless cell ({error})."
        ) from None


def _odd_quotes(data: bytes, start: int, end: int) -> bool:
    return bool(np.count_nonzero(np.frombuffer(data, np.uint8)[start:end] == ord('"')) % 2)


def _block_ends(data: bytes, quoted: bool) -> Iterator[int]:
    """The ends of blocks, each at the end of a row."""
    end, inside = 0, False
    yield 0
    while end < len(data):
        start, end = end, data.find(b"\n", end + (0 if inside else BLOCK_BYTES)) + 1 or len(data)
        inside ^= quoted and _odd_quotes(data, start, end)
        if not inside:
            yield end


def _columns(data: bytes, separator: str, width: int, start: int, quoted: bool) -> list[object]:
    """Parse rows that all have the header's width, keeping columns of single letters at a byte a row.

    Arrow is given a block at a time. On a million isolates, its own threaded reader takes 40% more memory,
    or with dictionary columns 25% more memory and 15% more time. Its streaming reader parses on one core.
    """
    types = {str(index): pa.string() for index in range(width)}
    parsing = pa_csv.ParseOptions(
        delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted, ignore_empty_lines=False
    )
    converting = pa_csv.ConvertOptions(column_types=types, check_utf8=not data.isascii())

    def parse(span: tuple[int, int]) -> list[np.ndarray | pa.ChunkedArray]:
        block = pa.py_buffer(data)[slice(*span)]
        reading = pa_csv.ReadOptions(
            use_threads=False,
            block_size=min(len(block) + 1, 1 << 30),
            skip_rows=0 if span[0] else start,
            column_names=list(types),
        )
        table = pa_csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
        return [texts if (letters := letters_of(texts)) is None else letters for texts in table.columns]

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(
            pool.map(_joined, zip(*pool.map(parse, pairwise(_block_ends(data, quoted))), strict=True))
        )


def _joined(pieces: tuple[np.ndarray | pa.ChunkedArray, ...]) -> object:
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return pd.Categorical.from_codes(*letter_codes(np.concatenate(pieces)), validate=False)
    chunks = [
        [pa.array(LETTERS).take(piece)] if isinstance(piece, np.ndarray) else piece.chunks for piece in pieces
    ]
    return pd.arrays.ArrowExtensionArray(pa.chunked_array(list(chain(*chunks)), pa.string()))
