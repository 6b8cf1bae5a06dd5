"""A run's report as one HTML file that needs no network: sections of searchable listings, all of text."""

import base64
import gzip
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from amrjax.errors import counted
from amrjax.report.labels import in_words
from amrjax.terminal import visible

MOST_CELLS = 300_000  # in one listing: 30,000 strata of ten regimens
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MOST_LINES = 40  # of files, warnings or failures; run.json has them all


class Cell(NamedTuple):
    """A figure, the smaller text beside it, and the number of its row's note, or 0."""

    text: str
    detail: str = ""
    mark: int = 0

    @property
    def bar(self) -> list[str]:
        """The estimate and the ends of its interval, in percent. report.js finds them in the same way."""
        figures = _NUMBER.findall(f"{self.text} {self.detail}")[:3]
        return figures if "%" in self.text and len(figures) == 3 else []


class Row(NamedTuple):
    """One stratum. ``title`` and ``subtitle`` are what a search looks in."""

    title: str
    subtitle: str
    cells: list[Cell]
    notes: list[str]


def noted_row(title: str, subtitle: str, cells: Iterable[tuple[str, str, str]]) -> Row:
    """Number the distinct notes of cells that are given as text, detail and note."""
    marks: dict[str, int] = {}
    marked = [Cell(a, b, marks.setdefault(note, len(marks) + 1) if note else 0) for a, b, note in cells]
    return Row(visible(title), visible(subtitle), marked, list(map(visible, marks)))


@dataclass(frozen=True)
class Listing:
    """Rows under ``headings``, as cards or as a table. ``total`` counts those that were left out too."""

    headings: Sequence[str]
    rows: list[Row]
    total: int
    noun: str
    title: str = ""
    lead: str = ""
    cards: bool = False
    bars: bool = True

    @property
    def page(self) -> int:
        """How many rows show at first."""
        return 15 if not self.cards else 12 if len(self.headings) <= 6 else 6

    def packed(self) -> str:
        """Return every row, compressed, in letters that mean nothing to HTML."""
        text = json.dumps(self.rows, separators=(",", ":"))
        return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


class Spread(NamedTuple):
    """How one regimen's coverage is spread over the strata: the heights of equal bins from 0 to 100%."""

    name: str
    median: str
    heights: list[int]


@dataclass(frozen=True)
class Section:
    """One analysis in the report. ``alerts`` is None if it looks for none."""

    topic: str
    lead: str
    listings: list[Listing]
    method: list[str]
    spreads: list[Spread] = field(default_factory=list)
    alerts: Listing | None = None


@cache
def _template() -> Template:
    templates = Environment(
        loader=PackageLoader("amrjax.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(counted=counted, thousands="{:,}".format, visible=visible, in_words=in_words)
    return templates.get_template("report.html")


def render_report(record: Mapping[str, Any], sections: Sequence[tuple[Mapping[str, Any], Section]]) -> bytes:
    """Return the page for the content of ``run.json``, and each finished analysis's entry and section."""
    # Analyses of the same isolates share one account of them.
    accounts: dict[str, tuple[list[str], Mapping[str, Any]]] = {}
    for entry in record["analyses"]:
        if entry["isolates"] is not None:
            accounts.setdefault(repr(entry["steps"]), ([], entry))[0].append(entry["name"])
    page = _template().render(
        run=record,
        sections=sections,
        alerts=[(entry, section.alerts) for entry, section in sections if section.alerts is not None],
        failed=[entry["name"] for entry in record["analyses"] if entry["status"] != "complete"],
        accounts=list(accounts.values()),
        rows_read=sum(file["rows"] for file in record["inputs"]),
        most=_MOST_LINES,
    )
    return page.encode(errors="backslashreplace")
