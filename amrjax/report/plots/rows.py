"""Plots with a row for each estimate, its name on the left and its numbers on the right."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from amrjax.report.estimates import Estimates
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import BLUE, LABEL_LINES, RED, SIZE, tallest, widest, wrapped

_MOST_ROWS = 50
_AXES_WIDTH, _NAME_WIDTH = 4.2, 3.3  # inches


def _grouped(estimates: Estimates) -> bool:
    """Whether strata head groups of rows. With a single regimen they name the rows instead."""
    return bool(estimates.by) and len(estimates.regimens) > 1


def fits_rows(estimates: Estimates) -> bool:
    """Whether a row for each estimate makes a figure that fits a page."""
    headings = len(estimates.strata) if _grouped(estimates) else 0
    return len(estimates.strata) == 1 or len(estimates.table) + headings <= _MOST_ROWS


class Rows:
    """Axes that show ``label``, with a row for each estimate at ``y`` inches from the top.

    ``texts`` stand on the right of the rows, which are at least ``spacing`` apart.
    """

    def __init__(self, estimates: Estimates, label: str, texts: list[str], *, spacing: float = 0.26) -> None:
        self.estimates = estimates
        self.figure, (self.axes,) = canvas.panels()
        self.axes.set_xlabel(label)
        self.colors = np.array([RED if note else BLUE for note in estimates.notes])
        strata = estimates.strata_with_sizes()
        self._title, names = _title_and_names(estimates, label, strata)
        self.y, depth, previous = np.zeros(len(names)), 0.0, -1
        for row in np.argsort(estimates.stratum, kind="stable"):
            if _grouped(estimates) and estimates.stratum[row] != previous:
                previous = estimates.stratum[row]
                depth = self._heading(strata[previous], depth)
            height = max(spacing, tallest(names[row], texts[row]) + 0.08)
            self.y[row] = depth + height / 2
            depth += height
        self.axes.set_ylim(depth + 0.03, 0)
        for side, labels in ((self.axes, names), (self.axes.secondary_yaxis("right"), texts)):
            side.set_yticks(self.y, labels)
            side.tick_params(axis="y", length=0, labelsize=SIZE)
            side.spines[["left", "right"]].set_visible(False)
        self._size = (_AXES_WIDTH + widest(*names) + widest(*texts) + 0.3, depth + 0.62)

    def _heading(self, stratum: str, depth: float) -> float:
        text = wrapped(stratum, 0.88 * _AXES_WIDTH, most_lines=LABEL_LINES)
        end = depth + tallest(text) + 0.08
        self.axes.axhspan(depth, end, color="#F0F0F0", linewidth=0, zorder=2.5)
        style = {"va": "center", "fontsize": SIZE, "fontweight": "bold", "color": "black", "clip_on": True}
        self.axes.text(0.015, (depth + end) / 2, text, transform=self.axes.get_yaxis_transform(), **style)
        return end

    def intervals(self, *, shift: float = 0) -> None:
        """Draw each estimate as a dot on its interval. One with a note is hollow, for greyscale print."""
        estimate, lower, upper = self.estimates.values
        y = self.y + shift
        faces = np.where(self.colors == RED, "white", self.colors)
        self.axes.hlines(y, lower, upper, colors=self.colors, linewidth=1.8, zorder=3)
        self.axes.scatter(estimate, y, 30, faces, edgecolors=self.colors, linewidths=1.5, zorder=4)

    def finish(self, span: tuple[float, float], legend: Mapping[str, Any], *remarks: str) -> Figure:
        """Label the scale, and frame the plot with its notes."""
        self.axes.set_xlim(span)
        canvas.percent_axis(self.axes.xaxis, self.estimates)
        return canvas.finish(self.figure, self._size, self._title, self.estimates.footer(*remarks), legend)


def _title_and_names(estimates: Estimates, label: str, strata: list[str]) -> tuple[str, list[str]]:
    """Return the title and each row's name. What all rows have in common goes in the title."""
    regimens = estimates.regimens
    if estimates.by and len(regimens) == 1:
        names = [wrapped(strata[i], _NAME_WIDTH, most_lines=LABEL_LINES) for i in estimates.stratum]
        return regimens[0], names
    if estimates.measure == "difference" and len(regimens) == 1:
        return regimens[0], [""] * len(estimates.table)
    title = f"{label} ({strata[0]})" if strata[0] and not estimates.by else label
    return title, [wrapped(regimens[i], _NAME_WIDTH) for i in estimates.regimen]
