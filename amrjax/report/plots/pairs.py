"""The heatmap of a screen of drug pairs."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.reference import drug_name
from amrjax.report.notes import Notes
from amrjax.report.numbers import Numbers
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import MOST_PANELS
from amrjax.report.plots.lettering import LINE, SIZE, SMALL, fit, inches
from amrjax.report.screens import (
    MEANINGS,
    PAIR,
    check_rows,
    correlation,
    count_withheld,
    estimates,
    explain,
    groups,
)
from amrjax.report.text import distinct

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRUGS, _MOST_WRITTEN = 40, 16  # beyond the second, cells are too small for numbers
_SYMBOLS: dict[str, dict[str, Any]] = {
    "Withheld": {"marker": "x", "color": "#888888", "markersize": 5},
    "Interval excludes 0": {"marker": "o", "color": "black", "markersize": 3},
    "Has a note": {"marker": "s", "color": "black", "markersize": 8, "fillstyle": "none"},
}


def plot_pairs(table: pd.DataFrame, by: Sequence[Hashable], *, notes: Notes | None = None) -> "Figure":
    """Plot rho below the diagonal and phi above it, for up to 40 drugs in each of up to 12 groups.

    Parameters
    ----------
    table : DataFrame
        The ``by`` columns, ``drug_1``, ``drug_2``, ``n``, ``rho`` and ``phi`` each with ``_lower`` and
        ``_upper``, ``reason`` and ``note``. What is withheld is NaN.
    by : list
        ``"organism"``, then the strata's columns.

    Examples
    --------
    >>> row = dict(organism="E. coli", drug_1="AMP", drug_2="TET", n=500, reason="No rho.", note="")
    >>> row |= dict(rho=np.nan, rho_lower=np.nan, rho_upper=np.nan, phi=0.7, phi_lower=0.6, phi_upper=0.8)
    >>> plot_pairs(pd.DataFrame([row]), ["organism"]).axes[0].get_title("left")
    'E. coli (n=500)'
    """
    check_rows(table, by)
    group, names = groups(table, by)
    if len(names) > MOST_PANELS:
        raise InputError(
            f"This plot shows up to {MOST_PANELS} groups, not {len(names):,}. Choose some with strata=."
        )
    codes, drugs = pd.factorize(table[PAIR].to_numpy().ravel())
    pairs = codes.reshape(-1, 2)
    present = [np.unique(pairs[group == each]) for each in range(len(names))]
    if (most := max(map(len, present))) > _MOST_DRUGS:
        raise InputError(f"This plot shows up to {_MOST_DRUGS} drugs, not {most}. Screen fewer, with drugs=.")
    written = most <= _MOST_WRITTEN
    cells, footer = _cells(table, group, pairs, notes or Notes(), written)

    labels = np.array([fit(name, 2.3, most_lines=1)[0] for name in distinct(map(drug_name, drugs))])
    side, margin = max(most * (0.44 if written else 0.19), 2.2), inches(labels) + 0.2
    across = min(len(names), 2 if len(names) <= 4 else 3)
    figure, panels, down = canvas.small_panels(len(names), across)
    title_lines = 0
    for each, axes in enumerate(panels):
        mesh = _panel(axes, cells[cells["group"] == each], present[each], labels, written)
        sizes = table["n"].to_numpy()[group == each]
        n = "–".join(f"{size:,.0f}" for size in np.unique([sizes.min(), sizes.max()]))
        title = fit(f"{names[each]} (n={n})", side, most_lines=4)
        axes.set_title("\n".join(title), fontsize=SIZE, loc="left")
        title_lines = max(title_lines, len(title))
    legend = canvas.swatches(mesh, {f"{value:g}": value for value in np.linspace(-1, 1, 3 if written else 5)})
    for name, style in list(_SYMBOLS.items())[: 1 if written else None]:
        legend[name] = canvas.key(linestyle="", **style)
    footer.append(
        f"Posterior means. {MEANINGS['rho']} {MEANINGS['phi']} An upper component is not always a resistant "
        f"one. {'Bold: the credible interval excludes 0. ' * written}No allowance is made for the number of "
        "pairs. An empty cell is a pair that was not screened; n is the isolates tested for a pair."
    )
    size = ((side + margin + 0.2) * across, (side + margin + LINE * title_lines + 0.2) * down)
    return canvas.frame(figure, size, "Drug pairs: rho below the diagonal, phi above", footer, legend)


def _cells(
    table: pd.DataFrame, group: np.ndarray, pairs: np.ndarray, notes: Notes, written: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return a row for each estimate, with its place in the heatmap, and the footnotes."""
    parts, (early, late) = [], np.sort(pairs).T
    for name, x, y in (("rho", early, late), ("phi", late, early)):
        value, lower, upper = estimates(table, name)
        clear, note = (lower > 0) | (upper < 0), explain(table, np.isnan(value))
        parts.append({"group": group, "x": x, "y": y, "value": value, "clear": clear, "note": note})
    cells = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    cells["mark"], lines = notes.footnotes(cells["note"].tolist(), Numbers.of("en", 1), marked=written)
    return cells, [*count_withheld(cells["value"].isna().to_numpy(), "Blank with a cross"), *lines]


def _panel(axes: Any, cells: pd.DataFrame, drugs: np.ndarray, labels: np.ndarray, written: bool) -> Any:
    x, y = (np.searchsorted(drugs, cells[name]) for name in "xy")
    values, blank = np.full((len(drugs), len(drugs)), np.nan), cells["value"].isna().to_numpy()
    values[y, x] = cells["value"]
    # Zero is grey in this map, so that it cannot be taken for a blank.
    mesh = axes.pcolormesh(values, cmap="coolwarm", vmin=-1, vmax=1, edgecolors="white", linewidth=0.5)
    axes.plot([0, len(drugs)], [0, len(drugs)], color="#444444", linewidth=0.8)
    flags = (
        [blank] if written else [blank, cells["clear"].to_numpy(), ~blank & (cells["note"] != "").to_numpy()]
    )
    for at, style in zip(flags, _SYMBOLS.values(), strict=False):
        axes.plot(x[at] + 0.5, y[at] + 0.5, linestyle="", **style)
    for column, row, cell in zip(x + 0.5, y + 0.5, cells.itertuples(), strict=True) if written else ():
        dark = abs(cell.value) > 0.8
        if not np.isnan(cell.value):
            weight = "bold" if cell.clear else "normal"
            canvas.write(axes, column, row, correlation(cell.value), dark=dark, fontweight=weight)
        if cell.mark:
            canvas.write(axes, column, row + 0.31, cell.mark, dark=dark, fontsize=SMALL - 2)
    middles = np.arange(len(drugs)) + 0.5
    axes.set_xticks(middles, labels[drugs], rotation=90)
    axes.set_yticks(middles, labels[drugs])
    axes.set(xlim=(0, len(drugs)), ylim=(len(drugs), 0), anchor="NW")
    axes.tick_params(length=0, labelsize=SMALL)
    axes.spines[:].set(visible=True, color=canvas.GREY)
    return mesh
