"""Plots of coverage and its uncertainty."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.report.estimates import Context
from amrjax.report.plots import canvas
from amrjax.report.plots.grid import MOST_GRID_ROWS, estimate_grid
from amrjax.report.plots.ranked import ranked
from amrjax.report.plots.rows import Rows, fits_rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RIDGE = 0.26  # inches
_BINS = 200


def plot_coverage(table: pd.DataFrame, context: Context, *, language: str = "en") -> "Figure":
    """Plot coverage with intervals: as rows while they fit a page, then as a grid, then as the overview.

    Parameters
    ----------
    table, context, language
        As for `format_coverage`.

    Examples
    --------
    >>> from amrjax.report.examples import CONTEXT, COVERAGE
    >>> plot_coverage(COVERAGE, CONTEXT, language="fr").get_suptitle()
    'Couverture'
    """
    estimates = canvas.to_plot(table, "coverage", context, language)
    if not fits_rows(estimates):
        few = len(estimates.firsts) <= MOST_GRID_ROWS
        return estimate_grid(estimates, slice(None)) if few else ranked(estimates)
    rows = Rows(estimates)
    rows.intervals()
    return rows.finish(estimates.say("coverage"), canvas.limits(estimates.informative))


def plot_overview(table: pd.DataFrame, context: Context, *, language: str = "en") -> "Figure":
    """Plot any number of strata from lowest to highest coverage, in a panel for each regimen.

    Parameters
    ----------
    table, context, language
        As for `format_coverage`.

    Examples
    --------
    >>> from amrjax.report.examples import CONTEXT, COVERAGE
    >>> len(plot_overview(COVERAGE, CONTEXT).axes)
    2
    """
    return ranked(canvas.to_plot(table, "coverage", context, language))


def plot_density(table: pd.DataFrame, draws: Any, context: Context, *, language: str = "en") -> "Figure":
    """Plot the posterior density of coverage, for up to `MOST_STRATA` strata.

    Parameters
    ----------
    table, context, language
        As for `format_coverage`.
    draws : array
        ``[strata, regimens, draws]``, in the order of the table's rows.

    Examples
    --------
    >>> from amrjax.report.examples import CONTEXT, COVERAGE
    >>> draws = np.random.default_rng(0).beta([[[154], [182]]], [[[46], [18]]], (1, 2, 1000))
    >>> plot_density(COVERAGE, draws, CONTEXT).get_suptitle()
    'Coverage'
    """
    estimates = canvas.to_plot(table, "coverage", context, language)
    canvas.require_few(estimates)
    values, shape = np.asarray(draws, float), (len(estimates.firsts), len(estimates.regimens))
    if values.shape[:-1] != shape:
        raise InputError(
            f"The table has {shape} strata and regimens, but the draws have shape {values.shape}."
        )
    values = values[estimates.stratum, estimates.regimen]
    values[np.isnan(estimates.values[0])] = np.nan
    rows = Rows(estimates, spacing=_RIDGE + 0.12)
    for row in np.flatnonzero(np.isfinite(values).all(axis=1)):
        base, (x, height) = rows.y[row] + _RIDGE / 2, _density(values[row])
        rows.axes.fill_between(
            x, base, base - _RIDGE * height, color=rows.colors[row], alpha=0.35, linewidth=0.8
        )
    rows.intervals(shift=_RIDGE / 2)
    span = canvas.limits(values)
    return rows.finish(estimates.say("coverage"), span, remarks=[estimates.say("density")])


def _density(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Smooth a histogram to a peak of 1. It ends where the draws do, so none spills beyond 0% or 100%."""
    from scipy.ndimage import gaussian_filter1d

    low, high = draws.min(), max(draws.max(), draws.min() + 1e-9)
    counts, edges = np.histogram(draws, _BINS, (low, high))
    bandwidth = draws.std() * len(draws) ** -0.2 / (edges[1] - edges[0])
    smooth = gaussian_filter1d(counts.astype(float), max(bandwidth, 1))
    return np.linspace(low, high, _BINS), smooth / smooth.max()
