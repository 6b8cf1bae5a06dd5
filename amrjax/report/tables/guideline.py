"""The wide tables that go into a guideline."""

import pandas as pd

from amrjax.report.estimates import Context, Estimates
from amrjax.report.labels import distinct
from amrjax.report.notes import number_notes
from amrjax.report.numbers import numbers_in
from amrjax.report.tables.text_table import TextTable
from amrjax.terminal import visible


def format_coverage(
    table: pd.DataFrame, context: Context, *, language: str = "en", digits: int = 1
) -> TextTable:
    """Return coverage as text, with a row per stratum and a column per regimen."""
    estimates = Estimates(table, "coverage", context, numbers_in(language, digits))
    return _widen(estimates, estimates.texts())


def format_antibiogram(
    table: pd.DataFrame, context: Context, *, language: str = "en", digits: int = 1
) -> TextTable:
    """Return an antibiogram as text, with a row per stratum and organism and a column per regimen."""
    estimates = Estimates(table, "susceptible", context, numbers_in(language, digits))
    tested = zip(estimates.texts(), table["n_tested"].tolist(), strict=True)
    return _widen(estimates, [f"{text}, n={n:.0f}" for text, n in tested])


def _widen(estimates: Estimates, texts: list[str]) -> TextTable:
    say, notes = estimates.say, estimates.notes
    mark = number_notes(notes)
    cells = [f"{text} {mark[note]}" if note else text for text, note in zip(texts, notes, strict=True)]
    headings = [say("organism") if name == "organism" else visible(str(name)) for name in estimates.by]
    columns = list(zip(headings, estimates.labels, strict=True))
    columns.append((say("isolates"), [f"{n:.0f}" for n in estimates.firsts["n"].tolist()]))
    columns += zip(map(visible, estimates.regimens), estimates.grid(cells, "").T.tolist(), strict=True)
    if mark:
        # Each row carries its own notes, so that none is lost when rows are chosen or exported.
        rows = [dict.fromkeys(filter(None, row)) for row in estimates.grid(notes, "").tolist()]
        columns.append((say("notes"), [visible(" ".join(f"{mark[n]} {n}" for n in row)) for row in rows]))
    names, contents = zip(*columns, strict=True)
    wide = TextTable(dict(zip(distinct(names), contents, strict=True)))
    wide.attrs = {
        "caption": visible(estimates.context.caption(estimates.measure, estimates.numbers)),
        "caption_heading": say("about"),
        "count_heading": wide.columns[len(estimates.by)],
        "notes_heading": wide.columns[-1] if mark else "",
    }
    return wide
