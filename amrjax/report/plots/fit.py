"""Plots of one MDR fit: its MICs and components, expected counts, patterns and chains."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox, TransformedBbox

from amrjax.errors import InputError
from amrjax.reference import drug_name
from amrjax.report.numbers import numbers_in
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import BLUE, DARK, GREY, PALETTE, RED, SMALL, widest, wrapped

_AS_PRINTED: dict[float, float] = {-4: 0.06, -5: 0.03, -6: 0.015, -7: 0.008, -8: 0.004, -9: 0.002, -10: 0.001}
_SLACK = 0.1  # dilutions: labels such as 1.56 and 3.13 are rounded, and still neighbours
_OPEN = 2.0  # dilutions drawn of a censored reading
_CLASSES = (
    ("lower", "lower", RED, "o"),
    ("lower", "upper", "#009E73", "^"),
    ("upper", "lower", "#AA3377", "v"),
    ("upper", "upper", "#222222", "s"),
)
_RADIUS = np.sqrt(-2 * np.log(0.05))  # in sds, of the ellipse that holds 95% of a bivariate normal
_WORST = 5  # the residual with the strongest colour
_RAREST = 1e-5  # the axis of patterns stops here, however rare one is
_MOST_TRACES = 11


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
) -> Figure:
    """Plot the isolates at each pair of readings, and the fitted components over them.

    ``bounds`` are log2 (lower, upper] as ``[cells, drugs, 2]``, infinite where censored. The posterior means
    are ``mu[drugs, components]``, ``sigma[drugs]``, ``rho`` and the ``weights`` of classes 00, 01, 10 and 11.
    With None only the data are drawn. Where ``rho`` is NaN the components have no outline.
    """
    if not (seen := np.asarray(counts) > 0).any():
        raise InputError("There is nothing to show: no isolate has an MIC for both drugs.")
    bounds, counts = np.asarray(bounds, float)[seen], np.asarray(counts)[seen]
    x, y = (_Scale(bounds[:, drug], counts) for drug in range(2))
    totals = np.zeros((len(x.spans), len(y.spans)))
    np.add.at(totals, (x.reading, y.reading), counts)
    figure, (axes,) = canvas.panels()
    i, j = np.nonzero(totals)
    shades = colormaps["Blues"](0.1 + 0.45 * np.log(1 + totals[i, j]) / np.log(1 + totals.max()))
    (left, right), (bottom, top) = x.spans[i].T, y.spans[j].T
    axes.bar(left, top - bottom, right - left, bottom, align="edge", color=shades, edgecolor="white")
    texts = [f"{total:,.0f}" for total in totals[i, j]]
    for *corner, text in zip(left + 0.07, top - 0.08, texts, strict=True):  # clear of the components' marks
        axes.text(*corner, text, va="top", fontsize=SMALL, color="black", zorder=5, in_layout=False)
    footer = [f"Numbers are isolates, {counts.sum():,.0f} in all. A reading of 4 is above 2 and up to 4."]
    for scale, axis, drug, line in ((x, axes.xaxis, 0, axes.axvline), (y, axes.yaxis, 1, axes.axhline)):
        _label(axis, scale.spans.mean(axis=1), scale.readings, drugs[drug])
        for position in scale.breaks:
            line(position, color=DARK, linewidth=0.8, linestyle="--")
    if x.breaks or y.breaks:
        footer.append("Beyond a dashed line, and off the scale: readings of panels that overlap the others.")
    axes.set(xlim=(x.spans.min(), x.spans.max()), ylim=(y.spans.min(), y.spans.max()))
    legend: dict[str, Any] = {}
    if mu is not None and sigma is not None and rho is not None and weights is not None:
        drawn = np.asarray(weights) * counts.sum() >= 1
        legend, remarks = _components(axes, np.array([x.ends, y.ends]), drugs, mu, sigma, rho, weights, drawn)
        footer += remarks
    step = max(0.5, widest(*texts, *map(_reading, x.readings)) + 0.08)
    size = (step * np.ptp(x.spans) + 1, max(0.42 * np.ptp(y.spans), 2.5) + 0.7)
    return canvas.finish(figure, size, title, [*notes, *footer], legend)


class _Scale:
    """Where a drug's readings are drawn. Of those that overlap, all but one stand apart from the scale."""

    def __init__(self, bounds: np.ndarray, counts: np.ndarray) -> None:
        unique, inverse = np.unique(bounds, axis=0, return_inverse=True)
        given, kept = list(map(tuple, unique.tolist())), list[Any]()
        # An exact reading says more about where a component lies, so it wins unless it is far rarer.
        claim = np.bincount(inverse.ravel(), counts) * np.where(np.isfinite(unique).all(axis=1), 10, 1)
        for low, high in (given[i] for i in np.argsort(-claim, kind="stable")):
            if all(min(high, end) - max(low, start) <= _SLACK for start, end in kept):
                kept.append((low, high))
        for (_, start), (end, _) in pairwise(sorted(kept)):  # dilutions that no isolate had
            kept += [(start + step, start + step + 1) for step in range(int(end - start + _SLACK))]
        spans = {
            (low, high): (high - _OPEN if np.isinf(low) else low, low + _OPEN if np.isinf(high) else high)
            for low, high in kept
        }
        first, last = self.ends = min(spans.values())[0], max(spans.values())[1]
        apart = [reading for reading in given if reading not in spans]
        below = [reading for reading in apart if sum(reading) < first + last]
        above = [reading for reading in apart if reading not in below]
        spans |= {reading: (first - 1.3 - k, first - 0.3 - k) for k, reading in enumerate(reversed(below))}
        spans |= {reading: (last + 0.3 + k, last + 1.3 + k) for k, reading in enumerate(above)}
        self.breaks = [position for position, side in ((first - 0.15, below), (last + 0.15, above)) if side]
        self.readings, self.spans = list(spans), np.array(list(spans.values()))
        self.reading = np.array(list(map(self.readings.index, given)))[inverse.ravel()]  # of each cell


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
    turn, legend, percent = np.linspace(0, 2 * np.pi, 200), {}, numbers_in("en").percent
    means = np.asarray(mu)[[0, 1], list(np.ndindex(2, 2))]
    beyond: Any = ((means < ends[:, 0]) | (means > ends[:, 1])).any(axis=1)
    for k, (first, second, color, marker) in enumerate(_CLASSES):
        style = {"marker": marker, "linestyle": "", "markerfacecolor": "white" if beyond[k] else color}
        name = f"{drugs[0]} {first}, {drugs[1]} {second}: {percent(weights[k])}"
        legend[name] = canvas.symbol(color, **style)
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
) -> Figure:
    """Plot where on the grid a fit misses, and each cell's observed count against its expected one.

    ``edges`` are each drug's, in log2 from -inf to inf. The counts are ``[first drug, second drug]``.
    """
    observed, expected = np.asarray(observed, float), np.maximum(expected, 1e-300)
    # Deviance residuals: unlike Pearson's they stay readable where almost nothing is expected.
    deviance = observed * (np.log(np.maximum(observed, 1e-300)) - np.log(expected)) - observed + expected
    residual = np.sign(observed - expected) * np.sqrt(2 * np.maximum(deviance, 0))
    shown = (observed > 0) | (expected >= 0.05)
    texts = [f"{_count(seen)}\n({_count(due)})" for seen, due in np.c_[observed[shown], expected[shown]]]
    readings = [list(pairwise(drug_edges)) for drug_edges in edges]
    step = max(0.4, widest(*texts, *map(_reading, readings[0]))) + 0.06
    wide = max(step * len(observed), 2.5)
    figure, (cells, against) = canvas.panels(2, 2, width_ratios=[wide, 2.8])
    colors: dict[str, Any] = {"cmap": "coolwarm", "vmin": -_WORST, "vmax": _WORST}
    mesh = cells.pcolormesh(np.where(shown, residual, np.nan).T, edgecolors="white", linewidth=1, **colors)
    for (x, y), text, size in zip(np.argwhere(shown) + 0.5, texts, np.abs(residual[shown]), strict=True):
        canvas.write(cells, x, y, text, dark=size > 0.8 * _WORST)
    for axis, labels, drug in zip((cells.xaxis, cells.yaxis), readings, drugs, strict=True):
        _label(axis, np.arange(len(labels)) + 0.5, labels, drug)
    most = 1.5 * max(observed.max(), np.nanmax(expected, initial=10))
    against.plot([0, most], [0, most], color=DARK, linewidth=0.8, zorder=1)
    against.scatter(expected[shown], observed[shown], 22, residual[shown], edgecolors=DARK, **colors)
    against.set(xscale="symlog", yscale="symlog", xlim=(-0.2, most), ylim=(-0.2, most), box_aspect=1)
    for axis, name in ((against.xaxis, "Expected"), (against.yaxis, "Observed")):
        axis.set_major_formatter(lambda n, _: f"{n:,.0f}" if n < 1e4 else f"{n / 1e3:,.0f}k")
        axis.set_label_text(f"{name} isolates")
    steps = {"≤-5": -_WORST, "-2": -2, "0": 0, "+2": 2, "≥+5": _WORST}
    caption = (
        "Cells show observed (expected) isolates, and are empty where there are next to none of either. "
        "Colour is the deviance residual, red for more than expected. About 1 cell in 20 passes ±2 by "
        "chance, and with very many isolates a slight misfit does too. A perfect fit lies on the line."
    )
    size = (wide + 4.6, max(0.38 * observed.shape[1], 2.8) + 0.7)
    return canvas.finish(figure, size, title, [*notes, caption], canvas.swatches(mesh, steps))


