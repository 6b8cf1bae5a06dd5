"""Two regimens compared on the same isolates."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import options, report
from amrjax.coverage import differences
from amrjax.coverage.analysis import Analysis
from amrjax.coverage.draws import Draws, share
from amrjax.coverage.interval import Interval
from amrjax.coverage.job import Job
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


@dataclass(frozen=True)
class _Summary:
    """Of each stratum's draws: the interval's tails, and the two probabilities."""

    interval: Interval
    margin: float

    def __call__(self, draws: Draws) -> np.ndarray:
        chances = np.stack([share(draws, low) for low in (_NOTICEABLE, -self.margin - _NOTICEABLE)], axis=-1)
        return np.concatenate([self.interval.both_tails(draws), chances], axis=-1)


@dataclass(frozen=True)
class Contrast:
    """The work of `Coverage.compare`, before and after its simulation."""

    places: list[int]  # of the two regimens
    shapes: np.ndarray  # [3, pathogens]: gained, lost and the same
    margin: float
    remarks: list[str]

    @classmethod
    def of(cls, analysis: Analysis, first: Any, second: Any, margin: float) -> "Contrast":
        margin = options.proportion("margin", margin, closed=True)
        places = [analysis.find_regimen(text) for text in (first, second)]
        a, b = (list(analysis.regimens.values())[place] for place in places)
        if set(a) == set(b):
            raise InputError(f"{first!r} and {second!r} are the same regimen.")
        if (agents := len({*a, *b})) > _MOST_AGENTS:
            raise InputError(
                f"Two regimens compared may have {_MOST_AGENTS} agents between them, not {agents}."
            )
        if analysis.tally is None or analysis.has_prior:
            return cls(places, differences.unpaired(analysis.posterior, places, a, b), margin, [_UNPAIRED])
        return cls(places, _paired(analysis, analysis.tally, places, a, b), margin, [])

    def job(self, analysis: Analysis) -> Job:
        posterior, summary = analysis.posterior, _Summary(analysis.interval, self.margin)
        shapes = list(self.shapes[..., None])
        return Job(difference_model, posterior.pathogens.starts, posterior.isolates, shapes, summary)

    def table(self, analysis: Analysis, coverage: pd.DataFrame, found: np.ndarray) -> Comparison:
        """Return the comparison, from the table of ``coverage`` and what `job` has ``found``."""
        names = [list(analysis.regimens)[place] for place in self.places]
        notes = coverage["note"].to_numpy().reshape(-1, len(analysis.regimens))[:, self.places]
        figures = _figures(analysis, self.shapes, found[:, 0])
        figures[:, analysis.posterior.withheld[:, self.places].any(axis=1)] = np.nan
        columns = {
            **dict(zip(("first", "second"), names, strict=True)),
            **dict(zip(_FIGURES, figures, strict=True)),
            "note": [" ".join([*_attributed(names, pair), *self.remarks]) for pair in notes],
        }
        table = Comparison(analysis.strata.beside(np.arange(len(notes)), columns))
        table._context, table._margin = analysis.context, self.margin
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


def _figures(analysis: Analysis, shapes: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Return `_FIGURES` as ``[5, strata]``. The difference is exact, and the rest were simulated."""
    posterior = analysis.posterior
    pathogens, (gained, lost, _) = posterior.pathogens, shapes
    mean = pathogens.per_stratum(posterior.incidence[:, 0] * (gained - lost) / shapes.sum(axis=0))
    figures = np.stack([mean, *analysis.interval.ends(found[:, :2], -1, 1), *found[:, 2:].T])
    # Rounding clears the trace that classes which cannot occur leave, and adding zero its sign.
    return figures.round(9) + 0.0


def _attributed(names: list[str], notes: np.ndarray) -> list[str]:
    """Follow each regimen's note with its name."""
    return [f"{note.removesuffix('.')} [{name}]." for name, note in zip(names, notes, strict=True) if note]
