"""Tables as CSV and Excel in which no text runs as a formula."""

import re
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import pandas as pd

from amrjax.errors import InputError
from amrjax.terminal import visible, width

_FORMULA = re.compile(r"\s*[=+\-@].", re.DOTALL)
_NUMBER = re.compile(r"\s*[-+]\d+([.,]\d+)?([eE][-+]?\d+)?%?\s*")
_MOST_ROWS, _MOST_COLUMNS = 1_048_575, 16_384
_WIDEST = 60


def _with_text(frame: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    """Return a plain copy with ``change`` applied to every text: cells, headings and the index."""

    def changed(value: Any) -> Any:
        return change(value) if isinstance(value, str) else value

    frame = pd.DataFrame(frame, copy=True)
    for i, kind in enumerate(frame.dtypes):
        if kind.kind in "OSU":
            column = frame.iloc[:, i].astype(object)
            frame.isetitem(i, pd.Series(list(map(changed, column)), column.index, object))
    frame = frame.rename(index=changed, columns=changed)
    return frame.rename_axis(index=changed, columns=changed)


def _defused(text: str) -> str:
    """CSV has no types, so the mark that spreadsheets use for text goes before what could be a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_csv(frame: pd.DataFrame, target: Any, **options: Any) -> str | None:
    """Write or return CSV, with pandas' ``options``."""
    if options.get("columns") is not None:
        frame = frame[list(options.pop("columns"))]
    return _with_text(frame, _defused).to_csv(target, **options)


def write_excel(frame: pd.DataFrame, target: Any, *, sheet_name: str = "Sheet1", **options: Any) -> None:
    """Write a sheet to a path, a buffer or an open ``ExcelWriter``, with pandas' ``options``."""
    if len(frame) > _MOST_ROWS or frame.shape[1] > _MOST_COLUMNS:
        raise InputError(
            f"A table of {len(frame):,} rows and {frame.shape[1]:,} columns does not fit an Excel sheet "
            f"({_MOST_ROWS:,} by {_MOST_COLUMNS:,}). Save it as .parquet or .csv."
        )
    ours: set[str] = set()

    def remembered(text: str) -> str:
        ours.add(text := visible(text))
        return text

    frame = _with_text(frame, remembered)
    for i, kind in enumerate(frame.dtypes):
        if isinstance(kind, pd.DatetimeTZDtype):  # Excel has no time zones
            frame.isetitem(i, frame.iloc[:, i].map(str, na_action="ignore"))
    opening = {
        name: options.pop(name) for name in ("engine", "engine_kwargs", "storage_options") if name in options
    }
    fresh = not isinstance(target, pd.ExcelWriter)
    with pd.ExcelWriter(target, **opening) if fresh else nullcontext(target) as writer:
        if writer.engine == "xlsxwriter":
            sheet = writer.sheets.get(sheet_name) or writer.book.add_worksheet(sheet_name)
            sheet.add_write_handler(
                str, lambda s, *cell: s.write_string(*cell) if cell[2] and cell[2] in ours else None
            )
        before = set(writer.sheets)
        frame.to_excel(writer, sheet_name=sheet_name, **options)
        if writer.engine == "openpyxl":
            # Appending may give the sheet another name.
            (name,) = set(writer.sheets) - before or {sheet_name}
            _finish(writer.sheets[name], ours, fit=name not in before)


def _finish(sheet: Any, ours: set[str], *, fit: bool) -> None:
    """Turn our text that openpyxl took for a formula or an error back into text, and size the columns."""
    for column in sheet.iter_cols():
        longest = 0
        for cell in column:
            if isinstance(cell.value, str) and cell.value in ours:
                longest = max(longest, width(cell.value))
                if cell.data_type != "s":
                    cell.data_type, cell.quotePrefix = "s", True
        if fit and longest:
            sheet.column_dimensions[column[0].column_letter].width = min(max(longest, 10), _WIDEST) + 2
