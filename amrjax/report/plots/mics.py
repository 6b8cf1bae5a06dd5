"""Two drugs' MICs as a grid: with the fitted components, or against the counts that a fit expects."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from amrjax.errors import InputError
from amrjax.reference import drug_name
from amrjax.report.numbers import Numbers
from amrjax.report.plots import canvas
from amrjax.report.plots.lettering import SIZE, SMALL, fit, inches

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_AS_PRINTED: dict[float, float] = {-4: 0.06, -5: 0.03, -6: 0.015, -7: 0.008, -8: 0.004, -9: 0.002, -10: 0.001}
_SLACK = 0.1  # dilutions: labels such as 1.56 and 3.13 are rounded, and still neighbours
_OPEN = 2.0  # dilutions drawn of a censored reading
_CLASSES = ((canvas.RED, "o"), ("#009E73", "^"), ("#AA3377", "v"), ("#222222", "s"))
_RADIUS = np.sqrt(-2 * np.log(0.05))  # in sds, of the ellipse that holds 95% of a bivariate normal
_WORST = 5  # the residual with the strongest colour


def plot_mics(
    bounds: np.ndarray,
    counts: np.ndarray,
    drugs: Sequence[str],
    *,
    mu: np.ndarray | None,
    sigma: np.ndarray | None,
    rho: float | None,
    weights: np.ndarray | None,
    title: str,
    notes: Sequence[str],
) -> "Figure":
    """Plot the isolates at each pair of readings, and the fitted components over them.

    Parameters
    ----------
    bounds, counts : ndarray
        Log2 (lower, upper] as ``[cells, drugs, 2]``, infinite where censored, and each cell's isolates.
    drugs : two codes
    mu, sigma, rho, weights : ndarray, float or None
        Posterior means: ``[drugs, components]``, ``[drugs]``, a number, and classes 00, 01, 10 and 11.
        With None only the data are drawn. Where ``rho`` is NaN the components have no outline.
    title, notes : str, and sentences for the caption

    Examples
    --------
    >>> bounds = np.array([[[-np.inf, 0], [1, 2]], [[5, np.inf], [1, 2]]])
    >>> unfitted = dict.fromkeys(["mu", "sigma", "rho", "weights"])
    >>> plot_mics(bounds, [90, 10], ["AMP", "CHL"], **unfitted, title="MICs", notes=[]).axes[0].get_xlabel()
    'Ampicillin (AMP), mg/L'
    """
    from matplotlib import colormaps

    if not (seen := np.asarray(counts) > 0).any():
        raise InputError("There is nothing to show: no isolate has an MIC for both drugs.")
    bounds, counts = np.asarray(bounds, float)[seen], np.asarray(counts)[seen]
    x, y = (_Scale(bounds[:, drug], counts) for drug in range(2))
    totals = np.zeros((len(x.spans), len(y.spans)))
    np.add.at(totals, (x.place, y.place), counts)
    figure, grid = canvas.panels()
    axes, (i, j) = grid[0, 0], np.nonzero(totals)
    shades = colormaps["Blues"](0.1 + 0.45 * np.log(1 + totals[i, j]) / np.log(1 + totals.max()))
    (left, right), (bottom, top) = x.spans[i].T, y.spans[j].T
    axes.bar(left, top - bottom, right - left, bottom, align="edge", color=shades, edgecolor="white")
    texts = [f"{total:,.0f}" for total in totals[i, j]]
    for at in zip(left + 0.07, top - 0.08, texts, strict=True):  # in a corner, clear of the components' marks
        axes.text(*at, va="top", fontsize=SMALL, color="black", zorder=5, in_layout=False)
    footer = [f"Numbers are isolates, {counts.sum():,.0f} in all. A reading of 4 is above 2 and up to 4."]
    for scale, axis, drug, line in ((x, axes.xaxis, 0, axes.axvline), (y, axes.yaxis, 1, axes.axhline)):
        _label(axis, scale.spans.mean(axis=1), scale.readings, drugs[drug])
        for at in scale.breaks:
            line(at, color="#444444", linewidth=0.8, linestyle="--")
    if x.breaks or y.breaks:
        footer.append("Beyond a dashed line, and off the scale: readings of panels that overlap the others.")
    axes.set(xlim=(x.spans.min(), x.spans.max()), ylim=(y.spans.min(), y.spans.max()))
    legend: dict[str, Any] = {}
    if mu is not None and sigma is not None and rho is not None and weights is not None:
        drawn = np.asarray(weights) * counts.sum() >= 1
        legend, remarks = _components(axes, np.array([x.ends, y.ends]), drugs, mu, sigma, rho, weights, drawn)
        footer += remarks
    step = max(0.5, inches([*texts, *map(_reading, x.readings)]) + 0.08)
    size = (step * np.ptp(x.spans) + 1, max(0.42 * np.ptp(y.spans), 2.5) + 0.7)
    return canvas.frame(figure, size, title, [*notes, *footer], legend)


class _Scale:
    """Where a drug's readings are drawn. Of those that overlap, all but one stand apart from the scale."""

    def __init__(self, bounds: np.ndarray, counts: np.ndarray) -> None:
        found, place = np.unique(bounds, axis=0, return_inverse=True)
        given, kept = [tuple(each) for each in found.tolist()], list[Any]()
        # An exact reading says more about where a component lies, so it wins unless it is far rarer.
        claim = np.bincount(place.ravel(), counts) * np.where(np.isfinite(found).all(axis=1), 10, 1)
        for low, high in (given[at] for at in np.argsort(-claim, kind="stable")):
            if all(min(high, end) - max(low, start) <= _SLACK for start, end in kept):
                kept.append((low, high))
        for (_, start), (end, _) in pairwise(sorted(kept)):  # dilutions that no isolate had
            kept += [(start + step, start + step + 1) for step in range(int(end - start + _SLACK))]
        spans = {
            (low, high): (high - _OPEN if np.isinf(low) else low, low + _OPEN if np.isinf(high) else high)
            for low, high in kept
        }
        first, last = self.ends = min(spans.values())[0], max(spans.values())[1]
        apart = [each for each in given if each not in spans]
        below = [each for each in apart if sum(each) < first + last]
        above = [each for each in apart if each not in below]
        spans |= {each: (first - 1.3 - k, first - 0.3 - k) for k, each in enumerate(reversed(below))}
        spans |= {each: (last + 0.3 + k, last + 1.3 + k) for k, each in enumerate(above)}
        self.breaks = [first - 0.15] * bool(below) + [last + 0.15] * bool(above)
        self.readings, self.spans = list(spans), np.array(list(spans.values()))
        self.place = np.array([self.readings.index(each) for each in given])[place.ravel()]


