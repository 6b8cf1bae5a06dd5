"""What can be read: a DataFrame, another library's frame, or a file."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import pandas as pd

from amrjax.isolates.io.files.sheets import HeaderScore, Sheet

if TYPE_CHECKING:
    import pyarrow as pa


class ArrowTable(Protocol):
    """Any frame with the Arrow interface, such as Polars'."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | ArrowTable
# Takes a file's first rows, and returns the headers of the columns to read, and of the drugs among them.
ChooseColumns: TypeAlias = Callable[["pa.RecordBatch"], tuple[list[str], list[str]]]


def load(
    source: Source,
    score: HeaderScore,
    sheet: str | None = None,
    choose: ChooseColumns | None = None,
    encoding: str | None = None,
) -> Sheet:
    """Load a path or a frame. ``score`` says how much a row looks like the header."""
    if isinstance(source, pd.DataFrame):
        return Sheet(source)
    # Only these need PyArrow and chardet.
    from amrjax.isolates.io.files.loading import as_frame, load_file

    if isinstance(source, str | os.PathLike):
        return load_file(source, score, sheet, choose, encoding)
    return Sheet(as_frame(source))
