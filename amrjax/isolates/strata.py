"""Split the canonical table into labelled strata, and its dates into periods."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from amrjax.errors import Finding, InputError, Name, suggest, warn
from amrjax.isolates.arrow_text import is_arrow_text
from amrjax.isolates.dates import parse_dates
from amrjax.isolates.distinct import distinct, factorize
from amrjax.isolates.io.reading import read
from amrjax.isolates.options import YEAR, Periods
from amrjax.isolates.values import is_blank, plain, text_of

MISSING = "(missing)"
_GIVEN_LABELS = "labels passed as by="
_LOOKALIKES = (
    "{n:,} labels in {column!r} differ only in case, spacing or encoding, such as {one} and {other}. "
    "Each was analysed as a separate stratum."
)


def label_text(value: Any) -> str:
    """Spell a label, alike whatever type its column has: 2024.0 as 2024, and midnight as its date."""
    if type(value) in (str, int):  # most are, and the tests below are slow
        return str(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return MISSING
    if isinstance(value, datetime | np.datetime64):
        return text_of(pd.Timestamp(value))
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


@dataclass(frozen=True)
class Strata:
    """``labels`` has a row per stratum, in order; ``codes`` gives each isolate's stratum."""

    labels: pd.DataFrame
    codes: np.ndarray

    def texts(self) -> list[tuple[str, ...]]:
        """Return each stratum's labels as text."""
        columns = [map(label_text, column.tolist()) for _, column in self.labels.items()]
        return list(zip(*columns, strict=True)) if columns else [()]

    def names(self) -> list[str]:
        """Return each stratum's labels as one text."""
        return [", ".join(texts) or "all" for texts in self.texts()]

    def beside(self, stratum: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
        """Return a table of ``columns``, led by the labels of each row's ``stratum``."""
        labels = self.labels.take(stratum).reset_index(drop=True)
        return pd.DataFrame({**dict(labels.items()), **columns})


def stratify(isolates: Any, by: Any, *, reserved: Sequence[str] = ()) -> tuple[pd.DataFrame, Strata]:
    """Read ``isolates`` and group them by a column, several, one label per row, or None.

    ``reserved`` are the result's own columns, which a stratum column would overwrite.
    """
    if _is_labels(isolates, by):
        table, labels = _with_labels(isolates, by)
        columns = label_columns(labels, labels.columns, reserved)
    else:
        table = read(isolates)
        columns = label_columns(table, by, reserved)
    strata = group(columns, len(table))
    warn_of_lookalikes(strata)
    return table, strata


def warn_of_lookalikes(strata: Strata) -> None:
    """Point out labels such as "ICU" and "icu", which split one stratum unless they are meant to differ."""
    findings = []
    for name, column in strata.labels.items():
        spellings = defaultdict(list)
        for label in column.unique().tolist() if column.dtype.kind == "O" else ():
            if isinstance(label, str):
                spellings[" ".join(normalize("NFKC", label).casefold().split())].append(label)
        if alike := [labels for labels in spellings.values() if len(labels) > 1]:
            n, (one, other, *_) = sum(map(len, alike)), alike[0]
            findings.append(Finding(_LOOKALIKES, n=n, column=Name(name), one=one, other=other))
    warn(findings)


def label_columns(table: pd.DataFrame, by: Any, reserved: Sequence[str]) -> dict[Hashable, pd.Series]:
    """Return the columns that ``by`` names, whatever its case and punctuation."""
    if isinstance(by, pd.DataFrame | Mapping):
        raise InputError(f"by= takes column names, or one label per row, not a {type(by).__name__}.")
    names = [] if by is None else list(by) if pd.api.types.is_list_like(by) else [by]
    columns = {name: _column(table, name) for name in names}
    if clash := [name for name in columns if name in reserved]:
        raise InputError(f"The result has its own column {clash[0]!r}. Rename yours to stratify by it.")
    return columns


def find_column(table: pd.DataFrame, name: Hashable) -> Hashable | None:
    """Return the one header that is ``name``, whatever its case, accents and punctuation, or None."""
    if name in table.columns:
        return name
    wanted, *headers = (plain(str(header)) for header in (name, *table.columns))
    return table.columns[headers.index(wanted)] if headers.count(wanted) == 1 else None


def group(columns: dict[Hashable, pd.Series], rows: int) -> Strata:
    """Return the strata that ``columns`` define, sorted by label with missing ones last."""
    codes = np.zeros(rows, np.intp)
    strata = np.zeros((1, 0), np.intp)  # [strata, columns]: indices into each column's levels
    levels = {}
    for name, column in columns.items():
        level, levels[name] = _levels(column)
        size = len(levels[name])
        # One column's levels are all in use already.
        codes, pairs = (
            (level, np.arange(size))
            if len(strata) == 1
            else dense_codes(codes * size + level, len(strata) * size)
        )
        strata = np.column_stack([strata[pairs // size], pairs % size])
    labels = {name: levels[name].take(strata[:, i]) for i, name in enumerate(levels)}
    return Strata(pd.DataFrame(labels, index=range(len(strata))), codes)


def dense_codes(codes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Renumber ``codes``, all below ``size``, without gaps. Return the new codes, and each one's old."""
    if size > max(4 * len(codes), 2**16):
        present, dense = np.unique(codes, return_inverse=True)
        return dense, present
    seen = np.zeros(size, bool)
    seen[codes] = True
    present, dense = np.flatnonzero(seen), np.empty(size, np.intp)
    dense[present] = np.arange(len(present))
    return dense.take(codes), present


def _coded(column: pd.Series) -> tuple[np.ndarray, Any]:
    """Return a code per row, -1 where missing, and the labels. All but Arrow's text are sorted."""
    if is_arrow_text(column):
        return factorize(column)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind == "i" and len(column):
        numbers = column.to_numpy()
        # Numbers that are no larger than the table need no hashing.
        if numbers.min() >= 0 and (largest := int(numbers.max())) < len(numbers):
            codes, present = dense_codes(numbers.astype(np.intp, copy=False), largest + 1)
            return codes, present.astype(numbers.dtype)
    try:
        return pd.factorize(column, sort=True)
    except TypeError:
        raise InputError(f"The labels in {column.name!r} cannot be sorted. Make them all text.") from None


def _levels(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    codes, labels = _coded(column)
    labels = pd.Index(labels)
    if is_categorical := isinstance(labels, pd.CategoricalIndex):
        labels = labels.astype(labels.categories.dtype)
    if labels.dtype.kind not in "ifMmu":
        texts = [*labels.tolist(), MISSING] if codes.min() < 0 else labels.tolist()
        merged, labels = _tidied(texts, sort=not is_categorical)
        return merged.take(codes), labels
    if codes.min() < 0:
        return np.where(codes < 0, len(labels), codes), labels.insert(len(labels), np.nan)
    return codes, labels


def _tidied(labels: list[Any], *, sort: bool) -> tuple[np.ndarray, pd.Index]:
    """Merge labels that read the same, such as "ICU " and "ICU", or 7 and "7". Blank text is missing."""
    tidy = [(label.strip() or MISSING) if isinstance(label, str) else label for label in labels]
    texts = [label_text(label) for label in tidy]
    first = dict(zip(reversed(texts), reversed(tidy), strict=True))
    order = list(dict.fromkeys(texts))
    if sort and all(isinstance(label, str) for label in tidy):
        order.sort()
    order.sort(key=MISSING.__eq__)
    return pd.Index(order).get_indexer(texts), pd.Index([first[text] for text in order], tupleize_cols=False)


def _is_labels(isolates: Any, by: Any) -> bool:
    if isinstance(by, pd.Series | np.ndarray | pd.api.extensions.ExtensionArray):
        return True
    return (
        isinstance(by, list | tuple | range | pd.Index)
        and isinstance(isolates, pd.DataFrame)
        and len(by) == len(isolates) > 0
        and not all(isinstance(name, Hashable) and name in isolates.columns for name in by)
    )


def _with_labels(isolates: Any, by: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Attach the labels before reading, so that they stay with their rows when others are left out."""
    frame = isolates if isinstance(isolates, pd.DataFrame) else read(isolates)
    if isinstance(by, pd.Series) and not by.index.equals(frame.index):
        if not (by.index.is_unique and frame.index.isin(by.index).all()):
            raise InputError("The index of by= does not match the table's. Pass a column name or an array.")
        by = by.reindex(frame.index)
    if np.ndim(by) != 1 or len(by) != len(frame):
        raise InputError(
            f"by= needs one label for each of {len(frame):,} rows, but has shape {np.shape(by)}."
        )
    name = getattr(by, "name", None) or "stratum"
    codes, labels = pd.factorize(pd.Series(by), use_na_sentinel=False)
    table = read(frame.assign(**{_GIVEN_LABELS: codes}))
    if _GIVEN_LABELS not in table:
        raise InputError(
            "The labels of by= vary within an isolate. Read the table first, then label its rows."
        )
    return table, pd.DataFrame({name: labels.take(table[_GIVEN_LABELS].to_numpy())})


def _column(table: pd.DataFrame, name: Any) -> pd.Series:
    if not isinstance(name, Hashable):
        raise InputError(f"by= takes column names, or one label per row, not {type(name).__name__} items.")
    if (header := find_column(table, name)) is None:
        raise InputError(f"The table has no column {name!r} to stratify by.{suggest(name, table.columns)}")
    if isinstance(column := table[header], pd.DataFrame):
        raise InputError(f"The table has several columns named {name!r}. Keep one.")
    return column


def add_periods(
    isolates: Any, column: str = "date", *, years: int | None = None, starts: Sequence[int] | None = None
) -> pd.DataFrame:
    """Add the ordered column ``period``, with labels such as ``2010-2014``.

    Parameters
    ----------
    isolates : DataFrame or path
    column : str
        Holds dates or years. An isolate with neither gets no period.
    years : int, optional
        The length of the periods, which start on its multiples. One year by default.
    starts : list of int, optional
        Instead, the years that start a period. Earlier years form a period of their own.

    Examples
    --------
    >>> table = pd.DataFrame({"year": ["2008", "2012", "2023*"], "AMP": "4"})
    >>> add_periods(table, "year", starts=[2010, 2015])["period"].tolist()
    ['2008-2009', '2010-2014', '2015-2023']
    """
    options = Periods(column=column, years=years, starts=starts)
    table = read(isolates)
    if "period" in table:
        raise InputError("The table has a column 'period' already. Rename or drop it first.")
    year = _years(label_columns(table, [column], ())[column])
    first, last = int(np.nanmin(year)), int(np.nanmax(year))
    if options.starts is None:
        length = options.years or 1
        cuts = list(range(first - first % length, last + length + 1, length))
    else:
        cuts = sorted({first, *(start for start in options.starts if first < start <= last), last + 1})
    labels = [str(start) if stop == start + 1 else f"{start}-{stop - 1}" for start, stop in pairwise(cuts)]
    return table.assign(period=pd.cut(year, cuts, right=False, labels=labels).remove_unused_categories())


def _years(column: pd.Series) -> np.ndarray:
    if column.dtype.kind != "M":
        cells = distinct(column)
        years = {text: float(match[1]) for text in cells.texts if (match := YEAR.fullmatch(text))}
        others = [text for text in cells.texts if text not in years and not is_blank(text)]
        if years and not others:
            return cells.spread([years.get(text, np.nan) for text in cells.texts])
        dates = parse_dates(cells)
        if years or dates.values is None or dates.unreadable:
            fault = dates.problem if dates.values is None and not years else f"it holds {others[0]!r}"
            raise InputError(f"Column {column.name!r} cannot be read as years or as dates: {fault}.")
        column = pd.Series(dates.values)
    if column.isna().all():
        raise InputError("The column to cut periods from is empty.")
    return column.dt.year.to_numpy(float, na_value=np.nan)