def _count(n: float) -> str:
    if 0 < n < 0.05:
        return "<0.1"
    return f"{n:.1f}" if n < 10 and n % 1 else f"{n:,.0f}"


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


def _label(axis: Any, positions: np.ndarray, readings: Sequence[tuple[float, ...]], drug: str) -> None:
    axis.set_ticks(positions, list(map(_reading, readings)))
    name = drug if drug_name(drug) == drug else f"{drug_name(drug)} ({drug})"
    axis.set_label_text(wrapped(f"{name}, mg/L", 3.1, most_lines=3))
    axis.set_tick_params(length=0)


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

    left = max(min(table["lower"].min(), table["independent"].min()) / 1.5, _RAREST)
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


def plot_traces(draws: Mapping[str, np.ndarray], *, title: str, notes: Sequence[str]) -> Figure:
    """Plot each chain's draws in order and its histogram, from ``[chains, draws]``."""
    names, legend, footer = list(draws)[:_MOST_TRACES], {}, list(notes)
    figure, panels = canvas.panels(2 * len(names), 2, sharex="col", sharey="row", width_ratios=[6, 1])
    for name, trace, beside in zip(names, panels[::2], panels[1::2], strict=True):
        chains = np.asarray(draws[name], float)
        finite = np.isfinite(chains)
        bins = np.histogram_bin_edges(chains[finite], 30)
        heights = np.array([np.histogram(chain[np.isfinite(chain)], bins)[0] for chain in chains])
        for k, chain in enumerate(chains):
            color = PALETTE[k % len(PALETTE)]
            trace.plot(np.arange(1, len(chain) + 1), chain, color=color, linewidth=0.5, alpha=0.7)
            beside.stairs(heights[k] / max(heights.max(), 1), bins, orientation="horizontal", color=color)
            if len(chains) <= len(PALETTE):  # beyond that, colours repeat
                legend[f"Chain {k + 1}"] = canvas.symbol(color)
        trace.set_ylabel(wrapped(name, 1.3, most_lines=4), rotation=0, ha="right", va="center")
        trace.margins(x=0)
        trace.ticklabel_format(useOffset=False)
        beside.set_axis_off()
        if not finite.all():
            footer.append(f"{name}: {(~finite).sum():,} draws are not finite, and are not drawn.")
    panels[-2].set_xlabel("Draw")
    figure.align_ylabels(panels[::2])
    if len(draws) > len(names):
        footer.append(f"Left out: {', '.join(list(draws)[len(names) :])}.")
    footer.append(
        "Chains that have converged overlap, with no drift or flat stretch, and so do their histograms."
    )
    return canvas.finish(figure, (8, 0.85 * len(names) + 0.6), title, footer, legend)
