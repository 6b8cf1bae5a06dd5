"""One layout of a result, for the terminal and for notebooks."""

from collections.abc import Iterable
from dataclasses import dataclass
from html import escape
from textwrap import fill

import pandas as pd

from amrjax.isolates.strata import label_text

_ROWS_SHOWN = 60


def percent_interval(estimates: Iterable[float], lower: Iterable[float], upper: Iterable[float]) -> list[str]:
    """Spell shares as ``76.8% (74.7-79.0%)``."""
    return [
        "no estimate" if pd.isna(mid) else f"{mid:.1%} ({100 * low:.1f}-{high:.1%})"
        for mid, low, high in zip(estimates, lower, upper, strict=True)
    ]


@dataclass(frozen=True)
class Page:
    """The first rows of a table of ``length`` rows, with a note for each and remarks on the whole."""

    title: str
    rows: pd.DataFrame
    notes: list[str]
    remarks: list[str]
    length: int

    def _parts(self) -> tuple[pd.DataFrame, list[str]]:
        numbers = {note: i for i, note in enumerate(dict.fromkeys(filter(None, self.notes)), start=1)}
        cells = self.rows.astype(object).map(label_text)
        if numbers:
            cells["note"] = [f"[{numbers[note]}]" if note else "" for note in self.notes]
        more = self.length - len(cells)
        below = [f"... and {more:,} more rows."] if more else []
        return cells, [*below, *(f"[{i}] {note}" for note, i in numbers.items()), *self.remarks]

    def text(self) -> str:
        cells, below = self._parts()
        columns = []
        for name, column in cells.items():
            texts = [str(name), *column]
            numeric = pd.to_numeric(column[column != ""], errors="coerce").notna().all()
            columns.append([(str.rjust if numeric else str.ljust)(t, max(map(len, texts))) for t in texts])
        lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
        return "\n".join([self.title, "", *lines, "", *(fill(t, 100, subsequent_indent="    ") for t in below)])

    def html(self) -> str:
        cells, below = self._parts()
        table = cells.to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore")
        footer = "<br>".join(map(escape, below))
        return f'<p><b>{escape(self.title)}</b></p>{table}<p class="tex2jax_ignore mathjax_ignore">{footer}</p>'


class Printable:
    """A result that lays itself out as a `Page`."""

    def _page(self, rows: int | None) -> Page:
        raise NotImplementedError

    def to_string(self) -> str:
        """Return the printed form, with every row."""
        return self._page(None).text()

    def __repr__(self) -> str:
        return self._page(_ROWS_SHOWN).text()

    def _repr_html_(self) -> str:
        return self._page(_ROWS_SHOWN).html()
