"""Time against size, for WISCA and for screens."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.store import hardware, speed_runs
from benchmarks.tables import kind, timed
from benchmarks.timing import Figures

_PANELS = {"wisca": ("WISCA", "strata"), "screen": ("Screens of pairs", "fits")}
_COLOURS = "#0072B2", "#D55E00", "#009E73"


def _draw(axes: Axes, run: Figures, title: str, size: str) -> None:
    for place, (device, cases) in enumerate(run["devices"].items()):
        colour = _COLOURS[place % len(_COLOURS)]
        lines = [
            ("seconds", f"amrjax, {kind(device)}", "o-", colour),
            ("stock_seconds", f"stock jax.random, {kind(device)}", "s:", colour),
            *[("numpy_seconds", "NumPy, one core", "^--", "0.45")] * (place == 0),
        ]
        for figure, label, style, shade in lines:
            if points := [(each[size], each[figure]) for each in cases.values() if figure in each]:
                axes.loglog(*zip(*points, strict=True), style, color=shade, label=label, markersize=4)
    sizes = sorted({each[size] for cases in run["devices"].values() for each in timed(cases).values()})
    axes.set_xticks(sizes, [f"{each:,}" for each in sizes])
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_minor_formatter("")
    low, high = axes.get_ylim()
    axes.set(xlabel=size, ylabel="seconds, once compiled", ylim=(low / 3, high * 3))
    axes.set_title(f"{title}\n{hardware(run['machine'])}", fontsize=9, loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="0.92")
    axes.legend(frameon=False, fontsize=8)


def panels(results: Path) -> list[tuple[Figures, str, str]]:
    """Return each run that has anything to draw, with its title and the name of its size."""
    runs = [(run, *labels) for study, labels in _PANELS.items() for run in speed_runs(results, study)]
    return [panel for panel in runs if any(map(timed, panel[0]["devices"].values()))]


def write_plot(results: Path, file: Path) -> None:
    if not (found := panels(results)):
        file.unlink(missing_ok=True)
        return
    rows, columns = -(-len(found) // 2), min(2, len(found))
    figure = Figure((5 * columns, 3.6 * rows), layout="constrained")
    for place, panel in enumerate(found):
        _draw(figure.add_subplot(rows, columns, place + 1), *panel)
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=110)
