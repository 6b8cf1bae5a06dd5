"""Fast ways to code a long column of Arrow text: as single letters, or in pieces on several threads."""

from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    import pyarrow as pa

LETTERS = ["", *map(chr, range(1, 128))]
_OFFSETS: dict[str, np.dtype] = {"string": np.dtype("i4"), "large_string": np.dtype("i8")}  # by type
_IN_CACHE = 2**15  # rows whose offsets a core's cache holds
_WORTH_A_THREAD = 2**17  # rows
_SAMPLE = 2**14  # rows that tell labels from identifiers
NULL = 255  # no letter of UTF-8, and -1 as an int8
_UNSEEN = 254


def is_arrow_text(column: pd.Series) -> bool:
    array = column.array
    return isinstance(array, pd.arrays.ArrowExtensionArray) and str(array.__arrow_array__().type) in _OFFSETS


def threads_for(column: pd.Series) -> int:
    """Return how many threads a column is worth. Only Arrow's text is read without Python's lock."""
    if len(column) < 2 * _WORTH_A_THREAD or not is_arrow_text(column):
        return 1
    import pyarrow as pa

    return min(int(pa.cpu_count()), len(column) // _WORTH_A_THREAD)


def factorize_text(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return a code per row, -1 where missing, and the texts that the codes stand for."""
    if (letters := letters_of(column.array.__arrow_array__())) is not None:
        return letter_codes(letters)
    if (threads := threads_for(column)) > 1 and column.iloc[:_SAMPLE].nunique() < 0.75 * _SAMPLE:
        return _factorize_in_pieces(column, threads)
    return pd.factorize(column)


def letters_of(texts: "pa.ChunkedArray") -> np.ndarray | None:
    """A byte per row of Arrow text that has one letter at most, as S/I/R has; else None.

    Arrow's ``dictionary_encode`` takes several times as long, which doubles the time to read a DataFrame.
    """
    width = _OFFSETS.get(str(texts.type))
    if width is None:
        return None
    letters, done = np.zeros(len(texts), np.uint8), 0
    for chunk in filter(len, texts.chunks):
        valid, offsets, data = chunk.buffers()
        own, done = letters[done : done + len(chunk)], done + len(chunk)
        ends = np.frombuffer(offsets, width, len(chunk) + 1, chunk.offset * width.itemsize)
        for first in range(0, len(chunk), _IN_CACHE) if ends[-1] > ends[0] else ():
            some, piece = ends[first : first + _IN_CACHE + 1], own[first : first + _IN_CACHE]
            lengths = some[1:] - some[:-1]
            if lengths.max() > 1:
                return None
            np.frombuffer(data, np.uint8).take(some[:-1], mode="clip", out=piece)
            piece *= lengths.astype(np.uint8)
        if chunk.null_count:
            bits = np.unpackbits(
                np.frombuffer(valid, np.uint8)[chunk.offset // 8 :],
                count=chunk.offset % 8 + len(chunk),
                bitorder="little",
            )
            own |= bits[chunk.offset % 8 :] - np.uint8(1)  # 0 wraps round to `NULL`
    return letters


def letter_codes(letters: np.ndarray) -> tuple[np.ndarray, pd.Index]:
    """Factorize the bytes from `letters_of`."""
    data = letters.tobytes()
    present = sorted(set(data[:1000]) - {NULL})
    while True:
        table = bytearray([_UNSEEN] * 255 + [NULL])
        for code, byte in enumerate(present):
            table[byte] = code
        codes = data.translate(table)
        if (rare := codes.find(_UNSEEN)) < 0:
            break
        present.append(data[rare])
    return np.frombuffer(codes, np.int8), _letter_index(bytes(present))


@lru_cache
def _letter_index(letters: bytes) -> pd.Index:
    """Making an index takes longer than coding a few thousand rows, and most columns share one."""
    return pd.Index([LETTERS[byte] for byte in letters], dtype=str)


def _factorize_in_pieces(column: pd.Series, threads: int) -> tuple[np.ndarray, pd.Index]:
    """As `pd.factorize`, for a column with few enough values that merging the pieces' costs little."""
    edges, codes = np.linspace(0, len(column), threads + 1).astype(int), np.empty(len(column), np.intp)
    pieces = [slice(first, last) for first, last in pairwise(edges)]
    with ThreadPoolExecutor(threads) as pool:
        own_codes, own_values = zip(
            *pool.map(pd.factorize, [column.iloc[rows] for rows in pieces]), strict=True
        )
        merged, values = pd.factorize(own_values[0].append(list(own_values[1:])))
        new_codes = np.split(merged, np.cumsum([len(each) for each in own_values[:-1]]))

        def recode(rows: slice, old: np.ndarray, new: np.ndarray) -> None:
            np.append(new, -1).take(old, mode="wrap", out=codes[rows])

        list(pool.map(recode, pieces, own_codes, new_codes))
    return codes, values
