"""Plots of the pathogens behind a stratum's coverage.

``pathogens`` has the strata's columns, ``regimen``, ``organism``, ``incidence``, ``susceptibility``,
``uncovered_share`` and ``note``. Its rows of strata that ``table`` lacks are ignored.
"""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from amrjax.report.estimates import Context, Estimates
from amrjax.report.labels import row_codes
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import GREY, LABEL_LINES, PALETTE, wrapped
from amrjax.report.plots.rows import Rows

_COLORS, _MARKERS = (*PALETTE, GREY), "osD^vP<>o"  # by rank; the last is for the other organisms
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
    kept = (row >= 0) & ~estimates.withheld[row]
    shown = pathogens.loc[kept, ["organism", "incidence", "susceptibility"]].assign(row=row[kept])
    shown["assumed"] = pathogens["note"].fillna("")[kept] != ""
    shown["uncovered"] = pathogens["uncovered_share"][kept] * (1 - estimates.values[0, row[kept]])
    largest = shown.groupby("organism", observed=True)[weight].sum().nlargest(len(PALETTE)).index
    rank = largest.get_indexer(shown["organism"])
    names = list(map(str, largest))
    if (rank < 0).any():
        names.append(estimates.say("other_organisms"))
    return shown.assign(rank=np.where(rank < 0, len(PALETTE), rank)), names


def plot_uncovered(
    table: pd.DataFrame, pathogens: pd.DataFrame, context: Context, *, language: str = "en"
) -> Figure:
    """Plot which pathogens make up the infections that a regimen misses."""
    estimates = canvas.to_plot(table, "coverage", context, language)
    shown, names = _match(estimates, pathogens, "uncovered")
    texts = [f"{estimates.say('coverage')}: {text}" for text in estimates.marked_texts()]
    rows, reached = Rows(estimates, estimates.say("uncovered"), texts), np.zeros(len(table))
    for (rank, assumed), part in shown.groupby(["rank", "assumed"]):
        lengths = np.bincount(part["row"], part["uncovered"], len(table))
        drawn = np.flatnonzero(lengths)
        style = {"color": _COLORS[rank], "hatch": "////" if assumed else "", "edgecolor": "white"}
        rows.axes.barh(rows.y[drawn], lengths[drawn], 0.18, reached[drawn], linewidth=0.5, **style)
        reached += lengths
    legend = {name: Patch(color=_COLORS[rank]) for rank, name in enumerate(names)}
    if shown["assumed"].any():
        legend[estimates.say("assumed")] = Patch(facecolor="#777777", edgecolor="white", hatch="////")
    end = np.clip(1.05 * reached.max(), 0.05, 1) if reached.any() else 1.0
    return rows.finish((0, end), legend)


def plot_pathogens(
    table: pd.DataFrame, pathogens: pd.DataFrame, context: Context, *, language: str = "en"
) -> Figure:
    """Plot each pathogen's incidence against its susceptibility."""
    estimates = canvas.to_plot(table, "coverage", context, language)
    shown, names = _match(estimates, pathogens, "incidence")
    say, regimens = estimates.say, len(estimates.regimens)
    if regimens == 1:
        across, panel = min(len(table), _MOST_ACROSS), estimates.stratum
    else:  # each stratum starts a new line of panels
        across = min(regimens, _MOST_ACROSS)
        panel = estimates.stratum * ceil(regimens / across) * across + estimates.regimen
    figure, panels = canvas.panels(panel.max() + 1, across)
    end = 1.08 * shown["incidence"].max() if len(shown) else 1.0
    for row, text in enumerate(estimates.marked_texts()):
        axes = panels[panel[row]]
        stratum = wrapped(estimates.strata[estimates.stratum[row]], _TITLE_WIDTH, most_lines=LABEL_LINES)
        regimen = wrapped(estimates.regimens[estimates.regimen[row]], _TITLE_WIDTH)
        canvas.set_title(axes, stratum, regimen, text)
        for (rank, assumed), part in shown[shown["row"] == row].groupby(["rank", "assumed"]):
            style = _style(_COLORS[rank], _MARKERS[rank], hollow=assumed)
            axes.plot(part["incidence"], part["susceptibility"], zorder=20 - rank, clip_on=False, **style)
        axes.set(xlim=(0, end), ylim=(-0.04, 1.04), xlabel=say("incidence"))
        axes.set_ylabel(say("susceptible") if panel[row] % across == 0 else "")
        canvas.percent_axis(axes.xaxis, estimates, bins=4)
        canvas.percent_axis(axes.yaxis, estimates, bins=5)
    for unused in np.setdiff1d(range(len(panels)), panel):
        panels[unused].remove()
    legend = {name: canvas.symbol(**_style(_COLORS[i], _MARKERS[i])) for i, name in enumerate(names)}
    if shown["assumed"].any():
        legend[say("assumed")] = canvas.symbol(**_style("#777777", "o", hollow=True))
    size = (_PANEL * across, (2.2 + canvas.title_height(figure)) * ceil(len(panels) / across))
    title = f"{say('incidence')} / {say('susceptible')}"
    return canvas.finish(figure, size, title, estimates.footer(), legend)


def _style(color: str, marker: str, *, hollow: bool = False) -> dict[str, Any]:
    return {"color": color, "marker": marker, "linestyle": "", "fillstyle": "none" if hollow else "full"}
