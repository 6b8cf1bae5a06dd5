"""Plots of coverage, of its uncertainty, and of the difference between two regimens."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter1d

from amrjax.report.estimates import Context
from amrjax.report.plots import canvas
from amrjax.report.plots.grid import MOST_GRID_ROWS, estimate_grid
from amrjax.report.plots.ranked import ranked
from amrjax.report.plots.rows import Rows, fits_rows

_RIDGE = 0.26  # inches
_BINS = 200


def plot_coverage(table: pd.DataFrame, context: Context, *, language: str = "en") -> Figure:
    """Plot coverage with intervals: as rows while they fit a page, then as a grid, then as the overview."""
    estimates = canvas.to_plot(table, "coverage", context, language)
    if not fits_rows(estimates):
        few = len(estimates.strata) <= MOST_GRID_ROWS
        return estimate_grid(estimates, slice(None)) if few else ranked(estimates)
    rows = Rows(estimates, estimates.say("coverage"), estimates.marked_texts())
    rows.intervals()
    return rows.finish(canvas.limits(estimates.informative), {})


def plot_overview(table: pd.DataFrame, context: Context, *, language: str = "en") -> Figure:
    """Plot any number of strata from lowest to highest coverage, in a panel for each regimen."""
    return ranked(canvas.to_plot(table, "coverage", context, language))


def plot_comparison(table: pd.DataFrame, context: Context, *, margin: float, language: str = "en") -> Figure:
    """Plot the first regimen's coverage minus the second's, which is non-inferior above ``-margin``."""
    estimates = canvas.to_plot(table, "difference", context, language)
    say, spell = estimates.say, estimates.numbers.probability
    if not fits_rows(estimates):
        return ranked(estimates, say("first_better"), margin=margin)
    texts = estimates.marked_texts()
    for row, (better, noninferior) in enumerate(table[["p_better", "p_noninferior"]].to_numpy()):
        if not estimates.withheld[row]:
            texts[row] += "\n" + say("chances", better=spell(better), noninferior=spell(noninferior))
    rows = Rows(estimates, say("difference"), texts)
    rows.intervals()
    legend = canvas.mark_margin(rows.axes.axvline, estimates, margin)
    return rows.finish(canvas.limits(estimates.informative, margin), legend, say("first_better"))


def plot_density(table: pd.DataFrame, draws: np.ndarray, context: Context, *, language: str = "en") -> Figure:
    """Plot the posterior density of coverage from ``[strata, regimens, draws]``, in the table's order."""
    estimates = canvas.to_plot(table, "coverage", context, language)
    draws = draws[estimates.stratum, estimates.regimen]
    draws[estimates.withheld] = np.nan
    rows = Rows(estimates, estimates.say("coverage"), estimates.marked_texts(), spacing=_RIDGE + 0.12)
    for row in np.flatnonzero(np.isfinite(draws).all(axis=1)):
        x, height = _density(draws[row])
        base, color = rows.y[row] + _RIDGE / 2, rows.colors[row]
        rows.axes.fill_between(x, base, base - _RIDGE * height, color=color, alpha=0.35, linewidth=0.8)
    rows.intervals(shift=_RIDGE / 2)
    return rows.finish(canvas.limits(draws), {}, estimates.say("density"))


def _density(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Smooth a histogram to a peak of 1. It ends where the draws do, so none spills beyond 0% or 100%."""
    low, high = draws.min(), max(draws.max(), draws.min() + 1e-9)
    counts, edges = np.histogram(draws, _BINS, (low, high))
    bandwidth = draws.std() * len(draws) ** -0.2 / (edges[1] - edges[0])
    smooth = gaussian_filter1d(counts.astype(float), max(bandwidth, 1))
    return np.linspace(low, high, _BINS), smooth / smooth.max()