def _components(
    axes: Any,
    ends: np.ndarray,
    drugs: Sequence[str],
    mu: Any,
    sigma: Any,
    rho: float,
    weights: Any,
    drawn: Any,
) -> tuple[dict[str, Any], list[str]]:
    """Mark the classes within the scales' ``ends``, and return their legend and caption."""
    from matplotlib.transforms import Bbox, TransformedBbox

    turn, legend, percent = np.linspace(0, 2 * np.pi, 200), {}, Numbers.of("en", 1).percent
    means = np.asarray(mu)[[0, 1], list(np.ndindex(2, 2))]
    beyond: Any = ((means < ends[:, 0]) | (means > ends[:, 1])).any(axis=1)
    for k, (color, marker) in enumerate(_CLASSES):
        style = {"marker": marker, "linestyle": "", "markerfacecolor": "white" if beyond[k] else color}
        names = (f"{drug} {('lower', 'upper')[c]}" for drug, c in zip(drugs, divmod(k, 2), strict=True))
        legend[f"{', '.join(names)}: {percent(weights[k])}"] = canvas.key(color, **style)
        if drawn[k]:
            axes.plot(*np.clip(means[k], *ends.T), color=color, clip_on=False, zorder=4, **style)
        if drawn[k] and not beyond[k] and np.isfinite(rho):
            outline = means[k] + _RADIUS * np.asarray(sigma) * np.cos(turn[:, None] - [0, np.arccos(rho)])
            (line,) = axes.plot(*outline.T, color=color, linewidth=1.2)
            line.set_clip_box(TransformedBbox(Bbox(ends.T), axes.transData))
    sentences = [
        "Marks are the fitted classes' centres and percentages their shares, as posterior means.",
        "An outline holds 95% of its class." if np.isfinite(rho) else "No outlines, as rho is withheld.",
        "The data say little of where a centre lies within a ≤ or > reading.",
        "A hollow mark stands for a centre beyond the edge." if (beyond & drawn).any() else "",
        "" if drawn.all() else "A class of less than one isolate is not drawn.",
        "An upper component is not always a resistant one.",
    ]
    return legend, [" ".join(filter(None, sentences))]


