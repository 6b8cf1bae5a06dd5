"""What every plot shares: colours, axes, room for text, and a frame of title, legend and footnotes."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from io import BytesIO
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from amrjax.errors import Finding, Name, warn
from amrjax.report.estimates import Context, Estimates
from amrjax.report.numbers import numbers_in
from amrjax.terminal import width, wrap

SIZE, SMALL = 9, 8  # points
LINE, _CHARACTER = 0.16, 0.072  # inches, at SIZE
LABEL_LINES = 6  # a longer label loses its middle
_NARROWEST = 8  # characters
# Okabe and Ito's colours, which people with colour blindness can tell apart.
BLUE, RED, GREY, DARK = "#0072B2", "#D55E00", "#BBBBBB", "#444444"
PALETTE = (BLUE, "#E69F00", "#009E73", "#CC79A7", "#56B4E9", RED, "#F0E442", DARK)
_EDGE = 0.12


def widest(*texts: str) -> float:
    """Return the inches of the widest line. Capitals count extra, as labs often write in them."""
    sizes = [
        width(line) + sum(0.25 for c in line if c.isupper()) + sum(0.5 for c in line if c in "MWmw%")
        for line in "\n".join(texts).split("\n")
    ]
    return _CHARACTER * max(sizes)


def tallest(*texts: str) -> float:
    """Return the inches of the text with most lines."""
    return LINE * max(len(text.splitlines()) for text in texts)


def wrapped(text: str, room: float, *, indent: str = "", most_lines: int | None = None) -> str:
    """Break ``text`` into lines that are at most ``room`` inches wide."""
    limit = int(room / _CHARACTER)
    while True:
        lines = "\n".join(wrap(text, limit, indent=indent, most_lines=most_lines))
        if widest(lines) <= room or limit <= _NARROWEST:
            return lines
        limit -= 1 + limit // 25


@lru_cache(maxsize=8)
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives the files
        return frozenset()


def fonts_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the installed families that ``texts`` need besides the usual one, and what none of them has."""
    lacking = {character for text in texts for character in text if not character.isascii()}
    if lacking:
        lacking -= _characters(font_manager.findfont(font_manager.FontProperties()))
    families, installed = [], font_manager.fontManager.ttflist
    for font in sorted(installed, key=lambda font: ("Sans" not in font.name, font.name)):
        if not lacking:
            break
        # The Last Resort font has a box for every character.
        placeholder = "lastresort" in font.name.lower().replace(" ", "")
        if font.style == "normal" and not placeholder and lacking & _characters(font.fname):
            families.append(font.name)
            lacking -= _characters(font.fname)
    return families, lacking


class Plot(Figure):
    """A figure that pyplot does not hold on to, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()


def to_plot(table: pd.DataFrame, measure: str, context: Context, language: str) -> Estimates:
    """Return a table's estimates in ``language``, or in English if no font can write that."""
    numbers = numbers_in(language)
    if fonts_for(numbers.language.texts.values())[1]:
        advice = (
            "Matplotlib finds no font for language={language!r}, so the plot is in English. Install one, "
            "such as Noto Sans CJK for Chinese, and delete the font list in matplotlib.get_cachedir()."
        )
        warn([Finding(advice, language=Name(language))])
        numbers = numbers_in("en")
    return Estimates(table, measure, context, numbers)


def panels(count: int = 1, across: int = 1, **options: Any) -> tuple[Plot, list[Any]]:
    """Return a new figure, and its ``count`` axes in reading order."""
    figure = Plot(layout="constrained")
    grid = figure.subplots(ceil(count / across), across, squeeze=False, **options)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=SIZE)
        axes.xaxis.label.set_fontsize(SIZE)
        axes.yaxis.label.set_fontsize(SIZE)
        axes.grid(False)
        axes.set_axisbelow(True)
    for axes in grid.flat[count:]:
        axes.remove()
    return figure, list(grid.flat[:count])


