"""A screen's estimates over its periods."""

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates.strata import MISSING, label_text
from amrjax.report import screens
from amrjax.report.notes import Notes
from amrjax.report.numbers import Numbers
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import BLUE, RED
from amrjax.report.plots.lettering import LINE, SIZE, SMALL, fit, inches

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TICKS = 10
_ALERT = "#FBE3D0"


def plot_trends(
    table: pd.DataFrame,
    by: Sequence[Hashable],
    period: Hashable,
    *,
    parameter: str,
    alerts: np.ndarray,
    notes: Notes | None = None,
) -> "Figure":
    """Plot an estimate and its interval over the periods, in a panel for each pair and group.

    Beyond 12 panels, those with alerts are drawn first, and then those whose estimates range most widely.

    Parameters
    ----------
    table, by
        As for `plot_pairs`, in order of period.
    period : str
        One of ``by``.
    parameter : {"rho", "phi", "joint_upper", "mdr", "mdr_excess"}
    alerts : ndarray of bool
        For each row, whether its period differs from the one before.

    Examples
    --------
    >>> rows = dict(organism="E. coli", year=[2020, 2021], drug_1="AMP", drug_2="TET", reason="", note="")
    >>> table = pd.DataFrame(rows | dict(phi=[0.1, 0.7], phi_lower=[0, 0.6], phi_upper=[0.2, 0.8]))
    >>> plot_trends(table, ["organism", "year"], "year", parameter="phi", alerts=[False, True]).get_suptitle()
    'phi by year'
    """
    from matplotlib.patches import Patch

    if parameter not in screens.MEANINGS:
        raise InputError(f"parameter={parameter!r} is not one of {', '.join(screens.MEANINGS)}.")
    if period not in by[1:]:
        raise InputError(f"period={period!r} is not one of the strata's columns, {list(by[1:])}.")
    dated = np.array([label_text(each) != MISSING for each in table[period].tolist()], bool)
    table, alerts = table[dated], np.asarray(alerts, bool)[dated]
    screens.check_rows(table, by)
    others = [name for name in by if name != period]
    (group, names), (series, _) = (
        screens.groups(table, others),
        screens.groups(table, [*others, *screens.PAIR]),
    )
    values, (x, periods) = screens.estimates(table, parameter), _periods(table[period], series)
    chosen, footer = _choose(series, values[0], alerts)
    shown, blank, share = np.isin(series, chosen), np.isnan(values[0]), parameter in screens.SHARES
    texts = np.array(screens.explain(table, blank), object)
    noted = ~blank & (texts != "")

    across = 2 if len(chosen) == 4 else min(len(chosen), 3)
    figure, panels, down = canvas.small_panels(len(chosen), across, sharey=not share)
    wide, title_lines = max(3.3, 6.5 / across), 0
    ticks = np.arange(len(periods))[:: -(-len(periods) // _MOST_TICKS)]
    labels = [fit(periods[at], 1.4, most_lines=1)[0] for at in ticks]
    upright = (inches(labels) + 0.05) * len(labels) > wide - 0.6
    for each, axes in zip(chosen, panels, strict=True):
        rows = np.flatnonzero(series == each)
        _trend(axes, x[rows], values[:, rows], noted[rows], alerts[rows], len(periods))
        axes.set_xticks(ticks, labels, rotation=90 * upright)
        axes.tick_params(labelsize=SMALL, labelleft=True)
        if share:
            axes.yaxis.set_major_formatter(lambda value, _: f"{100 * value:zg}%")
        drugs = screens.drugs_in(table.iloc[rows[0]])
        title = [
            line for text in (drugs, names[group[rows[0]]]) for line in fit(text, wide - 0.6, most_lines=3)
        ]
        axes.set_title("\n".join(title), fontsize=SIZE, loc="left")
        title_lines = max(title_lines, len(title))
    legend = {"Posterior mean and credible interval": canvas.key(BLUE, marker="o")}
    if noted[shown].any():
        legend["Has a note"] = canvas.key(RED, marker="o", markerfacecolor="white", linestyle="")
    if alerts.any():
        legend["Alert: differs from the period before"] = Patch(facecolor=_ALERT, edgecolor=RED)
    footer += screens.count_withheld(blank[shown], "Gap with a cross")
    footer += (notes or Notes()).footnotes(texts[shown].tolist(), Numbers.of("en", 1), marked=False)[1]
    footer += [f"Left out, having no period: {(~dated).sum():,} rows."] * (not dated.all())
    footer.append(
        screens.MEANINGS[parameter] + " Each panel has its own scale." * (share and len(chosen) > 1)
    )
    tall = 1.9 + LINE * title_lines + upright * inches(labels)
    return canvas.frame(figure, (wide * across, tall * down), f"{parameter} by {period}", footer, legend)


def _periods(column: pd.Series, series: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return each row's place in time, and the periods' names."""
    # The first group may lack a period, so sort, unless that would go back in time (as with months' names).
    x, found = pd.factorize(column, sort=True)
    if (pd.Series(x).groupby(series).diff() < 0).any():
        x, found = pd.factorize(column)
    return x, [label_text(each) for each in found]


def _choose(series: np.ndarray, estimate: np.ndarray, alerts: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return the series to draw, and a line on the others."""
    alerted, most = np.bincount(series, alerts) > 0, canvas.MOST_PANELS
    if len(alerted) <= most:
        return np.arange(len(alerted)), []
    each = pd.Series(estimate).groupby(series)
    order = np.lexsort([-each.count(), -(each.max() - each.min()).fillna(-1), ~alerted])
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
    axes.plot(blank, np.zeros(len(blank)), "x", color="#444444", markersize=7, **on_frame)
    for at in x[alerts]:
        axes.axvspan(at - 0.4, at + 0.4, facecolor=_ALERT, edgecolor=RED, linewidth=0.5, zorder=0)
    axes.plot([-0.5, n - 0.5], [0, 0], color=canvas.GREY, linewidth=0.8, zorder=1)
    axes.set_xlim(-0.5, n - 0.5)
