"""The plot of a comparison between two regimens."""

from typing import TYPE_CHECKING

import pandas as pd

from amrjax.options import proportion
from amrjax.report.estimates import Context
from amrjax.report.numbers import Numbers
from amrjax.report.plots import canvas
from amrjax.report.plots.ranked import ranked
from amrjax.report.plots.rows import Rows, fits_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_comparison(
    table: pd.DataFrame, context: Context, *, margin: float, language: str = "en"
) -> "Figure":
    """Plot the first regimen's coverage minus the second's: as rows, or in order where strata are many.

    Parameters
    ----------
    table : DataFrame
        The strata's columns, then ``first``, ``second``, ``difference``, ``lower``, ``upper``, ``p_better``,
        ``p_noninferior`` and ``note``.
    context, language
        As for `format_coverage`.
    margin : float
        The first regimen is non-inferior where the difference is above ``-margin``.

    Examples
    --------
    >>> from amrjax.report.examples import COMPARISON, CONTEXT
    >>> plot_comparison(COMPARISON, CONTEXT, margin=0.05).get_suptitle()
    'Meropenem versus Gentamicin'
    """
    margin = proportion("margin", margin, closed=True)
    estimates = canvas.to_plot(table, "difference", context, language)
    say, percent = estimates.say, Numbers(estimates.numbers.language, 0).percent
    if not fits_rows(estimates):
        return ranked(estimates, margin=margin, remarks=[say("first_better")])
    chances = [
        say("chances", better=percent(better, simulated=True), noninferior=percent(as_good, simulated=True))
        if pd.notna(difference)
        else ""
        for difference, better, as_good in table[["difference", "p_better", "p_noninferior"]].to_numpy()
    ]
    rows = Rows(estimates, extra=chances)
    rows.intervals()
    legend = canvas.mark_margin(rows.axes, estimates, margin, vertical=True)
    span = canvas.limits(estimates.informative, margin)
    return rows.finish(say("difference"), span, remarks=[say("first_better")], legend=legend)
