"""`antibiogram`: the classical table of susceptibility by species."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from amrjax import report
from amrjax.coverage.analysis import context_of
from amrjax.coverage.interval import Interval
from amrjax.coverage.notes import selective_note
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.printed import Printed
from amrjax.coverage.regimens import count_regimens
from amrjax.report.printing import Page, Printable
from amrjax.runtime import options

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RESERVED = ("organism", "regimen", "susceptible", "lower", "upper", "n", "n_tested", "n_susceptible", "note")


@dataclass(frozen=True, repr=False, eq=False)
class Antibiogram(Printable):
    """The share of each organism that each regimen covers.

    Attributes
    ----------
    table : DataFrame
        The strata's columns, ``organism``, ``regimen``, and ``susceptible`` with ``lower`` and ``upper``, from 0
        to 1. Of ``n`` isolates, ``n_tested`` have a known outcome, and ``n_susceptible`` are covered.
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


def antibiogram(
    isolates: Any,
    regimens: str | Iterable[str],
    *,
    by: Any = None,
    minimum: int = 30,
    conf_interval: float = 0.95,
    interval_side: str = "two-sided",
    combine_si: bool = True,
    method: str = "calibrated",
    only_all_tested: bool = False,
) -> Antibiogram:
    """Tabulate susceptibility by organism, with Clopper-Pearson intervals. It counts as `wisca` does.

    Parameters
    ----------
    minimum : int
        The fewest tested isolates that get an estimate.
    method : {"calibrated", "published"}
        The default applies expected resistance and inference rules, and allows for agents that were not
        tested. ``"published"`` is the plain share of the isolates whose outcome is known.

    Examples
    --------
    >>> import amrjax
    >>> table = amrjax.antibiogram(amrjax.example_isolates(), ["AMC", "AMC + CIP"]).table
    >>> table.loc[0, ["organism", "regimen"]].tolist()
    ['Escherichia coli', 'AMC']
    """
    rules, interval = Rules.of(method, combine_si, only_all_tested), Interval.of(conf_interval, interval_side)
    minimum = options.whole_number("minimum", minimum, 0, 10**9)
    counted, tally, changes = count_regimens(isolates, regimens, by, rules, _RESERVED, None)
    pathogens, evidence = counted.pathogens, counted.evidence
    order = np.lexsort([-pathogens.n, pathogens.stratum])
    at = np.repeat(order, len(counted.regimens)), np.tile(np.arange(len(counted.regimens)), len(order))

    tested, covered, failed = evidence.n_tested[at], evidence.covered[at].clip(0), evidence.failed[at].clip(0)
    shown = (tested >= max(minimum, 1)) & (covered + failed > 0)
    a, b = covered[shown], failed[shown]
    tails = [
        np.where(a > 0, betaincinv(a, b + 1, interval.tail), 0),
        np.where(b > 0, betaincinv(a + 1, b, 1 - interval.tail), 1),
    ]
    figures = np.full((3, len(shown)), np.nan)
    figures[:, shown] = a / (a + b), *interval.ends(np.stack(tails, axis=-1), 0, 1)

    notes = np.full(len(shown), "", object)
    notes[evidence.resisted[at]] = " Expected resistance."
    notes[shown & (evidence.unresolved[at] >= 0.1 * pathogens.n[at[0]])] += (
        " Outcome unknown in a tenth of isolates or more."
    )
    chosen = (
        shown & (evidence.selective[at][:, 0] >= 0) & (tested < pathogens.n[at[0]]) & ~evidence.resisted[at]
    )
    notes[chosen] += np.array(
        [" " + selective_note(pair, list(tally.results)) for pair in evidence.selective[at][chosen]], object
    )
    if rules.calibrated:
        blind = shown & (evidence.blind[at] > pathogens.n[at[0]] / 2)
        figures[:, blind], notes[blind] = np.nan, "No estimate." + notes[blind]
    columns = {
        "organism": pd.Index(pathogens.names).take(pathogens.organism[at[0]]),
        "regimen": pd.Index(list(counted.regimens)).take(at[1]),
        **dict(zip(("susceptible", "lower", "upper"), figures, strict=True)),
        "n": pathogens.n[at[0]],
        "n_tested": tested.astype(np.int64),
        "n_susceptible": evidence.n_covered[at].astype(np.int64),
        "note": pd.Series(notes).str.strip(),
    }
    table = counted.strata.beside(pathogens.stratum[at[0]], columns)
    return Antibiogram(table, context_of(counted.regimens, interval, rules, changes, minimum=minimum))
