"""What every plot shares: colours, axes, and a frame of title, legend and footnotes."""

import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError, InputWarning
from amrjax.report.estimates import Context, Estimates
from amrjax.report.numbers import Numbers
from amrjax.report.plots.lettering import SIZE, SMALL, fit, inches

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

MOST_STRATA = 8  # in the plots that show a stratum in detail
MOST_PANELS = 12  # in the plots of a screen

# Okabe and Ito's colours, which people with colour blindness can tell apart.
BLUE, RED, GREY = "#0072B2", "#D55E00", "#BBBBBB"
PALETTE = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", RED, "#F0E442", "#444444")
_EDGE = 0.12


def to_plot(table: pd.DataFrame, measure: str, context: Context, language: str) -> Estimates:
    """Return a table's estimates in ``language``, or in English if no font can write that."""
    from amrjax.report.plots.figure import fonts_for

    numbers = Numbers.of(language, 1)
    if fonts_for(numbers.language.texts.values())[1]:
        warnings.warn(
            f"Matplotlib finds no font for language={language!r}, so the plot is in English. Install one, "
            "such as Noto Sans CJK for Chinese, and delete the font list in matplotlib.get_cachedir().",
            InputWarning,
            stacklevel=4,
        )
        numbers = Numbers.of("en", 1)
    return Estimates(table, measure, context, numbers)


def require_few(estimates: Estimates) -> None:
    """Refuse more strata than a detailed plot can show."""
    if (count := len(estimates.firsts)) > MOST_STRATA:
        raise InputError(
            f"This plot shows up to {MOST_STRATA} strata, not {count:,}. Choose some, as in "
            f"strata=[{estimates.strata[0]!r}], or plot kind='overview'."
        )


def panels(rows: int = 1, columns: int = 1, **options: Any) -> tuple["Figure", np.ndarray]:
    """Return a new figure and its axes as ``[rows, columns]``."""
    from amrjax.report.plots.figure import Plot

    figure = Plot(layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, **options)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SIZE)
        axes.grid(False)
        axes.set_axisbelow(True)
    return figure, grid


def small_panels(count: int, across: int, **options: Any) -> tuple["Figure", np.ndarray, int]:
    """Return a new figure, its ``count`` axes in reading order, and how many rows they fill."""
    figure, grid = panels(-(-count // across), across, **options)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure, grid.flat[:count], len(grid)


def share_axis(axis: "Axis", estimates: Estimates, *, points: bool = False, bins: int = 6) -> None:
    """Label shares as percentages, or as signed percentage ``points``."""
    from matplotlib.ticker import MaxNLocator

    def spell(share: float, _: object) -> str:
        text = estimates.numbers.exact(share := round(share, 9) + 0.0)
        return f"{'+' * bool(share > 0)}{text}" if points else f"{text}%"

    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(spell)
    axis.grid(True, color="#E4E4E4", linewidth=0.7)


def limits(values: np.ndarray, margin: float | None = None) -> tuple[float, float]:
    """Return a range that holds ``values``, and 100% for shares or zero and ``margin`` for differences."""
    if margin is None:
        low = np.floor(10 * np.nanmin(values, initial=0.9)) / 10 if np.isfinite(values).any() else 0.0
        return low - 0.02 * (1 - low), 1 + 0.02 * (1 - low)
    low, high = np.nanmin(values, initial=-margin), np.nanmax(values, initial=0.01)
    return low - 0.06 * (high - low), high + 0.06 * (high - low)


def key(color: str, **style: Any) -> Any:
    """Return a symbol for a legend."""
    from matplotlib.lines import Line2D

    return Line2D([], [], color=color, **style)


def swatches(mesh: Any, values: Mapping[str, float]) -> dict[str, Any]:
    """Return a legend of the colours that ``mesh`` gives to ``values``."""
    style = {"marker": "s", "markersize": 10, "linestyle": ""}
    return {label: key(mesh.to_rgba(value), **style) for label, value in values.items()}


def write(axes: "Axes", x: float, y: float, text: str, *, dark: bool, **style: Any) -> None:
    """Write in the middle of a coloured cell, in white where that is ``dark``."""
    usual: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": SMALL, "in_layout": False}
    axes.text(x, y, text, color="white" if dark else "black", **usual | style)


def mark_margin(axes: "Axes", estimates: Estimates, margin: float, *, vertical: bool) -> dict[str, Any]:
    """Draw the lines of no difference and of non-inferiority, and return their legend."""
    line = axes.axvline if vertical else axes.axhline
    label = estimates.say("margin", margin=estimates.numbers.exact(0.0 - margin))
    return {
        estimates.say("no_difference"): line(0, color="#444444", linewidth=1, zorder=2.1),
        label: line(-margin, color="#444444", linewidth=1, linestyle="--", zorder=2.1),
    }


def withheld(estimates: Estimates) -> list[str]:
    """Return a line that counts the estimates left blank, if there are any."""
    count, blank = estimates.numbers.count, np.isnan(estimates.values[0])
    return [estimates.say("withheld", n=count(blank.sum()), total=count(len(blank)))] if blank.any() else []


def frame(
    figure: Any,
    size: tuple[float, float],
    title: str,
    footer: Sequence[str],
    legend: Mapping[str, Any] | None = None,
) -> "Figure":
    """Put a title and legend above axes of ``size`` inches and the footer below, making room for each."""
    wide = max(size[0], 6.5)
    room = wide - 2 * _EDGE
    heading = fit(title, 0.72 * room)  # larger, and bold
    below = [line for each in footer for line in fit(each, room * SIZE / SMALL, indent="    ")]
    labels = [fit(label, room - 0.6, most_lines=1)[0] for label in legend or ()]
    across = max(1, int(room // (inches(labels) + 0.5)))
    title_height = _EDGE + 0.21 * len(heading)
    top = title_height + (0.2 * -(-len(labels) // across) + 0.08 if labels else 0)
    bottom = _EDGE + 0.145 * len(below)
    tall = size[1] + top + bottom
    figure.set_size_inches(wide, tall)
    figure.get_layout_engine().set(rect=(0, bottom / tall, 1, size[1] / tall), w_pad=0.08, h_pad=0.06)
    left = _EDGE / wide
    figure.suptitle("\n".join(heading), x=left, y=1 - _EDGE / tall, ha="left", fontsize=11, fontweight="bold")
    figure.text(left, _EDGE / tall, "\n".join(below), va="bottom", fontsize=SMALL, linespacing=1.25)
    if legend:
        place = {"loc": "upper left", "bbox_to_anchor": (left, 1 - title_height / tall), "borderaxespad": 0}
        figure.legend(list(legend.values()), labels, ncols=across, frameon=False, fontsize=SIZE, **place)
    figure.keep_text_literal()
    return figure
