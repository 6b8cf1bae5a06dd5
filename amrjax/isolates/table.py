"""The canonical table: the types of its columns, and what it remembers of its source."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from amrjax.errors import InputError
from amrjax.isolates.values import CATEGORIES, mic_order, understand

CATEGORY_DTYPE = pd.CategoricalDtype(CATEGORIES, ordered=True)


class Memo(NamedTuple):
    """What cannot be worked out again from the canonical table, and must outlast filtering it."""

    names: dict[str, str]  # a drug as the source named it -> its stem
    unusable: dict[str, str]  # a drug's column that could not be made -> why
    not_drugs: list[str]  # columns whose content was looked at already
    untouched: list[str]  # columns that the user said to leave alone
    undecided: dict[str, list[str]]  # a drug -> its MICs that span one of the user's breakpoints

    def attach(self, table: pd.DataFrame) -> None:
        # One string: pandas deep-copies attrs at every operation, and writes them to Parquet as JSON.
        table.attrs["amrjax"] = json.dumps(self, sort_keys=True)


@lru_cache(maxsize=64)
def _decoded(text: str | None) -> Memo:
    return Memo(*json.loads(text)) if text else Memo({}, {}, [], [], {})


def memo_of(table: pd.DataFrame) -> Memo:
    """The memo that ``read`` left on ``table``, or an empty one. Do not change it: it is shared."""
    return _decoded(table.attrs.get("amrjax"))


def too_many(lost: int, total: int) -> bool:
    """Whether lost results are too many to pass over. They are seldom random, and may be every R."""
    return lost >= 10 and lost > total / 5


def has_categories(column: pd.Series) -> bool:
    """Whether ``column`` is a canonical S/I/R column."""
    dtype = column.dtype
    return isinstance(dtype, pd.CategoricalDtype) and dtype.ordered and dtype == CATEGORY_DTYPE


def has_mics(column: pd.Series) -> bool:
    """Whether ``column`` is a canonical MIC column."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or not column.dtype.ordered:
        return False
    labels = column.dtype.categories.tolist()
    values = [understand(label) if isinstance(label, str) else None for label in labels]
    spelled = [value.label if value and value.number else None for value in values]
    return spelled == labels and labels == sorted(labels, key=mic_order)


def mic_dtype(labels: set[str]) -> pd.CategoricalDtype:
    """The type of a canonical MIC column with these labels."""
    return pd.CategoricalDtype(pd.Index(sorted(labels, key=mic_order), dtype=str), ordered=True)


def required(table: pd.DataFrame, role: str, step: str) -> pd.Series:
    """The column that plays ``role``, without which ``step`` cannot go on."""
    if role not in table.columns:
        raise InputError(
            f"{step} needs each isolate's {role}, and no column was taken for it. Name one with "
            f"read(..., columns={{'its header': {role!r}}}), or add it with .assign({role}=...)."
        )
    return table[role]


def kept_rows(table: pd.DataFrame, keep: np.ndarray) -> pd.DataFrame:
    """``table[keep]``, with the columns shared among threads."""
    rows, columns = np.flatnonzero(keep), [column for _, column in table.items()]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        taken = pool.map(lambda each: pd.Series(each.array[rows], dtype=each.dtype, copy=False), columns)
        kept = pd.DataFrame(dict(enumerate(taken)), copy=False)
    kept.index, kept.columns, kept.attrs = table.index[rows], table.columns, table.attrs
    return kept
