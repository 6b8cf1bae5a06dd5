"""Each chain of a fit over its draws."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from amrjax.errors import InputError
from amrjax.report.plots import canvas
from amrjax.report.plots.canvas import PALETTE
from amrjax.report.plots.lettering import wrapped

_MOST_TRACES = 11


def plot_traces(draws: Mapping[str, np.ndarray], *, title: str, notes: Sequence[str]) -> Figure:
    """Plot each chain's draws in order and its histogram, from ``[chains, draws]``."""
    if not draws or not all(map(np.size, draws.values())):
        raise InputError("There is nothing to show: there are no draws.")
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
