"""CSV and its relatives, from UTF-8."""

import csv
import io
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice, pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as pa_csv

from amrjax.errors import InputError
from amrjax.isolates.arrow_text import LETTERS, letter_codes, letters_of
from amrjax.isolates.io.files.cells import padded_sheet, text_sheet
from amrjax.isolates.io.files.headerless import as_tests, is_headerless
from amrjax.isolates.io.files.sheets import (
    HEADER_WITHIN,
    HeaderScore,
    Sheet,
    header_merits,
    header_names,
)

# Small enough for each block to reuse the memory of the last: fresh pages cost as much as parsing.
BLOCK_BYTES = 1 << 22
_QUOTE, _LINE_ENDS = ord('"'), b"\r\n"
# A block of one column: a byte per letter, indices with their texts, or plain text.
Piece: TypeAlias = np.ndarray | tuple[np.ndarray, pa.Array] | pa.ChunkedArray


def read_delimited(data: bytes, score: HeaderScore) -> Sheet:
    """Find the separator and the header, which are those that ``score`` likes best, and parse the rest."""
    sample = data[: 1 << 20]
    separators = [mark for mark in ",;\t|" if mark.encode() in sample] or [","]
    heads = {mark: list(islice(_rows(data, mark), HEADER_WITHIN + 1)) for mark in separators}
    for mark, head in heads.items():
        if is_headerless(head) and (tests := as_tests(_rows(data, mark, strict=True))):
            return tests
    separator = max(heads, key=lambda mark: max(header_merits(heads[mark], score)))
    head = heads[separator]
    names, start = header_names(head, score)
    quoted = b'"' in data
    # Arrow is lenient with quotation marks, and skips lines rather than rows.
    wrapped = any("\n" in cell or "\r" in cell for row in head[:start] for cell in row)
    if not wrapped and (not quoted or _plainly_quoted(data, separator, len(names))):
        try:
            return text_sheet(
                names,
                _columns(data, separator, _repetitive(head[start:], len(names)), start, quoted),
                start,
                [],
            )
        except pa.ArrowInvalid:
            pass  # Its rows differ in length.
    rows = _rows(
        _without_padding(data, separator) if quoted else data, separator, strict=True, width=len(names)
    )
    return padded_sheet(names, islice(rows, start, None), start)


