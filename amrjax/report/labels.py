"""Rows grouped by their labels, and names as text."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np
import pandas as pd

from amrjax.reference import drug_name
from amrjax.terminal import visible


def row_codes(table: pd.DataFrame, columns: Sequence[Hashable]) -> np.ndarray:
    """Number the distinct rows of ``columns`` in order of appearance. Missing is a label like any other."""
    codes = np.zeros(len(table), np.intp)
    for name in columns:
        column_codes, labels = pd.factorize(table[name], use_na_sentinel=False)
        codes = pd.factorize(codes * len(labels) + column_codes)[0]
    return codes


def group_rows(table: pd.DataFrame, columns: Sequence[Hashable]) -> tuple[np.ndarray, pd.DataFrame]:
    """Return the `row_codes`, and the first row of each group."""
    codes = row_codes(table, columns)
    return codes, table.iloc[np.unique(codes, return_index=True)[1]]


def numbered_apart(texts: Iterable[str]) -> list[str]:
    """Number the repeats, so that different things never show the same name."""
    seen: dict[str, None] = {}
    for text in texts:
        name, copy = text, 1
        while name in seen:
            copy += 1
            name = f"{text} ({copy})"
        seen[name] = None
    return list(seen)


def in_words(names: Iterable[object]) -> str:
    """Spell ``ward, sex and age``."""
    *rest, last = [visible(str(name)) for name in names] or [""]
    return f"{', '.join(rest)} and {last}" if rest else last


def drugs_in(row: Any) -> str:
    """Name the drugs of a screen's row, which are ``drug_1``, ``drug_2`` and so on."""
    names = takewhile(row.__contains__, (f"drug_{i}" for i in count(1)))
    return in_words(drug_name(row[name]) for name in names)
