"""One layout of a result, for the terminal and for notebooks."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import pandas as pd

from amrjax.isolates.strata import label_text
from amrjax.report import markup
from amrjax.report.notes import marks
from amrjax.report.text import visible, width, wrap

ROWS_SHOWN = 60
_LINE, _TABLE_LINE = 100, 122
_NARROWEST, _WIDEST = 36, 60  # a column is wrapped to no less and no more; an estimate stays on one line
_NUMBER = re.compile(r"[<>]?[-+]?[\d.,]*(e[-+]?\d+)?%?|nan|inf|no estimate")


@dataclass(frozen=True)
class Page:
    """The first rows of a table of ``length`` rows, with a note for each and remarks on the whole.

    If ``leading`` columns name the rows, a table too wide for a terminal goes on below, repeating them.
    """

    title: str
    rows: pd.DataFrame
    notes: list[str]
    remarks: list[str]
    length: int
    leading: int = 0

    def _parts(self) -> tuple[list[list[str]], list[str]]:
        """Return the columns, each led by its heading, and the lines below them."""
        columns = [
            [visible(str(name)), *(visible(label_text(each)) for each in column.tolist())]
            for name, column in self.rows.items()
        ]
        if marked := marks(self.notes):
            columns.append(["note", *(marked.get(note, "") for note in self.notes)])
        more = self.length - len(self.rows)
        below = [f"... and {more:,} more {'row' if more == 1 else 'rows'}."] if more else []
        return columns, [*below, *(f"{mark} {note}" for note, mark in marked.items()), *self.remarks]

    def text(self) -> str:
        columns, below = self._parts()
        footer = [line for each in below for line in wrap(each, _LINE, indent="    ")]
        blocks = ["\n".join(wrap(self.title, _LINE)), *_aligned(columns, self.leading), "\n".join(footer)]
        return "\n\n".join(filter(None, blocks))

    def html(self) -> str:
        columns, below = self._parts()
        cells = pd.DataFrame([column[1:] for column in columns], index=[column[0] for column in columns]).T
        return markup.html(cells, title=self.title, below=below)


def _aligned(columns: list[list[str]], leading: int) -> list[str]:
    """Lay out columns. Long cells run on over further lines, since a cut could make two labels alike."""
    widths = [max(map(width, column)) for column in columns]
    limit = _WIDEST
    while limit > _NARROWEST and sum(min(each, limit) + 2 for each in widths) > _TABLE_LINE:
        limit -= 1
    blocks: list[list[list[str]]] = [[]]
    used = start = sum(min(each, limit) + 2 for each in widths[:leading])
    for column, size in zip(columns[leading:], widths[leading:], strict=True):
        used += (needed := min(size, limit) + 2)
        if leading and blocks[-1] and used > _TABLE_LINE:
            blocks.append([])
            used = start + needed
        blocks[-1].append(column)
    return ["\n".join(_lines(columns[:leading] + block, limit)) for block in blocks]


def _lines(columns: list[list[str]], limit: int) -> Iterator[str]:
    cells = [[wrap(text, limit, indent=" ") for text in column] for column in columns]
    sizes = [max(width(line) for cell in column for line in cell) for column in cells]
    aligns = [str.rjust if all(map(_NUMBER.fullmatch, column[1:])) else str.ljust for column in columns]
    for row in zip(*cells, strict=True):
        for parts in zip_longest(*row, fillvalue=""):
            padded = zip(parts, aligns, sizes, strict=True)
            yield "  ".join(align(part, n + len(part) - width(part)) for part, align, n in padded).rstrip()


class Printable:
    """A result that lays itself out as a `Page`."""

    def _page(self, rows: int | None) -> Page:
        raise NotImplementedError

    def to_string(self) -> str:
        """Return the printed form, with every row."""
        return self._page(None).text()

    def __repr__(self) -> str:
        return self._page(ROWS_SHOWN).text()

    def _repr_html_(self) -> str:
        return self._page(ROWS_SHOWN).html()
