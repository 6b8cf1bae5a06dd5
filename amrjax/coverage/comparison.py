"""Two regimens compared on the same isolates."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import report
from amrjax.coverage import differences
from amrjax.coverage.analysis import Analysis
from amrjax.coverage.model import difference_model
from amrjax.coverage.printed import Printed
from amrjax.errors import InputError
from amrjax.runtime import options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_AGENTS = 8
_NOTICEABLE = 1e-9  # a smaller difference is no infection at all


class Comparison(pd.DataFrame):
    """A DataFrame with a row per stratum, and its own `plot`."""

    _metadata = ["_context", "_margin"]  # noqa: RUF012

    @property
    def _constructor(self) -> type:
        return Comparison

    def printed(self) -> Printed:
        """Return the comparison laid out for reading, with full names and its notes underneath."""
        return Printed(
            f"Difference in coverage, margin {100 * self._margin:g} points", self, "difference", self._context
        )

    def plot(self, *, language: str = "en") -> "Figure":
        """Plot each stratum's difference against zero and the margin."""
        if "_context" not in vars(self):
            raise InputError("Plot the comparison as compare() returned it, or a selection of its rows.")
        return report.plot_comparison(
            pd.DataFrame(self), self._context, margin=self._margin, language=language
        )


def compare(analysis: Analysis, notes: np.ndarray, first: Any, second: Any, margin: float) -> Comparison:
    """Do the work of `Coverage.compare`. ``notes`` are the table's, as ``[strata, regimens]``."""
    margin = options.proportion("margin", margin, closed=True)
    places = [analysis.find_regimen(text) for text in (first, second)]
    names, posterior = [list(analysis.regimens)[place] for place in places], analysis.posterior
    a, b = (analysis.regimens[name] for name in names)
    if set(a) == set(b):
        raise InputError(f"{first!r} and {second!r} are the same regimen.")
    if len({*a, *b}) > _MOST_AGENTS:
        raise InputError(
            f"Two regimens compared may have {_MOST_AGENTS} agents between them, not {len({*a, *b})}."
        )

    remark = ""
    if analysis.tally is None or analysis.has_prior:
        shapes = differences.unpaired(posterior, places, a, b)
        remark = "Not paired: counts do not say which isolates both regimens cover, so the interval is wider."
    else:
        shapes = differences.paired(analysis.tally, a, b, analysis.rules, analysis.simulation.progress)
        if analysis.pool and analysis.overall and posterior.outlying is not None:
            alone, (shapes, outlying) = shapes, differences.pooled(analysis.pool, analysis.overall, a, b)
            apart = (outlying | posterior.outlying[:, places].any(axis=1))[analysis.pool.own.stratum]
            shapes[:, analysis.pool.old[apart]] = alone[:, apart]

    def summarise(draws: np.ndarray) -> np.ndarray:
        chances = [(draws > _NOTICEABLE).mean(axis=-1), (draws >= -margin - _NOTICEABLE).mean(axis=-1)]
        return np.concatenate([analysis.interval.both_tails(draws), np.stack(chances, axis=-1)], axis=-1)

    pathogens = posterior.pathogens
    found = analysis.simulation.run(
        difference_model, pathogens.starts, posterior.isolates, list(shapes[..., None]), summarise
    )[:, 0]
    mean = pathogens.per_stratum(posterior.incidence[:, 0] * (shapes[0] - shapes[1]) / shapes.sum(axis=0))
    # Rounding clears the trace that classes which cannot occur leave.
    figures = np.stack([mean, *analysis.interval.ends(found[:, :2], -1, 1), *found[:, 2:].T]).round(12) + 0.0
    figures[:, posterior.withheld[:, places].any(axis=1)] = np.nan
    joined = [
        " ".join(
            filter(
                None,
                [
                    *(
                        f"{note.removesuffix('.')} [{name}]."
                        for name, note in zip(names, pair, strict=True)
                        if note
                    ),
                    remark,
                ],
            )
        )
        for pair in notes[:, places]
    ]
    columns = dict(zip(("difference", "lower", "upper", "p_better", "p_noninferior"), figures, strict=True))
    table = Comparison(
        analysis.strata.beside(
            np.arange(len(mean)), {"first": names[0], "second": names[1], **columns, "note": joined}
        )
    )
    table._context, table._margin = analysis.context, margin
    return table
