"""The plot of a classical antibiogram."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrjax.report.estimates import Context, Estimates
from amrjax.report.plots import canvas
from amrjax.report.plots.grid import MOST_GRID_ROWS, draw_grid, estimate_grid

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_antibiogram(table: pd.DataFrame, context: Context, *, language: str = "en") -> "Figure":
    """Plot susceptibility as a grid of organisms and regimens.

    Beyond 40 rows, those without any estimate are left out. If more remain, each organism gets one row, with
    the median and range of its strata. The plot says so.

    Parameters
    ----------
    table, context, language
        As for `format_antibiogram`.

    Examples
    --------
    >>> from amrjax.report.examples import ANTIBIOGRAM, CONTEXT
    >>> plot_antibiogram(ANTIBIOGRAM, CONTEXT).get_suptitle()
    'Susceptibility'
    """
    estimates = canvas.to_plot(table, "susceptible", context, language)
    known = np.isfinite(estimates.grid(estimates.values[0], np.nan)).any(axis=1)
    if known.sum() > MOST_GRID_ROWS and len(estimates.by) > 1:
        return _across_strata(estimates)
    shown, remarks = _choose(estimates, known, estimates.firsts["n"].to_numpy(float))
    return estimate_grid(estimates, shown, remarks=remarks)


def _choose(estimates: Estimates, known: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the rows that fit, the largest with an estimate first in line, and a line on the others."""
    if len(known) <= MOST_GRID_ROWS:
        return np.arange(len(known)), []
    shown = np.sort(np.lexsort([-sizes, ~known])[: min(known.sum() or MOST_GRID_ROWS, MOST_GRID_ROWS)])
    count = estimates.numbers.count
    return shown, [estimates.say("rows_left_out", n=count(len(known) - len(shown)), total=count(len(known)))]


def _across_strata(estimates: Estimates) -> "Figure":
    numbers, (organism, names) = estimates.numbers, pd.factorize(estimates.table["organism"])
    marks, notes = estimates.footnotes()
    rows = pd.DataFrame({"share": estimates.values[0], "mark": marks})
    shares = np.full((len(names), len(estimates.regimens)), np.nan)
    cells = np.full(shares.shape, "", object)
    for at, group in rows.groupby([organism, estimates.regimen]):
        known = group.dropna()
        # A cell has the notes of the estimates that it rests on, or else those that say why there are none.
        own = {
            f"[{each}"
            for mark in set((known if len(known) else group)["mark"])
            for each in mark.split("[")[1:]
        }
        cells[at] = "".join(sorted(own))
        if len(share := known["share"]):
            shares[at] = share.median()
            middle, low, high = map(numbers.percent, (shares[at], share.min(), share.max()))
            cells[at] = f"{middle}; k={numbers.count(len(share))} {cells[at]}\nmin {low}\nmax {high}"
    sizes = np.bincount(
        names.get_indexer(estimates.firsts["organism"]), estimates.firsts["n"].to_numpy(float)
    )
    shown, remarks = _choose(estimates, np.isfinite(shares).any(axis=1), sizes)
    footer = [estimates.say("across_strata"), *notes, *canvas.withheld(estimates), *remarks]
    shown = shown[np.argsort(-sizes[shown], kind="stable")]
    labels = [str(name) for name in names[shown]]
    return draw_grid(
        estimates, shares[shown], cells[shown], labels, [*footer, estimates.caption(interval=False)]
    )
