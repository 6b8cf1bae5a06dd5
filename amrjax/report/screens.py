"""How the plots and the HTML report read the table of an MDR screen."""

from collections.abc import Hashable, Sequence
from itertools import count, takewhile
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates.strata import label_text
from amrjax.reference import drug_name
from amrjax.report.estimates import row_codes
from amrjax.report.text import distinct, in_words

PAIR = ["drug_1", "drug_2"]
MEANINGS = {
    "rho": "rho is the correlation of log2 MICs within components.",
    "phi": "phi is the correlation of being in the two drugs' upper components.",
    "joint_upper": "joint_upper is the share of isolates in both drugs' upper components.",
    "mdr": "mdr is the share in upper components for three drug classes or more, among these drugs only.",
    "mdr_excess": "mdr_excess is mdr less what it would be if the drugs were independent.",
}
SHARES = ("joint_upper", "mdr", "mdr_excess")


def check_rows(table: pd.DataFrame, by: Sequence[Hashable]) -> None:
    """Refuse an empty table, and one in which a row would be drawn over another."""
    if table.empty:
        raise InputError("There is nothing to show: the table has no rows.")
    if len(repeats := table[table.duplicated([*by, *PAIR])]):
        first, second = repeats[PAIR].iloc[0]
        raise InputError(f"{first} and {second} have several rows in a group. Name every stratum in by=.")


def groups(table: pd.DataFrame, by: Sequence[Hashable]) -> tuple[np.ndarray, list[str]]:
    """Return each row's group, numbered in order of appearance, and the groups' names."""
    group = row_codes(table, by)
    firsts = table[list(by)].iloc[np.unique(group, return_index=True)[1]]
    return group, distinct(", ".join(map(label_text, row)) for row in firsts.itertuples(index=False))


def explain(table: pd.DataFrame, blank: np.ndarray) -> list[str]:
    """Return each row's note, or the reason where its estimate is ``blank``."""
    reason, note = (table[name].astype(object).fillna("") for name in ("reason", "note"))
    return np.where(blank, reason, note).tolist()


def count_withheld(blank: np.ndarray, shown_as: str) -> list[str]:
    """Return a line that counts the estimates withheld, if there are any."""
    line = (
        f"{shown_as}: withheld, which does not mean zero ({blank.sum():,} of {len(blank):,} estimates). "
        "The data or the fit cannot support a number; the table's reason column says why."
    )
    return [line] if blank.any() else []


def drugs_in(row: Any) -> str:
    """Name the drugs of a screen's row, which are ``drug_1``, ``drug_2`` and so on."""
    names = takewhile(row.__contains__, (f"drug_{place}" for place in count(1)))
    return in_words(drug_name(row[name]) for name in names)


def estimates(table: pd.DataFrame, name: str) -> np.ndarray:
    """Return ``[3, rows]``: estimates with their lower and upper ends, all NaN where withheld."""
    values = table[[name, f"{name}_lower", f"{name}_upper"]].to_numpy(float, na_value=np.nan).T
    return np.where(np.isnan(values[0]), np.nan, values)


def correlation(value: float) -> str:
    """Spell two decimals, without rounding to a perfect correlation."""
    return f"{'<-' if value < 0 else '>'}0.99" if abs(value) >= 0.995 else f"{value:z.2f}"
