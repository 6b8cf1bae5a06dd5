"""Two regimens compared on the same isolates."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import report
from amrjax.coverage.counts.rules import Regimen
from amrjax.coverage.notes import CellNotes
from amrjax.coverage.options import ComparisonOptions
from amrjax.coverage.posterior import differences
from amrjax.coverage.posterior.conjugate import BetaPosterior
from amrjax.coverage.posterior.pooled import PooledPosterior
from amrjax.coverage.simulate.blocks import Blocks
from amrjax.coverage.simulate.kernels import difference_model
from amrjax.coverage.simulate.simulation import Simulation
from amrjax.coverage.simulate.summaries import interval_ends, summarise
from amrjax.errors import InputError
from amrjax.isolates.regimens import regimen_agents
from amrjax.report import Printed, note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from amrjax.coverage.analysis import PreparedCoverage

_MOST_AGENTS = 8
_COLUMNS = {"first", "second", "difference", "lower", "upper", "p_better", "p_noninferior", "note"}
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
        if "_context" not in vars(self) or not _COLUMNS.issubset(self.columns):
            raise InputError("Use the comparison as compare() returned it, or a selection of its rows.")
        return self


@dataclass(frozen=True)
class PreparedComparison:
    coverage: "PreparedCoverage"
    options: ComparisonOptions
    columns: list[int]  # of the two regimens
    paired: bool
    difference: np.ndarray  # [strata]: the exact mean
    units: Simulation

    @property
    def n_strata(self) -> int:
        return self.coverage.n_strata

    def assemble(self, results: np.ndarray) -> Comparison:
        coverage, regimens = self.coverage, list(self.coverage.counts.regimens)
        lower, upper = interval_ends(results[:, 0, :2], coverage.options.interval_side, -1, 1)
        p_better, p_noninferior = results[:, 0, 2:].T
        figures = {
            "difference": self.difference,
            "lower": lower,
            "upper": upper,
            "p_better": p_better,
            "p_noninferior": p_noninferior,
        }
        withheld = coverage.posterior.withheld[:, self.columns].any(axis=1)
        columns = {
            "first": regimens[self.columns[0]],
            "second": regimens[self.columns[1]],
            # Rounding clears the trace that classes which cannot occur leave, and adding zero its sign.
            **{name: np.where(withheld, np.nan, values.round(9) + 0.0) for name, values in figures.items()},
            "note": self._notes(regimens).column(coverage.context),
        }
        table = Comparison(coverage.counts.strata.beside(np.arange(self.n_strata), columns))
        table._context, table._margin = coverage.context, self.options.margin
        return table

    def _notes(self, regimens: list[str]) -> CellNotes:
        """Return both regimens' notes, each under its name."""
        notes = CellNotes(self.n_strata)
        for stratum in range(self.n_strata):
            for column in self.columns:
                for inherited in self.coverage.notes.by_row.get(stratum * len(regimens) + column, ()):
                    notes.by_row[stratum] += (
                        note("note_of_regimen", regimen=regimens[column], note=inherited),
                    )
        notes.add(np.full(self.n_strata, not self.paired), note("note_not_paired"))
        return notes


def prepare_comparison(
    coverage: "PreparedCoverage", first: Any, second: Any, options: ComparisonOptions
) -> PreparedComparison:
    posterior, regimens, isolates = coverage.posterior, coverage.counts.regimens, coverage.counts.isolates
    if not isinstance(posterior, BetaPosterior):
        raise TypeError(f"A {type(posterior).__name__} has no comparison of regimens.")
    columns = [_find_regimen(regimens, text) for text in (first, second)]
    a, b = (list(regimens.values())[column] for column in columns)
    if set(a) == set(b):
        raise InputError(f"{first!r} and {second!r} are the same regimen.")
    if (agents := len({*a, *b})) > _MOST_AGENTS:
        raise InputError(f"Two regimens compared may have {_MOST_AGENTS} agents between them, not {agents}.")

    if coverage.options.has_prior:
        isolates = None  # the prior's counts cannot be paired
    if isolates is None:
        shapes = differences.unpaired(posterior, columns, a, b)
    elif isinstance(posterior, PooledPosterior):
        shapes = differences.pooled(posterior, columns, isolates, a, b, coverage.options)
    else:
        shapes = differences.paired(isolates, a, b, coverage.options)
    pathogens, (gained, lost, _) = posterior.pathogens, shapes
    difference = pathogens.per_stratum(posterior.mean.incidence * (gained - lost) / shapes.sum(axis=0))

    complement = np.zeros((coverage.n_strata, 1), bool)
    sampler = Blocks(
        difference_model, pathogens.starts, posterior.concentration, [*shapes[..., None]], complement
    )
    thresholds = _NOTICEABLE, -options.margin - _NOTICEABLE
    units = coverage.simulation(
        partial(summarise, tail=coverage.options.tail, thresholds=thresholds), sampler
    )
    return PreparedComparison(
        coverage.without_isolates(), options, columns, isolates is not None, difference, units
    )


def _find_regimen(regimens: dict[str, Regimen], text: Any) -> int:
    """Return the index of a regimen, named as typed or by its agents in any spelling."""
    if isinstance(text, str):
        if text in regimens:
            return list(regimens).index(text)
        for index, agents in enumerate(regimens.values()):
            if set(agents) == set(regimen_agents(text)):
                return index
    listed = ", ".join(map(repr, regimens))
    raise InputError(f"{text!r} is not among this result's regimens: {listed}. Add it to the call of wisca.")
