"""Plots of an MDR screen: a heatmap of its pairs, and their estimates over its periods.

The table has ``by`` columns (``organism``, then the strata's), ``drug_1``, ``drug_2``, ``n``, ``reason``,
``note``, and each parameter with its ``_lower`` and ``_upper``. What is withheld is NaN.
"""

from collections.abc import Hashable, Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from amrjax.errors import InputError
from amrjax.isolates.strata import MISSING, label_text
from amrjax.reference import drug_name
from amrjax.report.estimates import intervals, require_rows
from amrjax.report.labels import drugs_in, group_rows, numbered_apart, row_codes
from amrjax.report.notes import Notes
from amrjax.report.numbers import SHARES, correlation, numbers_in
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import BLUE, DARK, GREY, RED, SMALL, widest, wrapped

_MOST_PANELS, _MOST_TICKS = 12, 10
_MOST_DRUGS, _MOST_WRITTEN = 40, 16  # beyond the second, cells are too small for numbers
_WITHHELD: dict[str, Any] = {"marker": "x", "color": "#888888", "markersize": 5, "linestyle": ""}
_CLEAR: dict[str, Any] = {"marker": "o", "color": "black", "markersize": 3, "linestyle": ""}
_NOTED: dict[str, Any] = _CLEAR | {"marker": "s", "markersize": 8, "fillstyle": "none"}
_ALERT = "#FBE3D0"
_PAIR = ["drug_1", "drug_2"]
_MEANINGS = {
    "rho": "rho is the correlation of log2 MICs within components.",
    "phi": "phi is the correlation of being in the two drugs' upper components.",
    "joint_upper": "joint_upper is the share of isolates in both drugs' upper components.",
    "mdr": "mdr is the share in upper components for three drug classes or more, among these drugs only.",
    "mdr_excess": "mdr_excess is mdr less what it would be if the drugs were independent.",
}


def plot_pairs(table: pd.DataFrame, by: Sequence[Hashable], *, notes: Notes) -> Figure:
    """Plot rho below the diagonal and phi above it, for up to 40 drugs in each of up to 12 groups."""
    require_rows(table)
    group, names = _groups(table, by)
    if len(names) > _MOST_PANELS:
        raise InputError(
            f"This plot shows up to {_MOST_PANELS} groups, not {len(names):,}. Choose some with strata=."
        )
    codes, drugs = pd.factorize(table[_PAIR].to_numpy().ravel())
    pairs = codes.reshape(-1, 2)
    present = [np.unique(pairs[group == i]) for i in range(len(names))]
    if (most := max(map(len, present))) > _MOST_DRUGS:
        raise InputError(f"This plot shows up to {_MOST_DRUGS} drugs, not {most}. Screen fewer, with drugs=.")
    written = most <= _MOST_WRITTEN
    cells, footer = _cells(table, group, pairs, notes, written)

    labels = np.array([wrapped(name, 2.3, most_lines=1) for name in numbered_apart(map(drug_name, drugs))])
    side = max(most * (0.44 if written else 0.19), 2.2)
    across = min(len(names), 2 if len(names) <= 4 else 3)
    figure, panels = canvas.panels(len(names), across)
    for i, axes in enumerate(panels):
        mesh = _heatmap(axes, cells[cells["group"] == i], present[i], labels, written)
        sizes = table["n"].to_numpy()[group == i]
        n = "–".join(f"{size:,.0f}" for size in np.unique([sizes.min(), sizes.max()]))
        canvas.set_title(axes, wrapped(f"{names[i]} (n={n})", side, most_lines=4))
    legend = canvas.swatches(mesh, {f"{value:g}": value for value in np.linspace(-1, 1, 3 if written else 5)})
    legend["Withheld"] = canvas.symbol(**_WITHHELD)
    if not written:
        legend |= {"Interval excludes 0": canvas.symbol(**_CLEAR), "Has a note": canvas.symbol(**_NOTED)}
    bold = "Bold: the credible interval excludes 0. " if written else ""
    footer.append(
        f"Posterior means. {_MEANINGS['rho']} {_MEANINGS['phi']} An upper component is not "
        f"always a resistant one. {bold}No allowance is made for the number of pairs. An empty cell is a "
        "pair that was not screened; n is the isolates tested for a pair."
    )
    side += widest(*labels) + 0.4
    size = (side * across, (side + canvas.title_height(figure)) * ceil(len(names) / across))
    return canvas.finish(figure, size, "Drug pairs: rho below the diagonal, phi above", footer, legend)


