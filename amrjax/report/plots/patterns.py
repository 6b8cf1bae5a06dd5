"""The share of each pattern of three or more drugs' components."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import BLUE, DARK, GREY, RED
from amrjax.report.plots.lettering import wrapped

_SMALLEST = 1e-5  # the axis stops here, however rare a pattern is


def plot_patterns(table: pd.DataFrame, drugs: Sequence[str], *, title: str, notes: Sequence[str]) -> Figure:
    """Plot a row for each pattern, commonest first: its drugs as dots, and its share on a log scale.

    ``table`` has a Boolean column for each drug, and ``classes``, ``share``, ``lower``, ``upper``,
    ``independent`` and ``resistant``.
    """
    table = table.sort_values("share", ascending=False)
    upper, row = table[list(drugs)].to_numpy(bool), np.arange(len(table))
    figure, (dots, shares) = canvas.panels(2, 2, sharey=True, width_ratios=[len(drugs), 14])
    colors = np.where(table["classes"] >= 3, RED, BLUE)
    y, x = np.indices(upper.shape)
    dots.scatter(x.ravel(), y.ravel(), 55, np.where(upper, colors[:, None], "#E4E4E4").ravel())
    dots.set(xlim=(-0.6, len(drugs) - 0.4), ylim=(len(table) - 0.4, -0.6), yticks=[])
    dots.set_xticks(range(len(drugs)), [wrapped(drug, 0.9, most_lines=1) for drug in drugs], rotation=90)
    dots.spines[:].set_visible(False)
    dots.tick_params(length=0)

    left = max(min(table["lower"].min(), table["independent"].min()) / 1.5, _SMALLEST)
    drawn = table[["share", "lower", "upper", "independent"]].clip(lower=left)
    shares.hlines(row, drawn["lower"], drawn["upper"], colors.tolist(), linewidth=2)
    shares.scatter(drawn["share"], row, 28, colors, zorder=3, clip_on=False)
    legend = {
        "Three drug classes or more": canvas.symbol(RED, marker="o"),
        "Fewer": canvas.symbol(BLUE, marker="o"),
        "If independent": shares.plot(drawn["independent"], row, "|", color=DARK, markersize=10)[0],
    }
    if (seen := table["resistant"].where(table["resistant"] >= left)).notna().any():
        legend["Laboratory's R"] = shares.plot(seen, row, "D", color=DARK, fillstyle="none", zorder=4)[0]
    shares.set(xscale="log", xlim=(left, 1.2))
    shares.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    shares.xaxis.set_minor_formatter("")
    shares.set_xlabel("Share of isolates, with 95% interval")
    shares.grid(True, axis="x", color=GREY, linewidth=0.4)
    for stripe in row[::2]:
        shares.axhspan(stripe - 0.5, stripe + 0.5, color="#F5F5F5", zorder=0, linewidth=0)
    footer = ["A coloured dot marks a drug in its upper component.", *notes]
    return canvas.finish(figure, (7.5, 0.22 * len(table) + 0.9), title, footer, legend)
