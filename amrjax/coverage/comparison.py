"""Two regimens compared on the same isolates."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import options, report
from amrjax.coverage import differences
from amrjax.coverage.analysis import Analysis
from amrjax.coverage.model import difference_model
from amrjax.coverage.printed import Printed
from amrjax.coverage.slab import Regimen
from amrjax.coverage.tally import Tally
from amrjax.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_AGENTS = 8
_FIGURES = ("difference", "lower", "upper", "p_better", "p_noninferior")
_UNPAIRED = "Not paired: counts do not say which isolates both regimens cover, so the interval is wider."
_NOTICEABLE = 1e-9  # a smaller difference is no infection at all


class Comparison(pd.DataFrame):
    """A DataFrame with a row per stratum, and its own `plot`."""

    _metadata = ["_context", "_margin"]  # noqa: RUF012

    @property
    def _constructor(self) -> type:
        return Comparison

    def printed(self) -> Printed:
        """Return the comparison laid out for reading, with full names and its notes underneath."""
        title = f"Difference in coverage, margin {100 * self._intact()._margin:g} points"
        return Printed(title, self, "difference", self._context)

    def plot(self, *, language: str = "en") -> "Figure":
        """Plot each stratum's difference against zero and the margin."""
        table = pd.DataFrame(self._intact())
        return report.plot_comparison(table, self._context, margin=self._margin, language=language)

    def _intact(self) -> "Comparison":
        if "_context" not in vars(self) or not {"first", "second", "note", *_FIGURES} <= set(self.columns):
            raise InputError("Use the comparison as compare() returned it, or a selection of its rows.")
        return self


def compare(analysis: Analysis, notes: np.ndarray, first: Any, second: Any, margin: float) -> Comparison:
    """Do the work of `Coverage.compare`. ``notes`` are the table's, as ``[strata, regimens]``."""
    margin = options.proportion("margin", margin, closed=True)
    places = [analysis.find_regimen(text) for text in (first, second)]
    names = [list(analysis.regimens)[place] for place in places]
    a, b = (analysis.regimens[name] for name in names)
    if set(a) == set(b):
        raise InputError(f"{first!r} and {second!r} are the same regimen.")
    if (agents := len({*a, *b})) > _MOST_AGENTS:
        raise InputError(f"Two regimens compared may have {_MOST_AGENTS} agents between them, not {agents}.")

    if analysis.tally is None or analysis.has_prior:
        shapes, remarks = differences.unpaired(analysis.posterior, places, a, b), [_UNPAIRED]
    else:
        shapes, remarks = _paired(analysis, analysis.tally, places, a, b), []
    figures = _figures(analysis, shapes, margin)
    figures[:, analysis.posterior.withheld[:, places].any(axis=1)] = np.nan
    columns = {
        **dict(zip(("first", "second"), names, strict=True)),
        **dict(zip(_FIGURES, figures, strict=True)),
        "note": [" ".join([*_attributed(names, pair), *remarks]) for pair in notes[:, places]],
    }
    table = Comparison(analysis.strata.beside(np.arange(len(notes)), columns))
    table._context, table._margin = analysis.context, margin
    return table


def _paired(analysis: Analysis, tally: Tally, places: list[int], a: Regimen, b: Regimen) -> np.ndarray:
    """Return each stratum's own shapes or, under pooling, the pooled ones of those that are alike."""
    alone = differences.paired(tally, a, b, analysis.rules, analysis.simulation.progress)
    pool, outlying = analysis.pool, analysis.posterior.outlying
    if pool is None or analysis.overall is None or outlying is None:
        return alone
    shapes, unlike = differences.pooled(pool, analysis.overall, a, b)
    apart = (unlike | outlying[:, places].any(axis=1))[pool.own.stratum]
    shapes[:, pool.old[apart]] = alone[:, apart]
    return shapes


def _figures(analysis: Analysis, shapes: np.ndarray, margin: float) -> np.ndarray:
    """Return `_FIGURES` as ``[5, strata]``. The difference is exact, and the rest are simulated."""

    def summarise(draws: np.ndarray) -> np.ndarray:
        chances = [(draws > _NOTICEABLE).mean(axis=-1), (draws >= -margin - _NOTICEABLE).mean(axis=-1)]
        return np.concatenate([analysis.interval.both_tails(draws), np.stack(chances, axis=-1)], axis=-1)

    posterior = analysis.posterior
    pathogens, (gained, lost, _) = posterior.pathogens, shapes
    found = analysis.simulation.run(
        difference_model, pathogens.starts, posterior.isolates, list(shapes[..., None]), summarise
    )[:, 0]
    mean = pathogens.per_stratum(posterior.incidence[:, 0] * (gained - lost) / shapes.sum(axis=0))
    figures = np.stack([mean, *analysis.interval.ends(found[:, :2], -1, 1), *found[:, 2:].T])
    # Rounding clears the trace that classes which cannot occur leave, and adding zero its sign.
    return figures.round(9) + 0.0


def _attributed(names: list[str], notes: np.ndarray) -> list[str]:
    """Follow each regimen's note with its name."""
    return [f"{note.removesuffix('.')} [{name}]." for name, note in zip(names, notes, strict=True) if note]