def _plainly_quoted(data: bytes, separator: str, width: int) -> bool:
    """Whether quotation marks only enclose whole cells, none of which could be rows of the table."""
    text, edges = np.frombuffer(data, np.uint8), np.zeros(256, bool)
    edges[[ord(separator), _QUOTE, *_LINE_ENDS]] = True
    for first, last in pairwise(chain(_block_ends(data, True), [len(data)])):
        block = text[first:last]
        marks = np.flatnonzero(block == _QUOTE)
        opening, closing = marks[::2], marks[1::2]
        beside = block.take(opening - 1, mode="clip"), block.take(closing + 1, mode="clip")
        if len(marks) % 2 or not all(edges.take(each).all() for each in beside):
            return False
        inside = np.searchsorted(marks, np.flatnonzero((block == ord("\n")) | (block == ord("\r"))))
        for pair in np.unique(inside[inside % 2 == 1] // 2).tolist():
            if _holds_rows(block[opening[pair] + 1 : closing[pair]].tobytes().decode(), separator, width):
                return False
    return True


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    """Whether a quoted cell is really some rows, between two stray quotation marks in one column."""
    breaks = len(re.findall(r"\r\n?|\n", cell))
    if not breaks or cell.count(separator) != breaks * (width - 1) or width < 2:
        return False
    return breaks > 1 or any(len(part.strip()) == 1 for part in re.split(rf"[\r\n{separator}]", cell))


def _without_padding(data: bytes, separator: str) -> bytes:
    """Remove the spaces between a closing quotation mark and its separator, which strict parsing refuses."""
    return re.sub(rf'(?<=[^{separator}\r\n ]") +(?=[{separator}\r\n])'.encode(), b"", data)


def _rows(data: bytes, separator: str, *, strict: bool = False, width: int = 0) -> Iterator[list[str]]:
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline="")
    reader, line = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict), 0
    try:
        for row in reader:
            if reader.line_num > line + 1 and any(_holds_rows(cell, separator, width) for cell in row):
                raise csv.Error(f"it runs on to another in line {reader.line_num}")
            line = reader.line_num
            yield [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(
            f"line {line + 1} has an unmatched quotation mark or an endless cell ({error})."
        ) from None


def _odd_quotes(data: bytes, start: int, end: int) -> bool:
    return bool(np.count_nonzero(np.frombuffer(data, np.uint8)[start:end] == _QUOTE) % 2)


def _block_ends(data: bytes, quoted: bool) -> Iterator[int]:
    """The ends of blocks, each at the end of a row."""
    end, inside = 0, False
    yield 0
    while end < len(data):
        start, end = end, data.find(b"\n", end + (0 if inside else BLOCK_BYTES)) + 1 or len(data)
        inside ^= quoted and _odd_quotes(data, start, end)
        if not inside:
            yield end


def _repetitive(rows: list[list[str]], width: int) -> list[bool]:
    """Mark the columns whose first rows repeat a few texts that are longer than a letter, as MICs do."""
    texts = [{row[place] for row in rows if place < len(row)} for place in range(width)]
    return [2 * len(each) < len(rows) and max(map(len, each), default=0) > 1 for each in texts]


def _columns(data: bytes, separator: str, repetitive: list[bool], start: int, quoted: bool) -> list[object]:
    """Parse rows that all have the header's width, keeping columns of results at a byte a row.

    Arrow is given a block at a time. On a million isolates, its own threaded reader takes 40% more memory,
    and its streaming reader parses on one core.
    """
    coded = pa.dictionary(pa.int32(), pa.string())
    types = {str(index): coded if repeats else pa.string() for index, repeats in enumerate(repetitive)}
    parsing = pa_csv.ParseOptions(
        delimiter=separator, quote_char=quoted and '"', newlines_in_values=quoted, ignore_empty_lines=False
    )
    converting = pa_csv.ConvertOptions(column_types=types, check_utf8=not data.isascii())

    def parse(span: tuple[int, int]) -> list[Piece]:
        block = pa.py_buffer(data)[slice(*span)]
        reading = pa_csv.ReadOptions(
            use_threads=False,
            block_size=min(len(block) + 1, 1 << 30),
            skip_rows=0 if span[0] else start,
            column_names=list(types),
        )
        table = pa_csv.read_csv(pa.BufferReader(block), reading, parsing, converting)
        return list(map(_compact, table.columns))

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list(
            pool.map(_joined, zip(*pool.map(parse, pairwise(_block_ends(data, quoted))), strict=True))
        )


def _compact(texts: pa.ChunkedArray) -> Piece:
    if pa.types.is_dictionary(texts.type):
        coded = texts.combine_chunks()
        return coded.indices.to_numpy().astype(np.min_scalar_type(len(coded.dictionary))), coded.dictionary
    return texts if (letters := letters_of(texts)) is None else letters


def _joined(pieces: tuple[Any, ...]) -> object:
    """Make a column of its blocks' pieces."""
    if isinstance(pieces[0], tuple):
        indices, dictionaries = zip(*pieces, strict=True)
        whole = pa.concat_arrays(dictionaries).dictionary_encode()
        codes = whole.indices.to_numpy().astype(np.min_scalar_type(-len(whole.dictionary) - 1))
        by_block = np.split(codes, np.cumsum(list(map(len, dictionaries)))[:-1])
        codes = np.concatenate([own.take(rows) for own, rows in zip(by_block, indices, strict=True)])
        return pd.Categorical.from_codes(
            codes, pd.Index(whole.dictionary.to_pylist(), dtype=str), validate=False
        )
    if all(isinstance(piece, np.ndarray) for piece in pieces):
        return pd.Categorical.from_codes(*letter_codes(np.concatenate(pieces)), validate=False)
    chunks = [
        [pa.array(LETTERS).take(piece)] if isinstance(piece, np.ndarray) else piece.chunks for piece in pieces
    ]
    return pd.arrays.ArrowExtensionArray(pa.chunked_array(list(chain(*chunks)), pa.string()))
