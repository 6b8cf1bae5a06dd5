"""CSV and its relatives, as UTF-8 bytes, to a sheet."""

import csv
import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pa_csv

from amrjax.errors import InputError
from amrjax.isolates.io.cells import LETTERS, letter_codes, letters_of
from amrjax.isolates.io.sheets import (
    HEADER_WITHIN,
    Score,
    Sheet,
    find_header,
    header_names,
    squared,
    text_sheet,
)

# Small enough for each block to reuse the memory of the last: fresh pages cost as much as parsing.
BLOCK_BYTES = 1 << 21


def read_delimited(data: bytes, score: Score) -> Sheet:
    """Find the separator and the header, which are those that ``score`` likes best, and parse the rest."""
    sample = data[: 1 << 20]
    separators = [each for each in ",;\t|" if each.encode() in sample] or [","]
    heads = {each: list(islice(_rows(data, each), HEADER_WITHIN + 1)) for each in separators}
    found = {each: find_header(rows, score) for each, rows in heads.items()}
    separator = max(found, key=lambda each: found[each][0])
    head = heads[separator]
    names, start = header_names(head, found[separator][1])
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
    return squared(names, islice(_rows(data, separator, strict=unmatched), start, None), start)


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


def _cuts(data: bytes, quoted: bool) -> Iterator[int]:
    """The ends of blocks, each at the end of a row."""
    end, inside = 0, False
    yield 0
    while end < len(data):
        start, end = end, data.find(b"\n", end + (0 if inside else BLOCK_BYTES)) + 1 or len(data)
        inside ^= quoted and _odd_quotes(data, start, end)
        if not inside:
            yield end


def _columns(data: bytes, separator: str, width: int, start: int, quoted: bool) -> list[object]:
    """Parse rows that all have the header's width, keeping columns of single letters at a byte a row."""
    types = {str(at): pa.string() for at in range(width)}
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
        return list(pool.map(_joined, zip(*pool.map(parse, pairwise(_cuts(data, quoted))), strict=True)))


def _joined(pieces: tuple[np.ndarray | pa.ChunkedArray, ...]) -> object:
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return pd.Categorical.from_codes(*letter_codes(np.concatenate(pieces)), validate=False)
    chunks = [
        [pa.array(LETTERS).take(piece)] if isinstance(piece, np.ndarray) else piece.chunks for piece in pieces
    ]
    return pd.arrays.ArrowExtensionArray(
        pa.chunked_array([chunk for each in chunks for chunk in each], pa.string())
    )
