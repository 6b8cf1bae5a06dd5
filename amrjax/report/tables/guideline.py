"""The wide tables that go into a guideline."""

import pandas as pd

from amrjax.report.estimates import Context, Estimates
from amrjax.report.notes import marks
from amrjax.report.numbers import Numbers
from amrjax.report.tables.text_table import TextTable
from amrjax.report.text import distinct
from amrjax.terminal import visible


def format_coverage(
    table: pd.DataFrame, context: Context, *, language: str = "en", digits: int = 1
) -> TextTable:
    """Return coverage as text, with a row per stratum and a column per regimen.

    Parameters
    ----------
    table : DataFrame
        The strata's columns, then ``regimen``, ``coverage``, ``lower``, ``upper``, ``n`` and ``note``.
    context : Context
    language : str
        A code or a name, such as ``"es"`` or ``"Spanish"``.
    digits : int
        Decimals of the percentages.

    Examples
    --------
    >>> from amrjax.report.examples import CONTEXT, COVERAGE
    >>> format_coverage(COVERAGE, CONTEXT, language="es").iloc[0].to_dict()
    {'ward': 'ICU', 'Aislados': '200', 'Gentamicina': '76,8% (70,7-82,0%)', 'Meropenem': '91,0% (86,6-94,5%)'}
    """
    estimates = Estimates(table, "coverage", context, Numbers.of(language, digits))
    return _widen(estimates, estimates.texts())


def format_antibiogram(
    table: pd.DataFrame, context: Context, *, language: str = "en", digits: int = 1
) -> TextTable:
    """Return an antibiogram as text, with a row per stratum and organism and a column per regimen.

    Parameters
    ----------
    table : DataFrame
        The strata's columns, ``organism``, then ``regimen``, ``susceptible``, ``lower``, ``upper``, ``n``,
        ``n_tested`` and ``note``.
    context, language, digits
        As for `format_coverage`.

    Examples
    --------
    >>> from amrjax.report.examples import ANTIBIOGRAM, CONTEXT
    >>> format_antibiogram(ANTIBIOGRAM, CONTEXT, digits=0)["Gentamicin"].tolist()
    ['90% (82-95%), n=100']
    """
    estimates = Estimates(table, "susceptible", context, Numbers.of(language, digits))
    tested = table["n_tested"].tolist()
    return _widen(
        estimates, [f"{text}, n={n:.0f}" for text, n in zip(estimates.texts(), tested, strict=True)]
    )


def _widen(estimates: Estimates, texts: list[str]) -> TextTable:
    say, marked = estimates.say, marks(estimates.notes)
    cells = [
        f"{text} {marked[note]}" if note else text for text, note in zip(texts, estimates.notes, strict=True)
    ]
    headings = [say("organism") if name == "organism" else visible(str(name)) for name in estimates.by]
    headings += [say("isolates"), *map(visible, estimates.regimens)]
    columns = [*estimates.labels, [f"{n:.0f}" for n in estimates.firsts["n"].tolist()]]
    columns += estimates.grid(cells, "").T.tolist()
    if marked:
        # Each row carries its own notes, so that none is lost when rows are chosen or exported.
        rows = estimates.grid(estimates.notes, "").tolist()
        headings.append(say("notes"))
        columns.append(
            [visible(" ".join(f"{marked[n]} {n}" for n in dict.fromkeys(row) if n)) for row in rows]
        )
    wide = TextTable(dict(zip(distinct(headings), columns, strict=True)))
    wide.attrs = {
        "caption": visible(estimates.caption()),
        "caption_heading": say("about"),
        "count_heading": wide.columns[len(estimates.by)],
        "notes_heading": wide.columns[-1] if marked else "",
    }
    return wide
