"""Tell what kind of file something is, and load it."""

import gzip
import io
import os
import sqlite3
import zlib
from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import pandas as pd
import pyarrow as pa

from amrjax.errors import InputError, suggest
from amrjax.isolates.io.files.cells import padded_sheet
from amrjax.isolates.io.files.delimited import read_delimited
from amrjax.isolates.io.files.limits import refuse_expansion
from amrjax.isolates.io.files.sheets import HeaderScore, Sheet, choose_table, rows_where
from amrjax.isolates.io.files.sources import ArrowTable, ChooseColumns
from amrjax.isolates.io.files.workbooks import read_workbook
from amrjax.isolates.values import text_of

_HEAD = 10_000  # rows that show what a column of a Parquet file holds
# The bytes that show a file's encoding. If they are all ASCII, the rest is taken for UTF-8.
_EXAMINED = 10**7
# Big5 is left out: it is taken for the encoding of many short Western files.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1258))),
    "gb18030",
)


def load_file(
    source: str | os.PathLike[str],
    score: HeaderScore,
    sheet: str | None,
    choose: ChooseColumns | None,
    encoding: str | None,
) -> Sheet:
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            # Parquet is read from the file itself, so that columns can be passed over.
            if file.peek(4).startswith(b"PAR1") and file.seekable():
                return _parquet(file, choose)
            data = file.read()
        data = _unzipped(data) if data.startswith(b"\x1f\x8b") else data
        if data.startswith(b"PAR1"):
            return _parquet(pa.BufferReader(data), choose)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(data, score, sheet)
        if data.startswith(b"SQLite format 3\0"):
            return _database(data, score, sheet)
        data, encoding = _as_utf8(data, encoding)
        return replace(read_delimited(data, score), encoding=encoding)
    except FileNotFoundError:
        near = suggest(path.name, os.listdir(path.parent) if path.parent.is_dir() else ())
        raise InputError(f"There is no file {str(path)!r}.{near}") from None
    except MemoryError:
        raise InputError(f"There is too little memory to read {str(path)!r}. Split it into parts.") from None
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"Cannot read {str(path)!r} as text ({error}). Name its encoding, as in encoding='cp1252'."
        ) from None
    except (OSError, EOFError, ValueError, zlib.error, pa.ArrowException, sqlite3.Error) as error:
        raise InputError(f"Cannot read {str(path)!r}: {error}") from None


def as_frame(table: ArrowTable) -> pd.DataFrame:
    if not hasattr(table, "__arrow_c_stream__"):
        raise InputError(f"Expected a file's path or a DataFrame, not {type(table).__name__}.")
    try:
        return (
            pa.RecordBatchReader.from_stream(table)
            .read_all()
            .to_pandas(date_as_object=False, integer_object_nulls=True)
        )
    except pa.ArrowException as error:
        raise InputError(f"Cannot read this {type(table).__name__} as a table: {error}") from None


def _as_utf8(data: bytes, encoding: str | None) -> tuple[bytes, str]:
    """Return the text, and the encoding that it had."""
    if encoding is None:
        found = chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=_EXAMINED, compat_names=False)
        if (encoding := found["encoding"]) is None:
            raise InputError("it is not CSV, TSV, gzip, Excel, SQLite or Parquet. Save it as one of those.")
        if encoding in ("ascii", "utf-8"):
            return data, encoding
    return data.decode(encoding).removeprefix("\ufeff").encode(), encoding


def _unzipped(data: bytes) -> bytes:
    packed, whole = io.BytesIO(data), io.BytesIO()
    with gzip.open(packed) as file:
        while whole.write(file.read(1 << 24)):
            refuse_expansion(whole.tell(), packed.tell())
    return whole.getvalue()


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


def _database(data: bytes, score: HeaderScore, asked: str | None) -> Sheet:
    """Read the table of results in a SQLite file, such as WHONET's. Only a copy in memory is opened."""
    with closing(sqlite3.connect(":memory:")) as database:
        # A copy in memory cannot keep a write-ahead log, which two bytes of the header would ask for.
        database.deserialize(data[:18] + b"\x01\x01" + data[20:])
        titles = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]

        def rows_of(title: str) -> sqlite3.Cursor:
            return database.execute('SELECT * FROM "{}"'.format(title.replace('"', '""')))

        headers = {title: [column[0] for column in rows_of(title).description] for title in titles}
        title = choose_table(titles, lambda title: score(headers[title]), asked)
        return padded_sheet(headers[title], ([*map(text_of, row)] for row in rows_of(title)), 0)
