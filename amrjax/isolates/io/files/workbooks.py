"""Spreadsheets."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import cache, reduce
from typing import IO, Any

from amrjax.errors import InputError
from amrjax.isolates.io.files.cells import padded_sheet
from amrjax.isolates.io.files.headerless import as_tests
from amrjax.isolates.io.files.limits import ANY_SHEET_CELLS, refuse_expansion, refuse_extent
from amrjax.isolates.io.files.sheets import (
    HEADER_WITHIN,
    HeaderScore,
    Sheet,
    choose_table,
    header_names,
)
from amrjax.isolates.values import text_of

_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'[<:]c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)><(?!/)')


def read_workbook(data: bytes, score: HeaderScore, asked: str | None) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        if data.startswith(b"PK"):
            check_workbook(data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        titles = [page.name for page in book.sheets_metadata if page.typ == SheetTypeEnum.WorkSheet]

        @cache
        def rows_of(title: str) -> list[list[str]]:
            return _page(book.get_sheet_by_name(title, load_merged_cells=True))

        title = choose_table(
            titles, lambda title: max(map(score, rows_of(title)[:HEADER_WITHIN]), default=0), asked
        )
        rows = rows_of(title)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"it is not an Excel workbook that can be opened ({error}).") from None
    if (tests := as_tests(rows)) is not None:
        return tests
    names, start = header_names(rows, score)
    return padded_sheet(names, rows[start:], start)


def _page(page: Any) -> list[list[str]]:
    rows = [[*map(text_of, row)] for row in page.to_python(skip_empty_area=False)]
    # A cell merged down several rows, such as a ward's name, belongs to each of them.
    for (top, left), (bottom, _) in page.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def check_workbook(data: bytes) -> None:
    """Refuse an xlsx file that is past the limits. A sheet is loaded as a full grid, up to its last cell."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        refuse_expansion(sum(part.file_size for part in archive.infolist()), len(data))
        for part in (
            part for part in archive.infolist() if re.search(r"worksheets/[^/]+\.xml$", part.filename)
        ):
            with archive.open(part) as xml:
                stated = _DIMENSION.search(xml.read(10_000))
                if stated and _cells(stated[1], int(stated[2])) <= max(ANY_SHEET_CELLS, part.file_size // 4):
                    continue
                # The stated extent is often that of empty cells with a colour or a border.
                xml.seek(0)
                letters, row = b"A", 1
                for cells in _filled_cells(xml):
                    letters = max(
                        letters, *{column for column, _ in cells}, key=lambda text: (len(text), text)
                    )
                    row = max(row, *(int(number) for _, number in cells))
            refuse_extent(_cells(letters, row), f"{letters.decode()}{row}", part.file_size)


def _filled_cells(xml: IO[bytes]) -> Iterator[list[tuple[bytes, bytes]]]:
    tail = b""
    while block := xml.read(1 << 22):
        if cells := _FILLED.findall(tail + block):
            yield cells
        tail = block[-200:]


def _cells(letters: bytes, rows: int) -> int:
    return rows * reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
