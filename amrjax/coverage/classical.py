"""`antibiogram`: the classical table of susceptibility by species."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from amrjax import report
from amrjax.coverage.counts.counting import Counts, OutcomeCounts, count_isolates
from amrjax.coverage.notes import NOTABLE, CellNotes, cascade_notes, context_of
from amrjax.coverage.options import AntibiogramOptions
from amrjax.coverage.posterior.base import MOST_UNKNOWN
from amrjax.coverage.simulate.simulation import interval_ends
from amrjax.options import takes
from amrjax.report import Page, Printable, Printed, note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RESERVED = ("organism", "regimen", "susceptible", "lower", "upper", "n", "n_tested", "n_susceptible", "note")


@dataclass(frozen=True, repr=False, eq=False)
class Antibiogram(Printable):
    """The share of each organism that each regimen covers.

    Attributes
    ----------
    table : DataFrame
        The strata's columns, ``organism``, ``regimen``, and ``susceptible`` with ``lower`` and ``upper``,
        from 0 to 1. Of ``n`` isolates, ``n_tested`` have a known outcome, and ``n_susceptible`` are covered.
    """

    table: pd.DataFrame
    _context: report.Context

    def format(self, *, language: str = "en", digits: int = 1) -> report.TextTable:
        """Return the wide table for a report, with a row per stratum and organism."""
        return report.format_antibiogram(self.table, self._context, language=language, digits=digits)

    def plot(self, *, language: str = "en") -> "Figure":
        """Return a Matplotlib figure of the organisms against the regimens."""
        return report.plot_antibiogram(self.table, self._context, language=language)

    def _page(self, rows: int | None) -> Page:
        return Printed("Antibiogram", self.table, "susceptible", self._context)._page(rows)


@takes(AntibiogramOptions)
def antibiogram(isolates: Any, regimens: Any, **options: Any) -> Antibiogram:
    """Tabulate susceptibility by organism, with Clopper-Pearson intervals. It counts as `wisca` does.

    The default method applies expected resistance and inference rules, and allows for agents that were not
    tested. The published one gives the plain share of the isolates whose outcome is known.

    Parameters
    ----------
    isolates, regimens
        As for `wisca`.
    {options}

    Returns
    -------
    Antibiogram

    Examples
    --------
    >>> import amrjax
    >>> table = amrjax.antibiogram(amrjax.example_isolates(), ["AMC", "AMC + CIP"]).table
    >>> table.loc[0, ["organism", "regimen"]].tolist()
    ['Escherichia coli', 'AMC']
    """
    return prepare(isolates, AntibiogramOptions(regimens=regimens, **options)).assemble()


@dataclass(frozen=True)
class PreparedAntibiogram:
    """Counts. The intervals have a closed form, so there are no units to run."""

    options: AntibiogramOptions
    counts: Counts
    context: report.Context

    @property
    def n_strata(self) -> int:
        return len(self.counts.strata.labels)

    def assemble(self) -> Antibiogram:
        counts, options, pathogens = self.counts, self.options, self.counts.pathogens
        order, width = np.lexsort([-pathogens.n, pathogens.stratum]), len(counts.regimens)
        pathogen, regimen = np.repeat(order, width), np.tile(np.arange(width), len(order))
        outcomes, n = OutcomeCounts(*(x[pathogen, regimen] for x in counts.outcomes)), pathogens.n[pathogen]

        covered, failed = outcomes.covered.clip(0), outcomes.failed.clip(0)
        enough = (outcomes.n_tested >= max(options.minimum, 1)) & (covered + failed > 0)
        withheld = enough & (outcomes.no_result > MOST_UNKNOWN * n)
        shown = enough & ~withheld
        susceptible, lower, upper = figures = np.full((3, len(n)), np.nan)
        figures[:, shown] = _clopper_pearson(covered[shown], failed[shown], options)

        # Rows without enough tested have no estimate to warn of.
        notes = CellNotes(len(n))
        notes.add(withheld, note("note_withheld"))
        notes.add(outcomes.expected_resistant, note("note_expected_resistance"))
        notes.add(enough & (outcomes.undetermined >= NOTABLE * n), note("note_partly_unknown"))
        selective = (
            enough & (outcomes.cascade[:, 0] >= 0) & (outcomes.n_tested < n) & ~outcomes.expected_resistant
        )
        notes.add(selective, cascade_notes(outcomes.cascade[selective], counts.drugs))
        columns = {
            "organism": pathogens.named(pathogen),
            "regimen": pd.Index(list(counts.regimens)).take(regimen),
            "susceptible": susceptible,
            "lower": lower,
            "upper": upper,
            "n": n,
            "n_tested": outcomes.n_tested.astype(np.int64),
            "n_susceptible": outcomes.n_covered.astype(np.int64),
            "note": notes.column(self.context),
        }
        return Antibiogram(counts.strata.beside(pathogens.stratum[pathogen], columns), self.context)


def prepare(isolates: Any, options: AntibiogramOptions) -> PreparedAntibiogram:
    counts = count_isolates(isolates, options, _RESERVED, None).without_isolates()
    return PreparedAntibiogram(options, counts, context_of(counts, options, minimum=options.minimum))


def _clopper_pearson(
    covered: np.ndarray, failed: np.ndarray, options: AntibiogramOptions
) -> list[np.ndarray]:
    """Return the share covered, and the ends of its exact interval."""
    lower = np.where(covered > 0, betaincinv(covered, failed + 1, options.tail), 0)
    upper = np.where(failed > 0, betaincinv(covered + 1, failed, 1 - options.tail), 1)
    return [
        covered / (covered + failed),
        *interval_ends(np.stack([lower, upper], -1), options.interval_side, 0, 1),
    ]
