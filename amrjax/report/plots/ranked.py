"""The overview: every stratum in order of its estimate, in a panel for each regimen."""

from math import ceil
from typing import Any

import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from amrjax.report.estimates import Estimates
from amrjax.report.plots import MOST_STRATA, canvas
from amrjax.report.plots.canvas import BLUE, LABEL_LINES, RED, SIZE, SMALL, tallest, wrapped

_LOWEST_NAMED = 3


def ranked(estimates: Estimates, *remarks: str, margin: float | None = None) -> Figure:
    """Draw coverage, or differences if there is a ``margin``."""
    count, say = len(estimates.regimens), estimates.say
    across = 2 if count == 4 else min(count, 3 if count < 10 else 4)
    panel_width = max(3.3, 8 / across)
    figure, panels = canvas.panels(count, across, sharey=True)
    legend: dict[str, Any] = {}
    if any(estimates.notes):
        legend[say("without_note")] = canvas.symbol(BLUE, marker="o")
        legend[say("with_note")] = canvas.symbol(RED, marker="o", markerfacecolor="white")
    lowest = []
    for regimen, axes in enumerate(panels):
        order = _panel(axes, estimates, np.flatnonzero(estimates.regimen == regimen))
        lowest.append(_lowest(estimates, order, panel_width - 0.5) if estimates.by else "")
        axes.set_xlabel(f"{say('lowest')}:\n{lowest[-1]}" if lowest[-1] else "", fontsize=SMALL, loc="left")
        if count > 1:
            canvas.set_title(axes, wrapped(estimates.regimens[regimen], panel_width - 0.5))
        if margin is not None:
            legend |= canvas.mark_margin(axes.axhline, estimates, margin)
    for axes in panels[::across]:
        axes.set_ylabel(wrapped(say(estimates.measure), 2.2))
    panels[0].set_ylim(canvas.limits(estimates.informative, margin))
    subject = estimates.regimens[0] if count == 1 else say(estimates.measure)
    title = f"{subject}. {say('ranked', n=estimates.numbers.count(len(estimates.strata)))}"
    height = (2.7 if count > 1 else 3.5) + canvas.title_height(figure) + tallest(*lowest)
    size = (panel_width * across, height * ceil(count / across))
    return canvas.finish(figure, size, title, estimates.footer(*remarks, marked=False), legend)


def _lowest(estimates: Estimates, order: np.ndarray, room: float) -> str:
    """List the strata of the first rows in ``order``, or of all if they are few."""
    if len(estimates.strata) > MOST_STRATA:
        order = order[:_LOWEST_NAMED]
    names = [f"{rank}. {estimates.strata[i]}" for rank, i in enumerate(estimates.stratum[order], start=1)]
    room *= SIZE / SMALL
    return "\n".join(wrapped(name, room, indent="    ", most_lines=LABEL_LINES) for name in names)


def _panel(axes: Any, estimates: Estimates, rows: np.ndarray) -> np.ndarray:
    """Draw ``rows`` from lowest to highest, then a gap for those withheld. Return the drawn ones in order."""
    known = rows[~estimates.withheld[rows]]
    order = known[np.argsort(estimates.values[0, known], kind="stable")]
    (estimate, lower, upper), rank = estimates.values[:, order], np.arange(1, len(order) + 1)
    noted = np.array([bool(estimates.notes[row]) for row in order], bool)[:, None]
    colors, dense = np.where(noted, to_rgba(RED), to_rgba(BLUE)), len(rows) > 300
    # Thousands of lines fall on the same pixels, so each is faint and together they show as a density.
    opacity = float(np.clip(250 / len(rows), 0.01, 0.55))
    thickness = float(np.clip(100 / len(rows), 0.6, 1.8))
    axes.vlines(rank, lower, upper, colors=colors, linewidth=thickness, alpha=opacity, rasterized=dense)
    # One layer in order of rank, so that neither colour buries the other.
    faces = colors if dense else np.where(noted, 1.0, colors)
    axes.scatter(rank, estimate, 2 if dense else 16, faces, edgecolors=colors, zorder=2.05, rasterized=dense)
    if blank := len(rows) - len(order):
        axes.axvspan(len(order) + 0.5, len(rows) + 0.5, color="#EEEEEE", linewidth=0)
        text = f"{estimates.say('no_estimate')}: {estimates.numbers.count(blank)}"
        corner = {"transform": axes.transAxes, "ha": "right", "va": "bottom", "rotation": 90}
        axes.text(0.99, 0.03, text, fontsize=SMALL, color="black", **corner)
    axes.set_xlim(0.5 - 0.01 * len(rows), len(rows) + 0.5)
    most_ticks = 5 if len(rows) > MOST_STRATA else 10
    axes.xaxis.set_major_locator(MaxNLocator(most_ticks, integer=True, min_n_ticks=1))
    canvas.percent_axis(axes.yaxis, estimates)
    return order
