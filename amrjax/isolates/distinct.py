"""A column as its distinct texts and a code per row, so that each text is parsed once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, reduce
from string import whitespace
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates.arrow_text import NULL, factorize_text, is_arrow_text, threads_for
from amrjax.isolates.values import BLANK, text_of


def text_series(values: Sequence[str] | pd.Index | np.ndarray) -> pd.Series:
    """Return text for pandas's ``str`` methods, which are many times faster where PyArrow is installed."""
    try:
        import pyarrow as pa
    except ImportError:
        return pd.Series(values).astype("string[python]")
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array(values).cast(pa.large_string())))


def factorize(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    """Return a code per row, -1 where missing, and the values that the codes stand for."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories
    if is_arrow_text(column) and len(column):
        return factorize_text(column)
    try:
        return pd.factorize(column)
    except TypeError:  # cells that hold lists
        return pd.factorize(column.map(str, na_action="ignore"))


@dataclass(frozen=True)
class Distinct:
    """``texts[codes]`` is the column. The last text is empty, which is where code -1 lands."""

    codes: np.ndarray
    texts: list[str]

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of rows that hold each text."""
        return np.roll(np.bincount(self.codes.astype(np.intp) + 1, minlength=len(self.texts)), -1)

    def present(self, indices: Iterable[int]) -> list[int]:
        """Those of these texts that some row holds: a categorical may list values whose rows are gone."""
        indices = list(indices)
        if self.codes.dtype != np.int8 or not indices:
            return [index for index in indices if self.counts[index]]
        # A search stops at its first hit, long before counting would.
        data, last = self.codes.tobytes(), len(self.texts) - 1
        return [
            index for index in indices if (index < 128 and index in data) or (index == last and NULL in data)
        ]

    def commonest(self, indices: Iterable[int]) -> list[int]:
        return sorted(indices, key=lambda index: -self.counts[index])

    def spread(self, per_text: Sequence[Any] | np.ndarray, dtype: Any = None) -> np.ndarray:
        """Turn a value per text into a value per row."""
        table = np.asarray(per_text, dtype)
        if table.itemsize == self.codes.itemsize == 1:
            # ``take`` would first widen every code to 64 bits.
            by_byte = table.take(np.arange(256).astype(np.int8), mode="clip")
            by_byte[-1] = table[-1]
            return np.frombuffer(bytearray(self.codes.data).translate(by_byte.tobytes()), table.dtype)
        return table.take(self.codes)

    def relabel(self, labels: Sequence[str | None], dtype: pd.CategoricalDtype) -> pd.Categorical:
        """The categorical that has ``labels[i]`` wherever the column has ``texts[i]``."""
        code_of = {label: index for index, label in enumerate(dtype.categories.tolist())}
        codes = self.spread(
            [code_of.get(label, -1) for label in labels], np.min_scalar_type(-len(code_of) - 1)
        )
        return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)

    def take(self, rows: np.ndarray) -> "Distinct":
        """The given rows, and only the texts that they hold."""
        codes, used = pd.factorize(self.codes[rows])
        return Distinct(codes, [*(self.texts[index] for index in used), ""])

    def join(self, other: "Distinct", combine: Callable[[str, str], str]) -> "Distinct":
        """Combine two columns row by row, calling ``combine`` once per distinct pair."""
        width = len(other.texts)
        codes, pairs = pd.factorize(
            self.codes.astype(np.int64) * width + other.codes.astype(np.int64) % width
        )
        texts = [combine(self.texts[pair // width], other.texts[pair % width]) for pair in pairs.tolist()]
        return Distinct(codes, [*texts, ""])

    def first_row(self, index: int) -> int:
        """The position of the first row that holds ``texts[index]``."""
        return int(np.argmax(self.codes == index))


def distinct(column: pd.Series) -> Distinct:
    codes, values = factorize(column)
    return Distinct(codes, [*map(text_of, values.tolist()), ""])


def distinct_columns(columns: list[pd.Series]) -> Iterator[Distinct]:
    """Yield the `distinct` of each column, reading long ones side by side."""
    if (threads := max(map(threads_for, columns), default=1)) == 1:
        yield from map(distinct, columns)
        return
    with ThreadPoolExecutor(threads) as pool:
        # A few at a time, since the codes of a column of MICs take eight bytes a row.
        for first in range(0, len(columns), threads):
            yield from pool.map(distinct, columns[first : first + threads])


def _long_numbers(numbers: np.ndarray) -> pd.Series:
    """Spell the numbers that are long enough to have been rounded. Past 2^53, a float has been."""
    numbers = numbers[np.isfinite(numbers) & (numbers >= 10**11)]
    if numbers.dtype.kind == "f" and len(numbers) and numbers.max() >= 2**53:
        return text_series([f"{numbers.max():.5E}"])
    return text_series(numbers.astype(np.uint64))


def _refuse_rounded(column: pd.Series, texts: pd.Series) -> None:
    """Refuse identifiers that a spreadsheet has cut to the 6 digits it shows, or the 15 it keeps."""
    shown = texts[texts.str.contains("+", regex=False)]
    rounded = shown.str.fullmatch(r"[0-9]([.,][0-9]+)?[Ee]\+[0-9]{2}").any()
    long = texts[texts.str.isdecimal()]
    for digits, zeros in ((12, "000000"), (16, "0")):
        long = long[long.str.len() >= digits]
        # A few may end in zeros by chance.
        if len(long) * len(zeros) >= 4 and long.str.endswith(zeros).all():
            rounded = True
    if rounded:
        raise InputError(
            f"A spreadsheet has rounded the long numbers in column {column.name!r} (as in 1.23457E+12), so "
            "different ones would count as the same. Export them again as text, and do not save that file "
            "from a spreadsheet."
        )


def identifiers(column: pd.Series, *, exact: bool = True) -> np.ndarray:
    """A code per row for its identifier, or -1 where it is missing or a placeholder such as NA.

    They are refused if they were rounded, unless they need not be ``exact``.
    """
    codes, values = factorize(column)
    if values.dtype.kind in "bmM":
        return codes.astype(np.int64)
    if values.dtype.kind in "iuf":
        if exact:
            _refuse_rounded(column, _long_numbers(values.to_numpy()))
        return codes.astype(np.int64)
    texts = text_series(values.astype(str))
    trimmed = texts.str.strip(whitespace)
    if exact:
        _refuse_rounded(column, trimmed)
    merged = np.arange(len(texts)) if trimmed.equals(texts) else pd.factorize(trimmed)[0]
    merged[trimmed.str.contains(f"(?i)^(?:{BLANK})$").to_numpy(bool)] = -1
    return np.append(merged, -1).take(codes)


def pair_keys(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Give each distinct pair of two codes a number below 2^32. Unlike `combine`, this may leave gaps."""
    keys = groups.astype(np.int64) * (int(codes.max()) + 2) + codes + 1
    return keys if keys.max() < 2**32 else pd.factorize(keys)[0]


def combine(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Number the distinct pairs of two codes, in the order in which they appear."""
    return pd.factorize(pair_keys(groups, codes))[0]


def examples(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct rows of some columns of codes, as they appear. Also return a position of each."""
    if len(columns[0]) == 1:  # as it is for every note of a table with one stratum
        return np.zeros(1, np.intp), np.zeros(1, np.intp)
    codes, distinct = pd.factorize(reduce(pair_keys, columns))
    position = np.empty(len(distinct), np.intp)
    position[codes] = np.arange(len(codes))
    return codes, position


def stable_order(keys: np.ndarray) -> np.ndarray:
    """Return the order that sorts whole numbers, none of them negative."""
    shift = len(keys).bit_length()
    if int(keys.max()).bit_length() + shift > 63:
        return np.argsort(keys, kind="stable")
    # Sorting values is several times faster than sorting indices, so the index rides in the low bits.
    return np.sort(keys << shift | np.arange(len(keys))) & ((1 << shift) - 1)
