"""Periods cut from a column of dates or years."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates.dates import parse_dates
from amrjax.isolates.distinct import distinct
from amrjax.isolates.io.reading import read
from amrjax.isolates.options import YEAR, Periods
from amrjax.isolates.strata import label_columns
from amrjax.isolates.values import is_blank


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
