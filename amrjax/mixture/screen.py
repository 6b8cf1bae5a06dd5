"""The result of `screen_mdr`."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import options, report
from amrjax.errors import InputError, suggest
from amrjax.isolates.strata import label_text
from amrjax.mixture.changes import CHANGE_COLUMNS, find_changes
from amrjax.mixture.outcome import PARAMETERS, Outcome
from amrjax.mixture.pairs import Pair
from amrjax.mixture.result import Fit
from amrjax.report.printing import Page, Printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = (
    *("drug_1", "drug_2", "n"),
    *(f"{name}{end}" for name in PARAMETERS for end in ("", "_lower", "_upper")),
    *("p_1", "p_2", "resistant_1", "resistant_2", "spearman_rho", "spearman_phi"),
    *("ess", "r_hat", "divergences", "misfit", "p_fit", "status", "reason", "note"),
)
RESERVED = (*COLUMNS, *CHANGE_COLUMNS)
PLOTS = ("pairs", "trends")


@dataclass(frozen=True, repr=False, eq=False)
class Screen(Printable):
    """The mixture for many pairs.

    Attributes
    ----------
    table : DataFrame
        A row for each ``organism``, stratum and pair, with ``rho``, ``phi`` and ``joint_upper`` and their 95%
        intervals. ``p_1`` and ``p_2`` stand beside the laboratory's ``resistant_1`` and ``resistant_2``.
        ``ess`` and ``r_hat`` are the worst of what is reported. The rest are as in `Fit`.
    """

    table: pd.DataFrame
    _table: pd.DataFrame  # the methods' own, which no edit of `table` reaches
    _outcomes: list[Outcome]
    _refit: Callable[[Pair, int], Fit]

    @property
    def _by(self) -> list[Hashable]:
        return self._table.columns[: self._table.columns.get_loc("drug_1")].tolist()

    def fit(self, row: int) -> Fit:
        """Return the whole fit of the row with this index label, by running it again."""
        row = options.whole_number("row", row, 0, len(self._table) - 1)
        if (pair := self._outcomes[row].pair) is None:
            raise InputError(f"Row {row} has no fit. {self._table.at[row, 'reason']}")
        return self._refit(pair, row)

    def changes(self, period: Hashable = "period", *, fdr: float = 0.05) -> pd.DataFrame:
        """Return the change in rho, phi and ``joint_upper`` between consecutive periods, clearest first.

        Parameters
        ----------
        period : str
            One of the ``by`` columns. Its labels' order is that of time.
        fdr : float
            The share of alerts that may be false, across everything that was screened.

        Returns
        -------
        DataFrame
            ``before``, ``after``, and ``difference`` with its 95% interval and ``p_increase``. ``alert``
            marks a ``q_value`` within ``fdr``, and ``range_changed`` a change of dilution range.
        """
        if period not in self._by[1:]:
            raise InputError(
                f"The screen was not stratified by {period!r}. Add it to by=.{suggest(period, self._by[1:])}"
            )
        return find_changes(self._table, self._outcomes, self._by, period, options.proportion("fdr", fdr))

    def plot(
        self,
        kind: str = "pairs",
        *,
        strata: Iterable[Any] | None = None,
        period: Hashable = "period",
        parameter: str = "joint_upper",
    ) -> "Figure":
        """Return a Matplotlib figure.

        Parameters
        ----------
        kind : {"pairs", "trends"}
            A heatmap of rho and phi for each stratum, or ``parameter`` over the ``period`` with its alerts.
        strata : list, optional
            Keep the rows whose organism or stratum has one of these labels.
        """
        kind, table = options.choice("kind", kind, PLOTS), self._table
        if strata is not None:
            texts = table[self._by].astype(object).map(label_text)
            wanted = [
                label_text(each) for each in (strata if pd.api.types.is_list_like(strata) else [strata])
            ]
            if unknown := [text for text in wanted if not texts.eq(text).any(axis=None)]:
                raise InputError(
                    f"There is no stratum {unknown[0]!r}.{suggest(unknown[0], np.unique(texts))}"
                )
            named = texts.isin(wanted)
            table = table[named.loc[:, named.any()].all(axis=1)]
        if kind == "pairs":
            return report.plot_pairs(table.reset_index(drop=True), self._by)
        changes = self.changes(period)
        raised = changes.index[
            changes["alert"] & (changes["parameter"] == options.choice("parameter", parameter, PARAMETERS))
        ]
        return report.plot_trends(
            table.reset_index(drop=True),
            self._by,
            period,
            parameter=parameter,
            alerts=table.index.isin(raised // len(PARAMETERS)),
        )

    def _page(self, rows: int | None) -> Page:
        table = self._table.iloc[:rows]
        shown = table.loc[:, :"n"].assign(
            **{
                name: spelled(table[name], table[f"{name}_lower"], table[f"{name}_upper"])
                for name in PARAMETERS
            }
        )
        counts = ", ".join(f"{n:,} {status}" for status, n in self._table["status"].value_counts().items())
        notes = (table["reason"] + " " + table["note"]).str.strip().tolist()
        return Page(
            "MDR screen, with 95% intervals",
            shown.assign(status=table["status"]),
            notes,
            [f"Pairs: {counts}."],
            len(self._table),
        )


def spelled(estimates: pd.Series, lower: pd.Series, upper: pd.Series) -> list[str]:
    """Return ``0.62 (0.55 to 0.70)``, or a blank where the estimate is withheld."""
    return [
        "" if np.isnan(mid) else f"{mid:.3f} ({low:.3f} to {high:.3f})"
        for mid, low, high in zip(estimates, lower, upper, strict=True)
    ]
