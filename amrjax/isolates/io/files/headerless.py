"""An instrument's export with no header: a line per plate, with a drug, an MIC and a call per test."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

from amrjax.errors import InputError
from amrjax.isolates.io.columns.layouts import headerless_layouts
from amrjax.isolates.io.files.cells import padded_sheet
from amrjax.isolates.io.files.sheets import Sheet

_TIME = re.compile(r"\d.*[ T]\d\d?:\d\d.*|[3-5]\d{4}[.,]\d+")


def _layout_of(row: list[str]) -> dict[str, Any] | None:
    """Return the headerless layout of a line, if any, with a name for each leading cell."""
    for layout in headerless_layouts():
        named = layout["leading"]
        last_call = max((at for at, cell in enumerate(row) if cell in layout["calls"]), default=0)
        if times := [at for at in range(len(named), last_call) if _TIME.fullmatch(row[at])]:
            return layout | {"leading": [*named, *[""] * (times[-1] - len(named)), "Read at"]}
    return None


def is_headerless(head: list[list[str]]) -> bool:
    return _layout_of(next((row for row in head if not _is_title(row)), [])) is not None


def _is_title(row: list[str]) -> bool:
    return sum(map(bool, row)) < 3


def as_tests(rows: Iterable[list[str]]) -> Sheet | None:
    """Return a long sheet with a row per test, or None if the rows are of no headerless layout."""
    lines = ((number, row) for number, row in enumerate(rows, 1) if any(row))
    first = next((line for line in lines if not _is_title(line[1])), None)
    if first is None or (layout := _layout_of(first[1])) is None:
        return None
    width, tests, numbers = len(layout["leading"]), list[list[str]](), []
    for number, row in chain([first], lines):
        leading, at, before = (row + [""] * width)[:width], width, len(tests)
        while at < len(row):
            if not row[at]:
                at += 1
                continue
            test = [*row[at : at + 3], "", ""][:3]
            if not test[0][0].isalpha() or test[0] in layout["calls"]:
                raise InputError(
                    f"line {number} has {test} from cell {at + 1}, where a drug, its MIC and its result "
                    "should be. Put quotation marks round any value that holds the separator."
                )
            tests.append(leading + test)
            at += 3
        if len(tests) == before:
            tests.append(leading)
        numbers += [number] * (len(tests) - before)
    names = [name or f"Cell {place}" for place, name in enumerate(layout["leading"], 1)]
    used = [place for place in range(width) if layout["leading"][place] or any(test[place] for test in tests)]
    cells = ([test[place] for place in used] + (test[width:] or [""] * 3) for test in tests)
    sheet = padded_sheet([names[place] for place in used] + layout["tests"], cells, 0)
    return replace(sheet, frame=sheet.frame.set_axis([numbers[row - 1] for row in sheet.frame.index]))