def set_title(axes: Axes, *parts: str) -> None:
    axes.set_title("\n".join(filter(None, parts)), fontsize=SIZE, loc="left")


def title_height(figure: Figure) -> float:
    """Return the inches that the panels' titles need."""
    return tallest(*(axes.get_title("left") for axes in figure.axes))


def percent_axis(axis: Axis, estimates: Estimates, *, bins: int = 6) -> None:
    """Label shares as percentages, and differences as signed percentage points."""

    def spell(share: float, _: object) -> str:
        share = round(share, 9) + 0.0  # no "-0"
        text = estimates.numbers.exact(share)
        if estimates.measure != "difference":
            return f"{text}%"
        return f"+{text}" if share > 0 else text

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


def symbol(color: str, **style: Any) -> Line2D:
    """Return a symbol for a legend."""
    return Line2D([], [], color=color, **style)


def swatches(mesh: Any, values: Mapping[str, float]) -> dict[str, Any]:
    """Return a legend of the colours that ``mesh`` gives to ``values``."""
    style = {"marker": "s", "markersize": 10, "linestyle": ""}
    return {label: symbol(mesh.to_rgba(value), **style) for label, value in values.items()}


def write(axes: Axes, x: float, y: float, text: str, *, dark: bool, **style: Any) -> None:
    """Write in the middle of a coloured cell, in white where that is ``dark``."""
    usual: dict[str, Any] = {"ha": "center", "va": "center", "fontsize": SMALL, "in_layout": False}
    axes.text(x, y, text, color="white" if dark else "black", **usual | style)


def mark_margin(draw_line: Any, estimates: Estimates, margin: float) -> dict[str, Any]:
    """Mark no difference and non-inferiority by ``axvline`` or ``axhline``, and return their legend."""
    label = estimates.say("margin", margin=estimates.numbers.exact(0.0 - margin))
    return {
        estimates.say("no_difference"): draw_line(0, color=DARK, linewidth=1, zorder=2.1),
        label: draw_line(-margin, color=DARK, linewidth=1, linestyle="--", zorder=2.1),
    }


def finish(
    figure: Any, size: tuple[float, float], title: str, footer: Sequence[str], legend: Mapping[str, Any]
) -> Figure:
    """Put a title and legend above axes of ``size`` inches and the footer below, making room for each."""
    wide = max(size[0], 6.5)
    room = wide - 2 * _EDGE
    heading = wrapped(title, 0.72 * room)  # larger, and bold
    below = "\n".join(wrapped(line, room * SIZE / SMALL, indent="    ") for line in footer)
    labels = [wrapped(label, room - 0.6, most_lines=1) for label in legend]
    across = max(1, int(room // (widest(*labels) + 0.5)))
    legend_top = _EDGE + 0.21 * len(heading.split("\n"))
    top = legend_top + (0.2 * ceil(len(labels) / across) + 0.08 if labels else 0)
    bottom = _EDGE + 0.145 * len(below.split("\n"))
    tall = size[1] + top + bottom
    figure.set_size_inches(wide, tall)
    figure.get_layout_engine().set(rect=(0, bottom / tall, 1, size[1] / tall), w_pad=0.08, h_pad=0.06)
    left = _EDGE / wide
    figure.suptitle(heading, x=left, y=1 - _EDGE / tall, ha="left", fontsize=11, fontweight="bold")
    figure.text(left, _EDGE / tall, below, va="bottom", fontsize=SMALL, linespacing=1.25)
    if legend:
        corner = {"loc": "upper left", "bbox_to_anchor": (left, 1 - legend_top / tall), "borderaxespad": 0}
        figure.legend(list(legend.values()), labels, ncols=across, frameon=False, fontsize=SIZE, **corner)
    # Stop dollar signs from starting mathematics, and find fonts for what the usual one lacks.
    texts = figure.findobj(Text)
    families, _ = fonts_for(text.get_text() for text in texts)
    for text in texts:
        text.set(parse_math=False, usetex=False, fontfamily=[*text.get_fontfamily(), *families])
    return figure