def plot_cells(
    edges: Sequence[np.ndarray],
    observed: np.ndarray,
    expected: np.ndarray,
    drugs: Sequence[str],
    *,
    title: str,
    notes: Sequence[str],
) -> "Figure":
    """Plot where on the grid a fit misses, and each cell's observed count against its expected one.

    Parameters
    ----------
    edges : two ndarrays
        Each drug's log2 edges, rising from -inf to inf.
    observed, expected : ndarray
        Isolates between the edges, as ``[first drug, second drug]``.
    drugs, title, notes
        As for `plot_mics`.

    Examples
    --------
    >>> edges, counts = [np.array([-np.inf, 2, np.inf])] * 2, np.array([[80.0, 5], [5, 10]])
    >>> plot_cells(edges, counts, counts + 0.5, ["AMP", "CHL"], title="Fit", notes=[]).axes[1].get_xlabel()
    'Expected isolates'
    """
    observed, expected = np.asarray(observed, float), np.maximum(expected, 1e-300)
    if not observed.shape == expected.shape == (len(edges[0]) - 1, len(edges[1]) - 1):
        raise InputError(f"Counts of shapes {observed.shape} and {expected.shape} do not fit the edges.")
    # Deviance residuals: unlike Pearson's they stay readable where almost nothing is expected.
    deviance = observed * (np.log(np.maximum(observed, 1e-300)) - np.log(expected)) - observed + expected
    residual = np.sign(observed - expected) * np.sqrt(2 * np.maximum(deviance, 0))
    shown = (observed > 0) | (expected >= 0.05)
    texts = [[_count(seen), f"({_count(due)})"] for seen, due in np.c_[observed[shown], expected[shown]]]
    readings = [list(pairwise(each)) for each in edges]
    step = max(0.4, *map(inches, [*texts, map(_reading, readings[0])])) + 0.06
    wide = max(step * len(observed), 2.5)
    figure, grid = canvas.panels(1, 2, width_ratios=[wide, 2.8])
    cells, against = grid[0]
    colors: dict[str, Any] = {"cmap": "coolwarm", "vmin": -_WORST, "vmax": _WORST}
    mesh = cells.pcolormesh(np.where(shown, residual, np.nan).T, edgecolors="white", linewidth=1, **colors)
    for (x, y), lines, size in zip(np.argwhere(shown) + 0.5, texts, np.abs(residual[shown]), strict=True):
        canvas.write(cells, x, y, "\n".join(lines), dark=size > 0.8 * _WORST)
    for axis, each, drug in zip((cells.xaxis, cells.yaxis), readings, drugs, strict=True):
        _label(axis, np.arange(len(each)) + 0.5, each, drug)
    most = 1.5 * max(observed.max(), np.nanmax(expected, initial=10))
    against.plot([0, most], [0, most], color="#444444", linewidth=0.8, zorder=1)
    against.scatter(expected[shown], observed[shown], 22, residual[shown], edgecolors="#444444", **colors)
    against.set(xscale="symlog", yscale="symlog", xlim=(-0.2, most), ylim=(-0.2, most), box_aspect=1)
    for axis, name in ((against.xaxis, "Expected"), (against.yaxis, "Observed")):
        axis.set_major_formatter(lambda n, _: f"{n:,.0f}" if n < 1e4 else f"{n / 1e3:,.0f}k")
        axis.set_label_text(f"{name} isolates", fontsize=SIZE)
    steps = {"≤-5": -_WORST, "-2": -2, "0": 0, "+2": 2, "≥+5": _WORST}
    caption = (
        "Cells show observed (expected) isolates, and are empty where there are next to none of either. "
        "Colour is the deviance residual, red for more than expected. About 1 cell in 20 passes ±2 by "
        "chance, and with very many isolates a slight misfit does too. A perfect fit lies on the line."
    )
    size = (wide + 4.6, max(0.38 * observed.shape[1], 2.8) + 0.7)
    return canvas.frame(figure, size, title, [*notes, caption], canvas.swatches(mesh, steps))


def _count(n: float) -> str:
    return "<0.1" if 0 < n < 0.05 else f"{n:,.{int(n < 10 and n % 1 > 0)}f}"


def _reading(bounds: tuple[float, ...]) -> str:
    """Spell log2 (lower, upper] in mg/L, as a laboratory prints it."""
    low, high = (
        np.format_float_positional(_AS_PRINTED.get(round(end, 6), 2.0**end), 4, fractional=False, trim="-")
        for end in bounds
    )
    if np.isinf(bounds[1]):
        return "any" if np.isinf(bounds[0]) else f">{low}"
    if np.isinf(bounds[0]):
        return f"≤{high}"
    return high if abs(bounds[1] - bounds[0] - 1) <= _SLACK else f">{low}–{high}"


def _label(axis: Any, places: np.ndarray, readings: Sequence[tuple[float, ...]], drug: str) -> None:
    axis.set_ticks(places, [_reading(each) for each in readings])
    name = drug if drug_name(drug) == drug else f"{drug_name(drug)} ({drug})"
    axis.set_label_text("\n".join(fit(f"{name}, mg/L", 3.1, most_lines=3)), fontsize=SIZE)
    axis.set_tick_params(length=0)
