"""`antibiogram`: the classical table of susceptibility by species."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from amrjax import report
from amrjax.coverage.counts.counting import Counts, count_isolates
from amrjax.coverage.counts.groups import grouped
from amrjax.coverage.counts.regimens import refuse_screens
from amrjax.coverage.counts.tallies import OutcomeCounts
from amrjax.coverage.notes import (
    NOTABLE_UNKNOWN,
    CellNotes,
    add_cascades,
    add_doubts,
    add_reliance,
    add_repeats,
    context_of,
)
from amrjax.coverage.options import AntibiogramOptions
from amrjax.coverage.posterior.base import MOST_UNKNOWN
from amrjax.coverage.posterior.doubts import MOST_LOST
from amrjax.coverage.simulate.simulation import interval_ends
from amrjax.options import takes
from amrjax.report import Page, Printable, Printed, note

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RESERVED = (
    *("organism", "regimen", "susceptible", "lower", "upper", "n", "n_tested", "n_susceptible"),
    *("n_inferred", "n_assumed", "expected_resistant", "note"),
)


@dataclass(frozen=True, repr=False, eq=False)
class Antibiogram(Printable):
    """The share of each organism that each regimen covers.

    Attributes
    ----------
    table : DataFrame
        The strata's columns, ``organism``, ``regimen``, and ``susceptible`` with ``lower`` and ``upper``,
        from 0 to 1. Of ``n`` isolates, ``n_tested`` have a known outcome, and ``n_susceptible`` are covered.
        ``n_inferred`` and ``n_assumed`` are as for `wisca`. Rows that are ``expected_resistant`` print as R.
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
    """Tabulate susceptibility by organism, with Clopper-Pearson intervals.

    The default method applies the clinical rules, and allows for agents that were not tested. The published
    one gives the plain share of the isolates whose outcome is known. A row rests on its own isolates alone.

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
        outcomes, n = counts.outcomes, pathogens.n[:, None]
        figures, readings = _clopper_pearson(outcomes, options), {}
        for name in ("lost_fail", "lost_cover", "i_fails"):
            readings[name] = figures.copy()
            if name in counts.readings:
                regimens, reread = counts.readings[name]
                readings[name][..., regimens] = _clopper_pearson(reread, options)
        lost = np.nan_to_num(readings["lost_cover"][0] - readings["lost_fail"][0]).round(9)
        enough = (outcomes.n_tested >= max(options.minimum, 1)) & ~np.isnan(figures[0])
        withheld = enough & ((outcomes.no_result > MOST_UNKNOWN * n) | (lost > MOST_LOST))
        shown = enough & ~withheld
        lower, upper = (
            np.fmin(figures[1], readings["lost_fail"][1]),
            np.fmax(figures[2], readings["lost_cover"][2]),
        )

        # Rows without enough tested have no estimate to warn of.
        notes, rows = CellNotes(shown.size), counts.source.organisms
        notes.add(withheld, note("note_withheld"))
        notes.add(outcomes.expected_resistant, note("note_expected_resistance"))
        add_doubts(
            notes,
            lost * (enough | (lost > MOST_LOST)),
            figures[0],
            readings["i_fails"][0] - figures[0],
            ~shown,
        )
        notes.add(enough & (outcomes.undetermined >= NOTABLE_UNKNOWN * n), note("note_organism_unknown"))
        add_reliance(notes, counts, rows, shown | outcomes.expected_resistant)
        selective = (
            enough & (outcomes.cascade[..., 0] >= 0) & (outcomes.n_tested < n) & ~outcomes.expected_resistant
        )
        add_cascades(notes, selective, outcomes.cascade, counts.drugs)
        add_repeats(notes, counts.source, rows, shown & ~outcomes.expected_resistant)

        by_cell = {
            "susceptible": np.where(shown, figures[0], np.nan),
            "lower": np.where(shown, lower, np.nan),
            "upper": np.where(shown, upper, np.nan),
            "n": np.broadcast_to(n, shown.shape),
            "n_tested": outcomes.n_tested.astype(np.int64),
            "n_susceptible": outcomes.n_covered.astype(np.int64),
            "n_inferred": outcomes.n_inferred.astype(np.int64),
            "n_assumed": outcomes.n_assumed.astype(np.int64),
            "expected_resistant": outcomes.expected_resistant,
        }
        order, width = np.lexsort([-pathogens.n, pathogens.stratum]), len(counts.regimens)
        pathogen, regimen = np.repeat(order, width), np.tile(np.arange(width), len(order))
        columns = {
            "organism": pathogens.named(pathogen),
            "regimen": pd.Index(list(counts.regimens)).take(regimen),
            **{name: values[order].ravel() for name, values in by_cell.items()},
            "note": notes.column(self.context).take(pathogen * width + regimen),
        }
        table = counts.strata.beside(pathogens.stratum[pathogen], columns)
        return Antibiogram(self.context.captioned(table, "susceptible"), self.context)


def prepare(isolates: Any, options: AntibiogramOptions) -> PreparedAntibiogram:
    counts = count_isolates(isolates, options, _RESERVED, None, apart=True)
    if options.calibrated:
        refuse_screens(agents for agents in counts.regimens.values() if len(agents) > 1)
    counts = replace(
        counts.without_isolates(),
        outcomes=_without_prior(counts.outcomes),
        readings={name: (own, _without_prior(outcomes)) for name, (own, outcomes) in counts.readings.items()},
        source=replace(counts.source, organisms=counts.pathogens.apart()),
    )
    if options.group != "species":
        counts = grouped(counts, options.group, options.calibrated)
    return PreparedAntibiogram(options, counts, context_of(counts, options, minimum=options.minimum))


def _without_prior(outcomes: OutcomeCounts) -> OutcomeCounts:
    """Return effective counts in the proportion of the imputed total, free of the Jeffreys prior."""
    n, size = outcomes.n_informative, outcomes.covered + outcomes.failed + 1
    kept = size / (n + 1)  # the share of each isolate's worth that the gaps leave
    covered = (outcomes.covered + (1 - kept) / 2).clip(0, kept * n)
    return outcomes._replace(covered=covered, failed=kept * n - covered)


def _clopper_pearson(outcomes: OutcomeCounts, options: AntibiogramOptions) -> np.ndarray:
    """Return ``[3, pathogens, regimens]``: the share covered and the ends of its exact interval, or NaN."""
    size = outcomes.covered + outcomes.failed
    figures = np.full((3, *size.shape), np.nan)
    np.divide(outcomes.covered, size, out=figures[0], where=size > 0)
    # The ends are slow to find, and most rows of a large table have too few isolates to show them.
    wanted = (size > 0) & (outcomes.n_tested >= options.minimum)
    covered, failed, one = (
        outcomes.covered[wanted],
        outcomes.failed[wanted],
        size[wanted] / outcomes.n_informative[wanted],
    )
    lower = np.where(covered > 0, betaincinv(covered, failed + one, options.tail), 0)
    upper = np.where(failed > 0, betaincinv(covered + one, failed, 1 - options.tail), 1)
    figures[1:, wanted] = interval_ends(np.stack([lower, upper], -1), options.interval_side, 0, 1)
    return figures
