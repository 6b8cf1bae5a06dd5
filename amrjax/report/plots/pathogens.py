"""Plots of the pathogens behind a stratum's coverage."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax.report.estimates import Context, Estimates, row_codes
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import GREY, PALETTE
from amrjax.report.plots.lettering import LABEL_LINES, LINE, SIZE, fit
from amrjax.report.plots.rows import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKERS = "osD^vP<>o"  # the last is for the other organisms
_MOST_ACROSS = 4
_PANEL, _TITLE_WIDTH = 2.9, 2.35  # inches


def _match(estimates: Estimates, pathogens: pd.DataFrame, weight: str) -> tuple[pd.DataFrame, list[str]]:
    """Return the pathogens of the rows that have an estimate, and the legend's names for those weighing most.

    The pathogens gain their estimate's ``row`` and their ``rank`` in the legend, where the rest come last.
    """
    keys, count = [*estimates.by, "regimen"], len(estimates.table)
    # As objects, so that labels match whatever type each table gave its column.
    codes = row_codes(pd.concat([estimates.table[keys].astype(object), pathogens[keys].astype(object)]), keys)
    row = pd.Index(codes[:count]).get_indexer(codes[count:])
    shown = (row >= 0) & ~np.isnan(estimates.values[0, row])
    columns = ["organism", "incidence", "susceptibility", "uncovered_share"]
    found = pathogens.loc[shown, columns].assign(
        row=row[shown], assumed=pathogens["note"].fillna("")[shown] != ""
    )
    found["uncovered"] = found["uncovered_share"] * (1 - estimates.values[0, row[shown]])
    largest = found.groupby("organism", observed=True)[weight].sum().nlargest(len(PALETTE)).index
    rank = largest.get_indexer(found["organism"])
    names = [*map(str, largest), *[estimates.say("other_organisms")] * bool((rank < 0).any())]
    return found.assign(rank=np.where(rank < 0, len(PALETTE), rank)), names


def _color(rank: int) -> str:
    return (*PALETTE, GREY)[rank]


def plot_uncovered(
    table: pd.DataFrame, pathogens: pd.DataFrame, context: Context, *, language: str = "en"
) -> "Figure":
    """Plot which pathogens make up the infections that a regimen misses, for up to `MOST_STRATA` strata.

    Parameters
    ----------
    table, context, language
        As for `format_coverage`.
    pathogens : DataFrame
        The strata's columns, ``regimen``, ``organism``, ``incidence``, ``susceptibility``,
        ``uncovered_share`` and ``note``. Rows of strata that ``table`` lacks are ignored.

    Examples
    --------
    >>> from amrjax.report.examples import CONTEXT, COVERAGE, PATHOGENS
    >>> plot_uncovered(COVERAGE, PATHOGENS, CONTEXT).get_suptitle()
    'Infections not covered'
    """
    from matplotlib.patches import Patch

    estimates = canvas.to_plot(table, "coverage", context, language)
    canvas.require_few(estimates)
    found, names = _match(estimates, pathogens, "uncovered")
    rows, reached = Rows(estimates, named=True), np.zeros(len(table))
    for (rank, assumed), part in found.groupby(["rank", "assumed"]):
        lengths = np.bincount(part["row"], part["uncovered"], len(table))
        at = np.flatnonzero(lengths)
        style = {
            "color": _color(rank),
            "hatch": "////" if assumed else "",
            "edgecolor": "white",
            "linewidth": 0.5,
        }
        rows.axes.barh(rows.y[at], lengths[at], 0.18, reached[at], **style)
        reached += lengths
    legend = {name: Patch(color=_color(rank)) for rank, name in enumerate(names)}
    if found["assumed"].any():
        legend[estimates.say("assumed")] = Patch(facecolor="#777777", edgecolor="white", hatch="////")
    span = (0, min(1.0, max(1.05 * reached.max(), 0.05)) if reached.any() else 1.0)
    return rows.finish(estimates.say("uncovered"), span, legend=legend)


def plot_pathogens(
    table: pd.DataFrame, pathogens: pd.DataFrame, context: Context, *, language: str = "en"
) -> "Figure":
    """Plot each pathogen's incidence against its susceptibility, for up to `MOST_STRATA` strata.

    Parameters
    ----------
    table, pathogens, context, language
        As for `plot_uncovered`.

    Examples
    --------
    >>> from amrjax.report.examples import CONTEXT, COVERAGE, PATHOGENS
    >>> len(plot_pathogens(COVERAGE, PATHOGENS, CONTEXT).axes)
    2
    """
    estimates = canvas.to_plot(table, "coverage", context, language)
    canvas.require_few(estimates)
    say, (found, names) = estimates.say, _match(estimates, pathogens, "incidence")
    # Each stratum starts a new line of panels, unless it has only one.
    each = len(estimates.regimens)
    columns = min(each if each > 1 else len(table), _MOST_ACROSS)
    place = estimates.stratum * (-(-each // columns) * columns if each > 1 else 1) + estimates.regimen
    figure, grid = canvas.panels(place.max() // columns + 1, columns)
    marks, notes = estimates.footnotes()
    widest, title_lines = 1.08 * found["incidence"].max() if len(found) else 1.0, 0
    for row, text in enumerate(estimates.texts()):
        axes, stratum = grid.flat[place[row]], estimates.strata[estimates.stratum[row]]
        title = fit(stratum, _TITLE_WIDTH, most_lines=LABEL_LINES) if stratum else []
        title += [
            *fit(estimates.regimens[estimates.regimen[row]], _TITLE_WIDTH),
            f"{text} {marks[row]}".rstrip(),
        ]
        title_lines = max(title_lines, len(title))
        axes.set_title("\n".join(title), fontsize=SIZE, loc="left")
        for (rank, assumed), part in found[found["row"] == row].groupby(["rank", "assumed"]):
            style = _symbol(_color(rank), _MARKERS[rank], hollow=assumed)
            axes.plot(part["incidence"], part["susceptibility"], zorder=20 - rank, clip_on=False, **style)
        axes.set(xlim=(0, widest), ylim=(-0.04, 1.04))
        axes.set_xlabel(say("incidence"), fontsize=SIZE)
        axes.set_ylabel(say("susceptible") if place[row] % columns == 0 else "", fontsize=SIZE)
        canvas.share_axis(axes.xaxis, estimates, bins=4)
        canvas.share_axis(axes.yaxis, estimates, bins=5)
    for axes in np.delete(grid.ravel(), place):
        axes.remove()
    legend = {name: canvas.key(**_symbol(_color(rank), _MARKERS[rank])) for rank, name in enumerate(names)}
    if found["assumed"].any():
        legend[say("assumed")] = canvas.key(**_symbol("#777777", "o", hollow=True))
    size = (_PANEL * columns, (2.2 + LINE * title_lines) * len(grid))
    footer = [*notes, *canvas.withheld(estimates), estimates.caption()]
    return canvas.frame(figure, size, f"{say('incidence')} / {say('susceptible')}", footer, legend)


def _symbol(color: str, marker: str, *, hollow: bool = False) -> dict[str, Any]:
    return {"color": color, "marker": marker, "linestyle": "", "fillstyle": "none" if hollow else "full"}
