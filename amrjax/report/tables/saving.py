"""Save any table in the format that a file's suffix names."""

import os
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import pandas as pd

from amrjax.errors import InputError, suggest
from amrjax.isolates.strata import label_text
from amrjax.report.tables import markup
from amrjax.report.tables.text_table import TextTable, has_labels
from amrjax.runtime.storage import write_atomically


def _delimited(table: TextTable, separator: str) -> bytes:
    # With this ending, a cell that holds either kind of line break is quoted.
    text = str(table.to_csv(sep=separator, lineterminator="\r\n"))
    # Without the byte-order mark Excel garbles accents; plain text is better off without it.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")


def _parquet(table: TextTable) -> bytes:
    plain = pd.DataFrame(table).rename(columns=str)
    if plain.columns.has_duplicates:
        raise InputError(f"Parquet needs distinct column names, but the table has {plain.columns.tolist()}.")
    for name, column in plain.items():
        # Parquet cannot hold labels of two types, such as 1 and "(missing)", nor the categories of pd.cut.
        labels = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
        if pd.api.types.infer_dtype(labels) in ("mixed", "mixed-integer", "interval"):
            plain[name] = column.astype(object).map(label_text, na_action="ignore")
    plain.attrs = table.attrs
    return plain.to_parquet(index=has_labels(plain.index))


def _excel(table: TextTable) -> bytes:
    table.to_excel(buffer := BytesIO(), engine="openpyxl", freeze_panes=(1, 0))
    return buffer.getvalue()


def _html(table: TextTable) -> bytes:
    return markup.html_page(str(table.to_html()), table.attrs.get("caption", "Table")).encode()


_WRITERS: dict[str, Callable[[TextTable], bytes]] = {
    ".csv": lambda table: _delimited(table, ","),
    ".tsv": lambda table: _delimited(table, "\t"),
    ".parquet": _parquet,
    ".md": lambda table: f"{table.to_markdown()}\n".encode(),
    ".html": _html,
    ".xlsx": _excel,
}
TABLE_SUFFIXES = tuple(_WRITERS)
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def table_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    """Return the content of the file that `save_table` would write under one of `TABLE_SUFFIXES`."""
    safe = TextTable(frame)
    if frame.columns.nlevels > 1:  # as after a pivot
        safe.columns = [" ".join(map(label_text, parts)).strip() for parts in frame.columns]
    safe.attrs = {name: text for name, text in frame.attrs.items() if isinstance(text, str)}
    return _WRITERS[suffix](safe)


def check_path(path: str | os.PathLike[str], *, suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> Path:
    """Return ``path`` if a file of one of these formats can be written there, without writing one."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give a file name, such as 'result{suffixes[0]}', not {type(path).__name__}.")
    file = Path(os.path.expanduser(path))
    if file.suffix.lower() not in suffixes:
        raise InputError(
            f"Cannot tell a format from {str(path)!r}. End the name with one of {', '.join(suffixes)}."
            f"{suggest(file.suffix, suffixes)}"
        )
    if os.path.isdir(file):
        fault = "it is a folder. Name a file"
    elif not os.path.isdir(file.parent):
        fault = f"there is no folder {str(file.parent)!r}. Create it, or choose another"
    elif not all(os.access(part, os.W_OK) for part in (file, file.parent) if os.path.exists(part)):
        fault = "the place is read-only. Choose another"
    else:
        return file
    raise InputError(f"Cannot write {str(path)!r}: {fault}.")


def save_table(table: Any, path: str | os.PathLike[str]) -> None:
    """Save a table as CSV, TSV, Parquet, Markdown, HTML or Excel. Its text stays text in each.

    Parameters
    ----------
    table : DataFrame or result
        A formatted or numeric table, or a result, whose ``table`` is saved. An index is kept if it holds
        more than row numbers.
    path : str or path
        Ends in ``.csv``, ``.tsv``, ``.parquet``, ``.md``, ``.html`` or ``.xlsx``. An existing file is
        replaced.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     save_table(pd.DataFrame({"ward": ["=1+1"], "difference": [-0.05]}), path := Path(folder, "t.csv"))
    ...     print(path.read_text())
    ward,difference
    '=1+1,-0.05
    """
    file = check_path(path)
    frame = table if isinstance(table, pd.DataFrame) else getattr(table, "table", None)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"Save a DataFrame, such as result.table or result.format(), not {type(table).__name__}."
        )
    content = table_bytes(frame, file.suffix.lower())
    try:
        write_atomically(file.resolve(), content)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error  # without the draft's name
        raise InputError(
            f"Cannot write {str(path)!r}: {reason}. Close it if it is open elsewhere."
        ) from error