def _cells(
    table: pd.DataFrame, group: np.ndarray, pairs: np.ndarray, notes: Notes, written: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each estimate, with its place in the heatmap, and the footnotes."""
    parts, (early, late) = [], np.sort(pairs).T
    for name, x, y in (("rho", early, late), ("phi", late, early)):
        value, lower, upper = intervals(table, name, f"{name}_lower", f"{name}_upper")
        clear, note = (lower > 0) | (upper < 0), _explain(table, np.isnan(value))
        parts.append({"group": group, "x": x, "y": y, "value": value, "clear": clear, "note": note})
    cells = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    cells["marks"], lines = notes.footnotes(cells["note"].tolist(), numbers_in("en"), marked=written)
    return cells, [*_count_withheld(cells["value"].isna().to_numpy(), "Blank with a cross"), *lines]


def _heatmap(axes: Any, cells: pd.DataFrame, drugs: np.ndarray, labels: np.ndarray, written: bool) -> Any:
    x, y = (np.searchsorted(drugs, cells[name]) for name in "xy")
    values, blank = np.full((len(drugs), len(drugs)), np.nan), cells["value"].isna().to_numpy()
    values[y, x] = cells["value"]
    # Zero is grey in this map, so that it cannot be taken for a blank.
    mesh = axes.pcolormesh(values, cmap="coolwarm", vmin=-1, vmax=1, edgecolors="white", linewidth=0.5)
    axes.plot([0, len(drugs)], [0, len(drugs)], color=DARK, linewidth=0.8)
    axes.plot(x[blank] + 0.5, y[blank] + 0.5, **_WITHHELD)
    if written:
        for column, row, cell in zip(x + 0.5, y + 0.5, cells.itertuples(), strict=True):
            dark = abs(cell.value) > 0.8
            weight = "bold" if cell.clear else "normal"
            if not np.isnan(cell.value):
                canvas.write(axes, column, row, correlation(cell.value), dark=dark, fontweight=weight)
            if cell.marks:
                canvas.write(axes, column, row + 0.31, "".join(cell.marks), dark=dark, fontsize=SMALL - 2)
    else:
        clear, noted = cells["clear"].to_numpy(), ~blank & (cells["note"] != "").to_numpy()
        axes.plot(x[clear] + 0.5, y[clear] + 0.5, **_CLEAR)
        axes.plot(x[noted] + 0.5, y[noted] + 0.5, **_NOTED)
    middles = np.arange(len(drugs)) + 0.5
    axes.set_xticks(middles, labels[drugs], rotation=90)
    axes.set_yticks(middles, labels[drugs])
    axes.set(xlim=(0, len(drugs)), ylim=(len(drugs), 0), anchor="NW")
    axes.tick_params(length=0, labelsize=SMALL)
    axes.spines[:].set(visible=True, color=GREY)
    return mesh


def plot_trends(
    table: pd.DataFrame,
    by: Sequence[Hashable],
    period: Hashable,
    *,
    parameter: str,
    alerts: np.ndarray,
    notes: Notes,
) -> Figure:
    """Plot an estimate and its interval over the periods, in a panel for each pair and group.

    ``table`` is in order of ``period``. ``alerts`` marks the rows whose period differs from the one before.
    """
    dated = np.array([label_text(label) != MISSING for label in table[period].tolist()], bool)
    table, alerts = table[dated], np.asarray(alerts, bool)[dated]
    require_rows(table)
    others = [name for name in by if name != period]
    group, names = _groups(table, others)
    series = row_codes(table, [*others, *_PAIR])
    values = intervals(table, parameter, f"{parameter}_lower", f"{parameter}_upper")
    x, periods = _periods(table[period], series)
    chosen, footer = _choose(series, values[0], alerts)
    shown, blank, share = np.isin(series, chosen), np.isnan(values[0]), parameter in SHARES
    texts = np.array(_explain(table, blank), object)
    noted = ~blank & (texts != "")

    across = 2 if len(chosen) == 4 else min(len(chosen), 3)
    figure, panels = canvas.panels(len(chosen), across, sharey=not share)
    wide = max(3.3, 6.5 / across)
    ticks = range(0, len(periods), ceil(len(periods) / _MOST_TICKS))
    labels = [wrapped(periods[tick], 1.4, most_lines=1) for tick in ticks]
    upright = (widest(*labels) + 0.05) * len(labels) > wide - 0.6
    for i, axes in zip(chosen, panels, strict=True):
        rows = np.flatnonzero(series == i)
        _trend(axes, x[rows], values[:, rows], noted[rows], alerts[rows], len(periods))
        axes.set_xticks(ticks, labels, rotation=90 if upright else 0)
        axes.tick_params(labelsize=SMALL, labelleft=True)
        if share:
            axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:zg}%")
        title = drugs_in(table.iloc[rows[0]]), names[group[rows[0]]]
        canvas.set_title(axes, *(wrapped(text, wide - 0.6, most_lines=3) for text in title))
    legend: dict[str, Any] = {"Posterior mean and credible interval": canvas.symbol(BLUE, marker="o")}
    if noted[shown].any():
        legend["Has a note"] = canvas.symbol(RED, marker="o", markerfacecolor="white", linestyle="")
    if alerts.any():
        legend["Alert: differs from the period before"] = Patch(facecolor=_ALERT, edgecolor=RED)
    footer += _count_withheld(blank[shown], "Gap with a cross")
    footer += notes.footnotes(texts[shown].tolist(), numbers_in("en"), marked=False).lines
    if not dated.all():
        footer.append(f"Left out, having no period: {(~dated).sum():,} rows.")
    footer.append(_MEANINGS[parameter])
    if share and len(chosen) > 1:
        footer[-1] += " Each panel has its own scale."
    tall = 1.9 + canvas.title_height(figure) + (widest(*labels) if upright else 0)
    size = (wide * across, tall * ceil(len(chosen) / across))
    return canvas.finish(figure, size, f"{parameter} by {period}", footer, legend)


def _periods(column: pd.Series, series: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's place in time, and the periods' names."""
    # The first group may lack a period, so sort, unless that would go back in time (as with months' names).
    x, periods = pd.factorize(column, sort=True)
    if (pd.Series(x).groupby(series).diff() < 0).any():
        x, periods = pd.factorize(column)
    return x, list(map(label_text, periods))


def _choose(series: np.ndarray, estimate: np.ndarray, alerts: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the series to draw, and a line on the others."""
    alerted, most = np.bincount(series, alerts) > 0, _MOST_PANELS
    if len(alerted) <= most:
        return np.arange(len(alerted)), []
    by_series = pd.Series(estimate).groupby(series)
    order = np.lexsort([-by_series.count(), -(by_series.max() - by_series.min()).fillna(-1), ~alerted])
    return order[:most], [
        f"Left out: {len(order) - most:,} of {len(order):,} panels, {alerted[order[most:]].sum():,} of them "
        "with alerts. Those with alerts come first, then those that change most, which may be by chance."
    ]


def _trend(
    axes: Any, x: np.ndarray, values: np.ndarray, noted: np.ndarray, alerts: np.ndarray, n: int
) -> None:
    line = np.full(n, np.nan)  # so that a period without a row breaks the line too
    line[x], colors = values[0], np.where(noted, RED, BLUE)
    axes.plot(line, color=BLUE, linewidth=1)
    axes.vlines(x, values[1], values[2], colors=colors, linewidth=1.5)
    axes.scatter(x, values[0], 18, np.where(noted, "white", BLUE), edgecolors=colors, zorder=3)
    # On the frame, where a cross cannot be read as a value.
    on_frame = {"transform": axes.get_xaxis_transform(), "clip_on": False, "in_layout": False}
    blank = x[np.isnan(values[0])]
    axes.plot(blank, np.zeros(len(blank)), "x", color=DARK, markersize=7, **on_frame)
    for period in x[alerts]:
        axes.axvspan(period - 0.4, period + 0.4, facecolor=_ALERT, edgecolor=RED, linewidth=0.5, zorder=0)
    axes.plot([-0.5, n - 0.5], [0, 0], color=GREY, linewidth=0.8, zorder=1)
    axes.set_xlim(-0.5, n - 0.5)


def _groups(table: pd.DataFrame, by: Sequence[Hashable]) -> tuple[np.ndarray, list[str]]:
    """Return each row's group, numbered in order of appearance, and the groups' names."""
    group, firsts = group_rows(table, by)
    labels = firsts[list(by)].itertuples(index=False)
    return group, numbered_apart(", ".join(map(label_text, row)) for row in labels)


def _explain(table: pd.DataFrame, blank: np.ndarray) -> list[str]:
    """Return each row's note, or the reason where its estimate is ``blank``."""
    reason, note = (table[name].astype(object).fillna("") for name in ("reason", "note"))
    return np.where(blank, reason, note).tolist()


def _count_withheld(blank: np.ndarray, shown_as: str) -> list[str]:
    """Return a line that counts the estimates withheld, if there are any."""
    line = (
        f"{shown_as}: withheld, which does not mean zero ({blank.sum():,} of {len(blank):,} estimates). "
        "The data or the fit cannot support a number; the table's reason column says why."
    )
    return [line] if blank.any() else []
