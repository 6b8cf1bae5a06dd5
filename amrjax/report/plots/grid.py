"""A coloured grid with the numbers written in: a row for each label and a column for each regimen."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from amrjax.report.estimates import Estimates
from amrjax.report.plots import canvas
from amrjax.report.plots.lettering import LABEL_LINES, LINE, SIZE, fit, inches

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_GRID_ROWS = 40
_MOST_ACROSS = 8  # beyond this many regimens their names stand upright, over narrower cells


def estimate_grid(
    estimates: Estimates, shown: np.ndarray | slice, *, remarks: Sequence[str] = ()
) -> "Figure":
    """Draw the estimates of the strata ``shown``, with their intervals and notes."""
    numbers = estimates.numbers
    marks, notes = estimates.footnotes()
    tested = (
        [f"n={numbers.count(n)}" for n in estimates.table["n_tested"]]
        if estimates.measure == "susceptible"
        else []
    )
    cells = [
        "\n".join(
            [f"{numbers.percent(mid)} {mark}".rstrip(), numbers.bounds(low, high), *tested[row : row + 1]]
        )
        if not np.isnan(mid)
        else "\n".join([mark, *tested[row : row + 1]]).strip()
        for row, ((mid, low, high), mark) in enumerate(zip(estimates.values.T.tolist(), marks, strict=True))
    ]
    labels = [
        f"{name} (n={numbers.count(n)})" if not tested else name
        for name, n in zip(estimates.strata, estimates.firsts["n"].tolist(), strict=True)
    ]
    return draw_grid(
        estimates,
        estimates.grid(estimates.values[0], np.nan)[shown],
        estimates.grid(cells, "")[shown],
        np.array(labels, object)[shown].tolist(),
        [*notes, *canvas.withheld(estimates), *remarks, estimates.caption()],
    )


def draw_grid(
    estimates: Estimates, shares: np.ndarray, cells: np.ndarray, labels: Sequence[str], footer: Sequence[str]
) -> "Figure":
    """Draw ``[labels, regimens]`` of ``shares``, blank where NaN, with the text of ``cells``."""
    figure, grid = canvas.panels()
    axes, upright = grid[0, 0], len(estimates.regimens) > _MOST_ACROSS
    left = [fit(label, 3.6, most_lines=LABEL_LINES) for label in labels]
    names = [_heading(name, 2.4 if upright else 1.5) for name in estimates.regimens]
    mesh = axes.pcolormesh(shares, cmap="YlGnBu", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for (row, column), text in np.ndenumerate(cells):
        canvas.write(axes, column + 0.5, row + 0.5, text, dark=bool(shares[row, column] > 0.58))
    axes.set_yticks(np.arange(len(left)) + 0.5, ["\n".join(lines) for lines in left])
    axes.set_xticks(np.arange(len(names)) + 0.5, ["\n".join(lines) for lines in names], rotation=90 * upright)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False, labelsize=SIZE)
    axes.spines[:].set_visible(False)

    inside = [text.split("\n") for text in cells.flat]
    name_width, name_height = max(map(inches, names)), LINE * max(map(len, names))
    above, over = (name_width, name_height) if upright else (name_height, name_width)
    cell_width = max(max(map(inches, inside)), over, 0.8) + 0.15
    cell_height = max(LINE * max(map(len, left)), 0.135 * max(map(len, inside))) + 0.08
    size = (max(map(inches, left)) + cell_width * len(names) + 0.3, cell_height * len(left) + above + 0.2)
    legend = canvas.swatches(mesh, {f"{share:.0%}": share for share in np.linspace(0, 1, 5)})
    return canvas.frame(figure, size, estimates.say(estimates.measure), footer, legend)


def _heading(name: str, room: float) -> list[str]:
    """Wrap a regimen's name, after a slash sooner than within a word."""
    return [line.replace("/ ", "/") for line in fit(name.replace("/", "/ "), room)]
