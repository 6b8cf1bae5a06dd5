"""`antibiogram`: the classical table of susceptibility by species."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from amrjax import options, report
from amrjax.coverage.analysis import context_of
from amrjax.coverage.evidence import Evidence
from amrjax.coverage.interval import Interval
from amrjax.coverage.notes import MARKED, selective_note
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.posterior import WITHHELD
from amrjax.coverage.printed import Printed
from amrjax.coverage.regimens import count_regimens
from amrjax.report import Page, Printable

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
    isolates, regimens, by, conf_interval, interval_side, combine_si, only_all_tested
        As for `wisca`.
    minimum : int
        The fewest tested isolates that get an estimate.
    method : {"calibrated", "published"}
        The default applies expected resistance and inference rules, and allows for agents that were not
        tested. ``"published"`` is the plain share of the isolates whose outcome is known.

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
    rules, interval = Rules.of(method, combine_si, only_all_tested), Interval.of(conf_interval, interval_side)
    minimum = check_minimum(minimum)
    counted, tally, changes = count_regimens(isolates, regimens, by, rules, _RESERVED, None)
    pathogens, width = counted.pathogens, len(counted.regimens)
    order = np.lexsort([-pathogens.n, pathogens.stratum])
    pathogen, regimen = np.repeat(order, width), np.tile(np.arange(width), len(order))
    evidence, n = counted.evidence.at(pathogen, regimen), pathogens.n[pathogen]

    covered, failed = evidence.covered.clip(0), evidence.failed.clip(0)
    enough = (evidence.n_tested >= max(minimum, 1)) & (covered + failed > 0)
    withheld = enough & (evidence.blind > WITHHELD * n)
    shown = enough & ~withheld
    figures = np.full((3, len(n)), np.nan)
    figures[:, shown] = _clopper_pearson(covered[shown], failed[shown], interval)
    columns = {
        "organism": pd.Index(pathogens.names).take(pathogens.organism[pathogen]),
        "regimen": pd.Index(list(counted.regimens)).take(regimen),
        **dict(zip(("susceptible", "lower", "upper"), figures, strict=True)),
        "n": n,
        "n_tested": evidence.n_tested.astype(np.int64),
        "n_susceptible": evidence.n_covered.astype(np.int64),
        "note": _notes(evidence, n, enough, withheld, list(tally.results)),
    }
    table = counted.strata.beside(pathogens.stratum[pathogen], columns)
    return Antibiogram(table, context_of(counted.regimens, interval, rules, changes, minimum=minimum))


def check_minimum(minimum: object) -> int:
    """Return ``minimum`` if it can be the fewest tested isolates that get an estimate."""
    return options.whole_number("minimum", minimum, 0, 10**9)


def _clopper_pearson(covered: np.ndarray, failed: np.ndarray, interval: Interval) -> tuple[np.ndarray, ...]:
    """Return the share covered, and the ends of its exact interval."""
    lower = np.where(covered > 0, betaincinv(covered, failed + 1, interval.tail), 0)
    upper = np.where(failed > 0, betaincinv(covered + 1, failed, 1 - interval.tail), 1)
    return covered / (covered + failed), *interval.ends(np.stack([lower, upper], axis=-1), 0, 1)


def _notes(
    evidence: Evidence, n: np.ndarray, enough: np.ndarray, withheld: np.ndarray, drugs: list[str]
) -> pd.Series:
    """Say what weakens each row. Those without ``enough`` tested have no estimate to warn of."""
    notes = np.full(len(n), "", object)
    notes[withheld] = "No estimate."
    notes[evidence.resisted] += " Expected resistance."
    notes[enough & (evidence.unresolved >= MARKED * n)] += " Outcome unknown in a tenth of isolates or more."
    chosen = enough & (evidence.selective[:, 0] >= 0) & (evidence.n_tested < n) & ~evidence.resisted
    sentences = [" " + selective_note(pair, drugs) for pair in evidence.selective[chosen]]
    notes[chosen] += np.array(sentences, object)
    return pd.Series(notes).str.strip()
