"""The overview: every stratum in order of its estimate, in a panel for each regimen."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from amrjax.report.estimates import Estimates
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import BLUE, RED
from amrjax.report.plots.lettering import LABEL_LINES, LINE, SIZE, SMALL, fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOWEST_NAMED = 3


def ranked(estimates: Estimates, *, margin: float | None = None, remarks: Sequence[str] = ()) -> "Figure":
    """Draw coverage, or differences if there is a ``margin``."""
    count, say = len(estimates.regimens), estimates.say
    columns = 2 if count == 4 else min(count, 3 if count < 10 else 4)
    rows, panel_width = -(-count // columns), max(3.3, 8 / columns)
    figure, grid = canvas.panels(rows, columns, sharey=True)
    room, longest_list = panel_width - 0.5, 0
    titles = [fit(name, room) if count > 1 else [] for name in estimates.regimens]
    named = len(estimates.firsts) if len(estimates.firsts) <= canvas.MOST_STRATA else _LOWEST_NAMED
    legend: dict[str, Any] = {}
    if any(estimates.notes):
        legend = {
            say("without_note"): canvas.key(BLUE, marker="o"),
            say("with_note"): canvas.key(RED, marker="o", markerfacecolor="white"),
        }
    for regimen, axes in enumerate(grid.flat[:count]):
        order = _panel(axes, estimates, np.flatnonzero(estimates.regimen == regimen))
        lowest = [estimates.strata[each] for each in estimates.stratum[order[:named]] if estimates.by]
        listed = [
            line
            for place, name in enumerate(lowest, start=1)
            for line in fit(f"{place}. {name}", room * SIZE / SMALL, indent="    ", most_lines=LABEL_LINES)
        ]
        longest_list = max(longest_list, len(listed))
        axes.set_xlabel(
            "\n".join([f"{say('lowest')}:", *listed] if listed else []), fontsize=SMALL, loc="left"
        )
        axes.set_title("\n".join(titles[regimen]), fontsize=SIZE, loc="left")
        canvas.share_axis(axes.yaxis, estimates, points=margin is not None)
        if margin is not None:
            legend |= canvas.mark_margin(axes, estimates, margin, vertical=False)
    for axes in grid.flat[count:]:
        axes.remove()
    for axes in grid[:, 0]:
        axes.set_ylabel("\n".join(fit(say(estimates.measure), 2.2)), fontsize=SIZE)
    grid[0, 0].set_ylim(canvas.limits(estimates.informative, margin))
    order_text = say("ranked", n=estimates.numbers.count(len(estimates.firsts)))
    title = f"{estimates.regimens[0] if count == 1 else say(estimates.measure)}. {order_text}"
    notes = estimates.footnotes(marked=False)[1]
    height = (2.7 if count > 1 else 3.5) + LINE * (max(map(len, titles)) + longest_list)
    footer = [*canvas.withheld(estimates), *notes, *remarks, estimates.caption()]
    return canvas.frame(figure, (panel_width * columns, height * rows), title, footer, legend)


def _panel(axes: Any, estimates: Estimates, rows: np.ndarray) -> np.ndarray:
    """Draw ``rows`` from lowest to highest, then a gap for those withheld. Return the drawn ones in order."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.ticker import MaxNLocator

    known = rows[~np.isnan(estimates.values[0, rows])]
    order = known[np.argsort(estimates.values[0, known], kind="stable")]
    (estimate, lower, upper), rank = estimates.values[:, order], np.arange(1, len(order) + 1)
    noted = np.array([bool(estimates.notes[row]) for row in order], bool)
    colors, dense = to_rgba_array([BLUE, RED])[noted.astype(int)], len(rows) > 300
    # Thousands of lines fall on the same pixels, so each is faint and together they show as a density.
    opacity = float(np.clip(250 / len(rows), 0.01, 0.55))
    thickness = float(np.clip(100 / len(rows), 0.6, 1.8))
    axes.vlines(rank, lower, upper, colors=colors, linewidth=thickness, alpha=opacity, rasterized=dense)
    # One layer in order of rank, so that neither colour buries the other.
    faces = colors if dense else np.where(noted[:, None], 1.0, colors)
    axes.scatter(rank, estimate, 2 if dense else 16, faces, edgecolors=colors, zorder=2.05, rasterized=dense)
    if blank := len(rows) - len(order):
        axes.axvspan(len(order) + 0.5, len(rows) + 0.5, color="#EEEEEE", linewidth=0)
        text = f"{estimates.say('no_estimate')}: {estimates.numbers.count(blank)}"
        place = {"transform": axes.transAxes, "ha": "right", "va": "bottom", "rotation": 90}
        axes.text(0.99, 0.03, text, fontsize=SMALL, color="black", **place)
    axes.set_xlim(0.5 - 0.01 * len(rows), len(rows) + 0.5)
    axes.xaxis.set_major_locator(
        MaxNLocator(5 if len(rows) > canvas.MOST_STRATA else 10, integer=True, min_n_ticks=1)
    )
    return order
