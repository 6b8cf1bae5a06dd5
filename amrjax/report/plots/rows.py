"""Plots with a row for each estimate, its name on the left and its numbers on the right."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from amrjax.report.estimates import Estimates
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import BLUE, RED
from amrjax.report.plots.lettering import LABEL_LINES, LINE, SIZE, fit, inches

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 50
_AXES_WIDTH, _NAME_WIDTH = 4.2, 3.3  # inches


def _grouped(estimates: Estimates) -> bool:
    """Whether strata head groups of rows. With a single regimen they name the rows instead."""
    return bool(estimates.by) and len(estimates.regimens) > 1


def fits_rows(estimates: Estimates) -> bool:
    """Whether a row for each estimate makes a figure that fits a page."""
    strata = len(estimates.firsts)
    return strata == 1 or len(estimates.table) + strata * _grouped(estimates) <= _MOST_ROWS


class Rows:
    """Axes with a labelled row for each estimate, at ``y`` inches from the top and ``spacing`` apart.

    ``extra`` is a second line for each row's numbers. They are ``named`` where the axes show something else.
    """

    def __init__(
        self, estimates: Estimates, *, spacing: float = 0.26, extra: Sequence[str] = (), named: bool = False
    ) -> None:
        self.estimates = estimates
        self.figure, grid = canvas.panels()
        self.axes = axes = grid[0, 0]
        self.colors = np.array([RED if note else BLUE for note in estimates.notes])
        marks, self._footnotes = estimates.footnotes()
        numbers = [f"{text} {mark}".rstrip() for text, mark in zip(estimates.texts(), marks, strict=True)]
        if named:
            numbers = [f"{estimates.say(estimates.measure)}: {text}" for text in numbers]
        right = [[text, *filter(None, extra[row : row + 1])] for row, text in enumerate(numbers)]

        strata = estimates.strata
        if "n" in estimates.table:
            sizes = (f"n={estimates.numbers.count(n)}" for n in estimates.firsts["n"].tolist())
            strata = [f"{name} ({n})" if name else n for name, n in zip(strata, sizes, strict=True)]
        self._by_stratum = bool(estimates.by) and not _grouped(estimates)
        self._subject = estimates.regimens[0] if self._by_stratum else "" if estimates.by else strata[0]
        if self._by_stratum:
            left = [fit(strata[each], _NAME_WIDTH, most_lines=LABEL_LINES) for each in estimates.stratum]
        elif estimates.measure == "difference" and len(estimates.table) == 1:
            left = [[""]]  # the title names the pair
        else:
            left = [fit(estimates.regimens[each], _NAME_WIDTH) for each in estimates.regimen]

        self.y, depth, previous = np.zeros(len(left)), 0.0, -1
        for row in np.argsort(estimates.stratum, kind="stable"):
            if _grouped(estimates) and estimates.stratum[row] != previous:
                previous = estimates.stratum[row]
                depth = self._heading(strata[previous], depth)
            height = max(spacing, LINE * max(len(left[row]), len(right[row])) + 0.08)
            self.y[row], depth = depth + height / 2, depth + height
        axes.set_ylim(depth + 0.03, 0)
        beside = axes.secondary_yaxis("right")
        for side, labels in ((axes, left), (beside, right)):
            side.set_yticks(self.y, ["\n".join(lines) for lines in labels])
            side.tick_params(axis="y", length=0, labelsize=SIZE)
            side.spines[["left", "right"]].set_visible(False)
        self._size = (_AXES_WIDTH + max(map(inches, left)) + max(map(inches, right)) + 0.3, depth + 0.62)

    def _heading(self, text: str, depth: float) -> float:
        lines = fit(text, 0.88 * _AXES_WIDTH, most_lines=LABEL_LINES)
        end = depth + LINE * len(lines) + 0.08
        self.axes.axhspan(depth, end, color="#F0F0F0", linewidth=0, zorder=2.5)
        across = self.axes.get_yaxis_transform()
        style = {"va": "center", "fontsize": SIZE, "fontweight": "bold", "color": "black", "clip_on": True}
        self.axes.text(0.015, (depth + end) / 2, "\n".join(lines), transform=across, **style)
        return end

    def intervals(self, *, shift: float = 0) -> None:
        """Draw each estimate as a dot on its interval. One with a note is hollow, for greyscale print."""
        estimate, lower, upper = self.estimates.values
        faces = np.where(self.colors == RED, "white", self.colors)
        self.axes.hlines(self.y + shift, lower, upper, colors=self.colors, linewidth=1.8, zorder=3)
        self.axes.scatter(
            estimate, self.y + shift, 30, faces, edgecolors=self.colors, linewidths=1.5, zorder=4
        )

    def finish(
        self,
        label: str,
        span: tuple[float, float],
        *,
        remarks: Sequence[str] = (),
        legend: Mapping[str, Any] | None = None,
    ) -> "Figure":
        """Label the scale, and frame the plot with its notes."""
        estimates = self.estimates
        self.axes.set_xlim(span)
        self.axes.set_xlabel(label, fontsize=SIZE)
        canvas.share_axis(self.axes.xaxis, estimates, points=estimates.measure == "difference")
        title = (
            self._subject if self._by_stratum else f"{label} ({self._subject})" if self._subject else label
        )
        if estimates.measure == "difference" and len(estimates.regimens) == 1:
            title = estimates.regimens[0]
        footer = [*self._footnotes, *canvas.withheld(estimates), *remarks, estimates.caption()]
        return canvas.frame(self.figure, self._size, title, footer, legend)
